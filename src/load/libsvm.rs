//! LIBSVM's sparse text: a label, then `index:value` pairs.

use super::delimited::in_chunks;
use super::{Reading, Stream};
use crate::data::Dataset;
use crate::data::buffer::require_memory;
use crate::data::matrix::{Matrix, Sparse};
use crate::error::{Error, Result, require};
use crate::math::digits::counted;

fn fields(line: &str) -> impl Iterator<Item = &str> {
    line.split('#').next().unwrap_or_default().split_ascii_whitespace().filter(|field| !field.starts_with("qid:"))
}

fn pair(field: &str) -> Option<(u32, f64)> {
    let (index, value) = field.split_once(':')?;
    Some((index.parse().ok()?, number(value)?))
}

fn number(field: &str) -> Option<f64> {
    fast_float2::parse(field).ok().filter(|value: &f64| value.is_finite())
}

pub fn recognises(sample: &str) -> bool {
    let mut lines = sample.split(['\n', '\r']).map(|line| fields(line).collect::<Vec<_>>());
    let first = lines.find(|fields| !fields.is_empty() && (fields.len() > 1 || number(fields[0]).is_none()));
    first.is_some_and(|fields| {
        number(fields[0]).is_some()
            && fields[1]
                .split_once(':')
                .is_some_and(|(index, value)| index.parse::<u32>().is_ok() && value.parse::<f64>().is_ok())
            && fields[1..].iter().all(|field| field.contains(':'))
    })
}

fn parse(chunk: &[u8], first_line: u64) -> Result<(Sparse, Vec<f64>)> {
    let (mut entries, mut labels, mut row) = (Sparse::default(), Vec::new(), Vec::new());
    let text = String::from_utf8_lossy(chunk);
    for (line, place) in text.split(if text.contains('\n') { '\n' } else { '\r' }).zip(first_line..) {
        let (mut fields, bad) = (fields(line), |cause: String| Error::new(format!("line {place}: {cause}")));
        let Some(label) = fields.next() else { continue };
        labels.push(number(label).ok_or_else(|| bad(format!("the label `{label}` is no finite number")))?);
        row.clear();
        for field in fields {
            row.push(pair(field).ok_or_else(|| bad(format!("`{field}` is no `index:value` pair of finite numbers")))?);
        }
        row.sort_by_key(|(index, _)| *index);
        if let Some(twice) = row.windows(2).find(|pairs| pairs[0].0 == pairs[1].0) {
            return Err(bad(format!("index {} stands twice", twice[0].0)));
        }
        row.iter().for_each(|(index, value)| entries.push(*index as usize, *value));
        entries.end_row();
    }
    Ok((entries, labels))
}

pub fn read(text: Stream, reading: &Reading) -> Result<Dataset> {
    require!(reading.categorical.is_empty(), "categorical", "a LIBSVM file has no categorical columns");
    require!(reading.missing.is_empty(), "missing", "a LIBSVM file has no missing values");
    let (mut entries, mut labels) = (Sparse::default(), Vec::new());
    for (part, part_labels) in in_chunks(text, |chunk, line| parse(&chunk, line))? {
        let offset = entries.values.len();
        entries.starts.extend(part.starts[1..].iter().map(|start| start + offset));
        entries.features.extend(part.features);
        entries.values.extend(part.values);
        labels.extend(part_labels);
    }
    // Indices count from 1, unless the file uses 0.
    let first = u32::from(!entries.features.contains(&0));
    let last = entries.features.iter().copied().max().unwrap_or(first);
    let features = (last - first) as usize + 1;
    const BYTES_FOR_EACH_FEATURE: u64 = 600;
    require_memory(
        features as u64 * BYTES_FOR_EACH_FEATURE,
        &format!("a model of {}", counted(features as u64, "feature")),
    )?;
    entries.features.iter_mut().for_each(|index| *index -= first);

    let names: Vec<_> = (first..=last).map(|index| format!("c{index}")).collect();
    let is_feature = reading.target.as_ref().is_some_and(|target| names.contains(target));
    require!(!is_feature, "target", "a LIBSVM file's target is always its `label`, and never a feature");
    let (chosen, mut matrix) = (reading.chosen(&names)?, Matrix::from_sparse(entries, features, &labels)?);
    if chosen.contains(&false) {
        let mut next = 0..;
        matrix =
            matrix.keep_features(&chosen.iter().map(|kept| kept.then(|| next.next()).flatten()).collect::<Vec<_>>())?;
    }
    // The dense kernels are several times faster for each entry.
    if 2 * matrix.entries() >= matrix.rows() * matrix.features() {
        matrix = Matrix::from_rows(matrix.rows(), matrix.features(), |row, values| {
            matrix.read_row(row, values);
            labels[row]
        })?;
    }
    let names = names.into_iter().zip(chosen).filter_map(|(name, kept)| kept.then_some(name)).collect();
    Ok(Dataset::new(matrix, names, "label".into()))
}
