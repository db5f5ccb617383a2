//! A table's columns as features: which are numbers, categories or left out, and which rows are whole.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use rayon::prelude::*;
use regex::Regex;

use super::Reading;
use super::numbers::{is_number, pattern};
use super::table::{Census, MAX_LEVELS, Part, Table, Used};
use crate::data::Dataset;
use crate::data::matrix::Matrix;
use crate::error::{Error, Result, list};
use crate::math::digits::counted;
use crate::names::Taken;

enum Kind {
    Numbers,
    Levels,
    /// With what it holds.
    LeftOut(String),
}

static DATE: LazyLock<Regex> = LazyLock::new(|| {
    let month = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*";
    let numeric = r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|\d{4}[-/](0[1-9]|1[0-2])$|\d{1,2}:\d\d";
    pattern(&format!(
        r"(?i-u)^([a-z]+day,? )?({numeric}|\d{{1,2}}[-/. ]+{month}[-/., ]+\d{{2,4}}|{month}[-. ]+\d{{1,2}},? \d{{4}}|{month}[- ]\d{{4}}$)"
    ))
});

pub fn dataset(mut table: Table, reading: &Reading) -> Result<Dataset> {
    table.parts.retain(|part| part.rows() > 0);
    let mut remarks = std::mem::take(&mut table.remarks);
    remarks.extend(drop_total(&mut table));
    remarks.extend(table.columns.skips_index.then(|| "left out the unnamed index column".into()));

    let all: usize = table.parts.iter().map(Part::rows).sum();
    let (mut kept, target) = (Vec::new(), table.columns.used.len() - 1);
    for (index, used) in table.columns.used.iter().enumerate() {
        let census = table.census(index);
        let is_named = index == target || reading.features.is_some() || used.is_categorical;
        let is_unnamed = used.name == format!("c{}", used.position + 1);
        let kind = match 2 * (census.numbers + census.word_count) {
            // Notes beside a table make such a column.
            filled if is_unnamed && !is_named && (1..=all).contains(&filled) && table.columns.has_names() => {
                Kind::LeftOut("a few cells, and has no name".into())
            }
            _ => classify(&census, used, is_named, table.unit)?,
        };
        match kind {
            Kind::LeftOut(held) if is_named => {
                let key = if index == target {
                    "target"
                } else if used.is_categorical {
                    "categorical"
                } else {
                    "features"
                };
                return Err(Error::setting(
                    key,
                    format!("column `{}` holds {held}, so it cannot be fitted", used.name),
                ));
            }
            // A separator at each line's end makes such a column.
            Kind::LeftOut(held) if held == "nothing" && is_unnamed => {}
            Kind::LeftOut(held) => remarks.push(format!("left out `{}`, which holds {held}", used.name)),
            kind => kept.push((index, matches!(kind, Kind::Levels))),
        }
    }
    let whole: Vec<_> = table.parts.par_iter().map(|part| whole_rows(part, &kept)).collect();
    let rows_of = |part: usize| whole[part].as_ref().map_or(table.parts[part].rows(), Vec::len);
    let mut starts = vec![0];
    (0..whole.len()).for_each(|part| starts.push(starts[part] + rows_of(part)));
    let rows = starts[whole.len()];
    if rows < all {
        let has_gaps = |index: usize| table.parts.iter().any(|part| part.columns[index].missing_count > 0);
        let gappy =
            list(kept.iter().filter(|(index, _)| has_gaps(*index)).map(|(index, _)| &table.columns.used[*index].name));
        if rows == 0 {
            return Err(
                Error::new(format!("every row has a missing value, in {gappy}")).help("`exclude` the emptiest columns")
            );
        }
        remarks
            .push(format!("dropped {} of {all} for a missing value in {gappy}", counted((all - rows) as u64, "row")));
    }

    let mut sources: Vec<_> =
        kept.iter().map(|(index, is_text)| Source::new(&table, &whole, *index, *is_text)).collect();
    let target = sources.pop().ok_or(Error::new("the file has no rows"))?;
    remarks.extend(sources.iter().filter_map(Source::remark));
    remarks.extend(target.as_target()?);
    let names = distinct(sources.iter().flat_map(Source::names));

    let matrix = Matrix::from_blocks(rows, names.len(), &|block, values, targets| {
        let mut at = block.start;
        while at < block.end {
            let part = starts.partition_point(|start| *start <= at) - 1;
            // Few enough rows for their cache lines to stay while every column visits them.
            let span = at - starts[part]..block.end.min(starts[part + 1]).min(at + 32) - starts[part];
            let (whole, offset) = (whole[part].as_deref(), at - block.start);
            let mut first = offset * names.len();
            for source in &sources {
                source.write(part, whole, span.clone(), &mut values[first..], names.len());
                first += source.width();
            }
            target.write(part, whole, span.clone(), &mut targets[offset..], 1);
            at += span.len();
        }
    })?;
    Ok(Dataset { remarks, ..Dataset::new(matrix, names, target.name.into()) })
}

