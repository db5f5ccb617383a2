//! Datasets in memory: their matrices, their generation and their scaling.

pub mod buffer;
pub mod generate;
pub mod matrix;
pub mod scaled;
pub mod scaling;
pub mod statistics;

use std::sync::Arc;

use crate::error::{Error, Result, require};
use crate::math::batches::permute;
use crate::math::digits::{counted, rounded};
use matrix::Matrix;
use statistics::{Moments, Statistics};

/// Rows of features with a target each, and what there is to say about them.
#[derive(Clone)]
pub struct Dataset {
    /// The rows that are fitted.
    pub(crate) matrix: Arc<Matrix>,
    pub(crate) held_out: Option<Arc<Matrix>>,
    pub(crate) features: Vec<String>,
    pub(crate) target: String,
    /// What was dropped, left out or converted on the way in.
    pub(crate) remarks: Vec<String>,
    /// The intercept and weights that generated the targets.
    pub(crate) truth: Option<Vec<f64>>,
}

impl Dataset {
    /// A dataset of named feature columns and a target column, all of one length.
    pub fn from_columns(features: &[(&str, &[f64])], targets: &[f64]) -> Result<Self> {
        for (name, values) in features.iter().chain([&("the target", targets)]) {
            if values.len() != targets.len() {
                return Err(Error::new(format!("{name} has {} values for {} targets", values.len(), targets.len())));
            }
            if let Some(index) = values.iter().position(|value| !value.is_finite()) {
                return Err(Error::new(format!("{name} is {} at index {index}", values[index])));
            }
        }
        let matrix = Matrix::from_rows(targets.len(), features.len(), |row, values| {
            values.iter_mut().zip(features).for_each(|(value, (_, column))| *value = column[row]);
            targets[row]
        })?;
        Ok(Self::new(matrix, features.iter().map(|(name, _)| name.to_string()).collect(), "y".into()))
    }

    pub(crate) fn new(matrix: Matrix, features: Vec<String>, target: String) -> Self {
        Self { matrix: Arc::new(matrix), held_out: None, features, target, remarks: Vec::new(), truth: None }
    }

    /// How many rows are fitted.
    pub fn rows(&self) -> usize {
        self.matrix.rows()
    }

    /// The names of the features.
    pub fn features(&self) -> &[String] {
        &self.features
    }

    /// A hash of the names and values, as hexadecimal digits.
    pub(crate) fn fingerprint(&self) -> String {
        let parts = (self.matrix.fingerprint(), self.held_out.as_deref().map(Matrix::fingerprint), &self.features);
        format!("{:016x}", xxhash_rust::xxh3::xxh3_64(format!("{parts:?}").as_bytes()))
    }

    /// Keeps the first `rows` rows.
    pub fn head(mut self, rows: usize) -> Result<Self> {
        require!(
            (1..=self.rows()).contains(&rows),
            "head",
            "`head` must be from 1 to the {} there are",
            counted(self.rows() as u64, "row")
        );
        self.matrix = Arc::new(self.matrix.select(&(0..rows as u32).collect::<Vec<_>>())?);
        Ok(self)
    }

    /// Adds the powers of each feature up to `degree`. An indicator is its own power, and gets none.
    pub fn with_degree(mut self, degree: u32) -> Result<Self> {
        require!((1..=100).contains(&degree), "degree", "`degree` must be from 1 to 100");
        if degree == 1 {
            return Ok(self);
        }
        let mut degrees = vec![1; self.features.len()];
        for row in 0..self.rows() {
            self.matrix.for_each_entry(row, |feature, value| {
                if value != 0.0 && value != 1.0 {
                    degrees[feature] = degree;
                }
            });
        }
        // Far from zero, a column's powers differ only in digits that f64 does not have.
        let center = |(column, degree): (&Moments, &u32)| {
            let (middle, half) = (column.lowest.midpoint(column.highest), (column.highest - column.lowest) / 2.0);
            let is_lost = half > 0.0 && (half / middle.abs() / 4.0).min(1.0).powi(*degree as i32) < 1e-12;
            let digits = ((middle.abs() / half).log10() + 2.0).clamp(1.0, 17.0) as usize;
            if is_lost && !self.matrix.is_sparse() { rounded(middle, digits) } else { 0.0 }
        };
        let centers: Vec<_> = Statistics::of(&self.matrix).features.iter().zip(&degrees).map(center).collect();
        let mut names = Vec::new();
        for ((name, degree), center) in self.features.iter().zip(&degrees).zip(&centers) {
            let mut base = name.clone();
            if *center != 0.0 && *degree > 1 {
                base = format!("({name} {} {})", if *center > 0.0 { '-' } else { '+' }, center.abs());
                self.remarks.push(format!("the powers of `{name}` would round alike, so they are those of `{base}`"));
            }
            names.extend([name.clone()].into_iter().chain((2..=*degree).map(|power| format!("{base}^{power}"))));
        }
        let mut seen = std::collections::HashSet::new();
        if let Some(twice) = names.iter().find(|name| !seen.insert(*name)) {
            return Err(Error::setting("degree", format!("the dataset has the feature `{twice}` already")));
        }
        self.matrix = Arc::new(self.matrix.powers(&degrees, &centers)?);
        self.held_out = self.held_out.map(|rows| rows.powers(&degrees, &centers).map(Arc::new)).transpose()?;
        self.features = names;
        self.truth = None;
        Ok(self)
    }

    /// Holds out a `share` of the rows, scattered over the dataset and the same every time.
    pub fn with_test(mut self, share: f64) -> Result<Self> {
        let rows = self.rows() as u32;
        let count = (share * f64::from(rows)).round() as u32;
        require!(share > 0.0 && share < 1.0, "test", "`test` is a share of the rows, between 0 and 1");
        require!(
            count > 0 && count < rows,
            "test",
            "`test` holds out {count} of {rows} rows, which leaves one part empty"
        );
        let (held_out, kept): (Vec<_>, Vec<_>) = (0..rows).partition(|row| permute(*row, rows, 0) < count);
        self.held_out = Some(Arc::new(self.matrix.select(&held_out)?));
        self.matrix = Arc::new(self.matrix.select(&kept)?);
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn powers_skip_indicators() {
        let dataset = Dataset::from_columns(&[("x", &[2.0, 3.0]), ("on", &[0.0, 1.0])], &[0.0, 0.0]).unwrap();
        let dataset = dataset.with_degree(4).unwrap();
        assert_eq!(dataset.features, ["x", "x^2", "x^3", "x^4", "on"]);
        let mut row = [0.0; 5];
        dataset.matrix.read_row(1, &mut row);
        assert_eq!(row, [3.0, 9.0, 27.0, 81.0, 1.0]);
    }

    #[test]
    fn held_out_rows_and_fitted_rows_partition_the_dataset() {
        let values: Vec<_> = (0..100).map(f64::from).collect();
        let dataset = Dataset::from_columns(&[("x", &values)], &values).unwrap().with_test(0.25).unwrap();
        let held_out = dataset.held_out.unwrap();
        assert_eq!(held_out.rows(), 25);
        let mut all = [dataset.matrix.targets(), held_out.targets()].concat();
        all.sort_by(f64::total_cmp);
        assert_eq!(all, values);
    }
}