fn drop_total(table: &mut Table) -> Option<String> {
    let last = table.parts.last()?;
    // Footnotes may follow it, which have no target.
    let target = last.columns.last()?;
    let row = (0..last.rows()).rev().take(20).find(|row| !target.is_missing(*row))?;
    let (index, text, word) = last.columns.iter().enumerate().find_map(|(index, column)| {
        let (text, word) = column.words.get_index(column.word_at(row)?)?;
        let is_total = ["total", "totals", "grand total", "sum"].contains(&text.to_lowercase().trim_end_matches(':'));
        is_total.then_some((index, text, word))
    })?;
    let remark = format!("dropped the `{text}` on {} {}", table.unit, word.place);
    table.census(index).words.get(text.as_str()).is_none_or(|word| word.count == 1).then_some(())?;
    for column in &mut table.parts.last_mut()?.columns {
        (row..column.values.len()).for_each(|_| column.pop());
    }
    Some(remark)
}

fn classify(census: &Census, used: &Used, is_named: bool, unit: &str) -> Result<Kind> {
    let Census { numbers, word_count, words, unusable } = census;
    let Some((text, first)) = words.iter().min_by_key(|(_, word)| word.place) else {
        return Ok(if *numbers > 0 { Kind::Numbers } else { Kind::LeftOut(unusable.unwrap_or("nothing").into()) });
    };
    let are_varied = words.len() > 20 && 10 * word_count > *numbers && !words.keys().any(|word| is_number(word));
    if *numbers > 0 && (is_named || !are_varied) {
        let name = &used.name;
        let remedy = if is_number(text) {
            "set `decimal = \".\"` or `decimal = \",\"`".into()
        } else {
            format!(
                "mend that cell, or set one of `missing = [{text:?}]`, `exclude = [{name:?}]` and `categorical = [{name:?}]`"
            )
        };
        let cause =
            format!("{unit} {}, column `{name}`: `{text}` is no finite number, as other cells there are", first.place);
        return Err(Error::new(cause).help(remedy));
    }
    let are_names = !is_named
        && ((words.len() == *word_count && *word_count > 2) || (words.len() > 20 && 2 * words.len() > *word_count));
    Ok(if !used.is_categorical && words.keys().all(|word| DATE.is_match(word)) {
        Kind::LeftOut("dates".into())
    } else if words.len() == 1 && !is_named {
        Kind::LeftOut(format!("nothing but `{text}`"))
    } else if words.len() > MAX_LEVELS {
        Kind::LeftOut(format!("text of more than {MAX_LEVELS} levels"))
    } else if *numbers > 0 || are_names {
        Kind::LeftOut("identifiers or free text".into())
    } else {
        Kind::Levels
    })
}

/// The rows with no missing value in a kept column, unless that is all of them.
fn whole_rows(part: &Part, kept: &[(usize, bool)]) -> Option<Vec<u32>> {
    let gappy: Vec<_> =
        kept.iter().map(|(index, _)| &part.columns[*index]).filter(|column| column.missing_count > 0).collect();
    let is_whole = |row: &u32| !gappy.iter().any(|column| column.is_missing(*row as usize));
    (!gappy.is_empty()).then(|| (0..part.rows() as u32).filter(is_whole).collect())
}

/// Numbers a name that is taken, the intercept's among them.
fn distinct(names: impl Iterator<Item = String>) -> Vec<String> {
    let mut taken = Taken::default();
    let free = |name: String| taken.claim(&name, |name, copy| format!("{name}_{copy}"));
    ["intercept".to_owned()].into_iter().chain(names).map(free).collect::<Vec<_>>().split_off(1)
}

/// Two levels that differ only in case, accents or periods. They may be one, or two as `AA` and `Aa` are.
fn look_alikes<'a>(levels: &[&'a str]) -> Option<[&'a str; 2]> {
    let signs = |level: &str| level.chars().filter(|c| c.is_ascii_punctuation() && *c != '.').collect::<String>();
    let mut seen = std::collections::HashMap::new();
    levels.iter().find_map(|level| Some([seen.insert((slug::slugify(level), signs(level)), *level)?, level]))
}

/// A kept column, as the features that it becomes.
struct Source<'a> {
    table: &'a Table,
    index: usize,
    name: &'a str,
    /// Of a text column: those that the whole rows have, sorted.
    levels: Option<Vec<&'a str>>,
    /// For each part and each of its words, the level.
    codes: Vec<Vec<usize>>,
}

impl<'a> Source<'a> {
    fn new(table: &'a Table, whole: &[Option<Vec<u32>>], index: usize, is_text: bool) -> Self {
        let (name, columns) = (&table.columns.used[index].name, table.parts.iter().map(|part| &part.columns[index]));
        if !is_text {
            return Self { table, index, name, levels: None, codes: Vec::new() };
        }
        let mut levels = BTreeSet::new();
        for (column, whole) in columns.clone().zip(whole) {
            let mut is_seen: Vec<_> = column.words.values().map(|word| whole.is_none() && word.count > 0).collect();
            whole
                .iter()
                .flatten()
                .filter_map(|row| column.word_at(*row as usize))
                .for_each(|word| is_seen[word] = true);
            levels.extend(
                column.words.keys().zip(is_seen).filter_map(|(word, is_seen)| is_seen.then_some(word.as_str())),
            );
        }
        let levels: Vec<_> = levels.into_iter().collect();
        let level = |word: &String| levels.binary_search(&word.as_str()).unwrap_or(0);
        Self {
            table,
            index,
            name,
            codes: columns.map(|column| column.words.keys().map(level).collect()).collect(),
            levels: Some(levels),
        }
    }

    fn width(&self) -> usize {
        self.levels.as_ref().map_or(1, |levels| levels.len() - 1)
    }

    fn names(&self) -> Vec<String> {
        let indicator =
            |level: &&str| format!("{}_{}", self.name, level.split_whitespace().collect::<Vec<_>>().join(" "));
        self.levels
            .as_ref()
            .map_or_else(|| vec![self.name.into()], |levels| levels[1..].iter().map(indicator).collect())
    }

    fn remark(&self) -> Option<String> {
        Some(match self.levels.as_deref()? {
            [only] => format!("left out `{}`, which is `{only}` in every row", self.name),
            levels => {
                let became = format!(
                    "`{}` became {}, against `{}`",
                    self.name,
                    counted(self.width() as u64, "indicator"),
                    levels[0]
                );
                match look_alikes(levels) {
                    Some([a, b]) => {
                        format!("{became}; `{a}` and `{b}` are spelt nearly alike, and count as two levels")
                    }
                    None => became,
                }
            }
        })
    }

    fn as_target(&self) -> Result<Option<String>> {
        match self.levels.as_deref() {
            None => Ok(None),
            Some([zero, one]) => Ok(Some(format!("`{}` is 1 for `{one}` and 0 for `{zero}`", self.name))),
            Some(levels) => Err(Error::setting(
                "target",
                format!("a target holds numbers or two labels, and `{}` holds {}", self.name, list(levels)),
            )),
        }
    }

    /// Writes the part's whole rows in `span`, `stride` apart, into zeroed `values`.
    #[inline]
    fn write(
        &self,
        part: usize,
        whole: Option<&[u32]>,
        span: std::ops::Range<usize>,
        values: &mut [f64],
        stride: usize,
    ) {
        let column = &self.table.parts[part].columns[self.index];
        for (slot, position) in span.enumerate() {
            let row = whole.map_or(position, |whole| whole[position] as usize);
            if self.levels.is_none() {
                values[slot * stride] = column.values[row];
            } else if let Some(level @ 1..) = column.word_at(row).map(|word| self.codes[part][word]) {
                values[slot * stride + level - 1] = 1.0;
            }
        }
    }
}
