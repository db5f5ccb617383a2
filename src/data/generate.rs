//! Synthetic regression and classification data.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Dataset;
use super::matrix::{BLOCK_ROWS, Matrix, require_shape};
use crate::error::{Result, require};
use crate::math::vector::{dot, within};

/// Data from y = intercept + weights · x + noise · N(0, 1).
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Generate {
    /// How many rows. The first ones do not depend on it.
    #[serde(deserialize_with = "crate::math::digits::whole")]
    pub rows: usize,
    /// How many features. By default, as many as `weights` or `x` lists.
    pub columns: Option<usize>,
    /// The features' distribution. By default, standard normal.
    pub x: Option<PerColumn<Distribution>>,
    /// The correlation of every pair of features.
    #[serde(default)]
    pub correlation: f64,
    /// The true intercept.
    #[serde(default)]
    pub intercept: f64,
    /// The true weights. By default, 1.
    pub weights: Option<PerColumn<f64>>,
    /// The standard deviation of the noise.
    #[serde(default)]
    pub noise: f64,
    /// Whether the target is the sign of y.
    #[serde(default)]
    pub labels: bool,
    /// Picks the sample.
    #[serde(default)]
    pub seed: u64,
}

/// One value for all columns, or one for each.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "expected one value or a list of them: numbers for `weights`; `{ uniform = [a, b] }` or `{ normal = [mean, sd] }` for `x`"
)]
pub enum PerColumn<T> {
    /// For all columns.
    All(T),
    /// For each column.
    Each(Vec<T>),
}

/// The distribution of a feature.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Distribution {
    /// Between two bounds.
    Uniform([f64; 2]),
    /// With a mean and a standard deviation.
    Normal([f64; 2]),
}

impl<T: Clone> PerColumn<T> {
    fn listed(&self) -> Option<usize> {
        match self {
            Self::All(_) => None,
            Self::Each(values) => Some(values.len()),
        }
    }

    fn expand(self, columns: usize, key: &str) -> Result<Vec<T>> {
        let values = match self {
            Self::All(value) => vec![value; columns],
            Self::Each(values) => values,
        };
        require!(
            values.len() == columns,
            &format!("generate.{key}"),
            "`{key}` lists {} for {columns} columns",
            values.len()
        );
        Ok(values)
    }
}

impl Distribution {
    fn draw(self, rng: &mut Xoshiro256PlusPlus) -> f64 {
        match self {
            Self::Uniform([low, high]) => low + (high - low) * rng.random::<f64>(),
            Self::Normal(_) => self.at_score(rng.sample(StandardNormal)),
        }
    }

    /// The value at the same quantile as a standard normal `score`.
    fn at_score(self, score: f64) -> f64 {
        match self {
            Self::Uniform([low, high]) => low + (high - low) * 0.5 * libm::erfc(-score / std::f64::consts::SQRT_2),
            Self::Normal([mean, deviation]) => mean + deviation * score,
        }
    }
}

impl Generate {
    /// Draws the dataset.
    pub fn dataset(&self) -> Result<Dataset> {
        let x = self.x.clone().unwrap_or(PerColumn::All(Distribution::Normal([0.0, 1.0])));
        let weights = self.weights.clone().unwrap_or(PerColumn::All(1.0));
        let columns = self.columns.or(weights.listed()).or(x.listed()).unwrap_or(1);
        require!(columns > 0, "generate", "there must be at least one column");
        require_shape(self.rows, columns, size_of::<f64>()).map_err(|error| error.or_key("generate.rows"))?;
        let (x, weights) = (x.expand(columns, "x")?, weights.expand(columns, "weights")?);
        self.validate(&x, &weights)?;

        // Uniform margins lose a little of a Gaussian copula's correlation, which this puts back.
        let all_uniform = x.iter().all(|x| matches!(x, Distribution::Uniform(_)));
        let correlation =
            if all_uniform { 2.0 * libm::sin(std::f64::consts::PI * self.correlation / 6.0) } else { self.correlation };
        let own_share = (1.0 - correlation).max(0.0).sqrt();
        let common_share = (1.0 + (columns - 1) as f64 * correlation).max(0.0).sqrt();

        let matrix = Matrix::from_blocks(self.rows, columns, &|block, values, targets| {
            let stream = (block.start / BLOCK_ROWS) as u64;
            let mut rng = Xoshiro256PlusPlus::seed_from_u64(xxhash_rust::xxh3::xxh3_64_with_seed(
                &stream.to_le_bytes(),
                self.seed,
            ));
            for (row, target) in values.chunks_exact_mut(columns).zip(targets) {
                if correlation == 0.0 {
                    row.iter_mut().zip(&x).for_each(|(value, x)| *value = x.draw(&mut rng));
                } else {
                    row.fill_with(|| rng.sample(StandardNormal));
                    let mean = row.iter().sum::<f64>() / columns as f64;
                    for (value, x) in row.iter_mut().zip(&x) {
                        *value = x.at_score(own_share * (*value - mean) + common_share * mean);
                    }
                }
                let y = self.intercept + dot(row, &weights) + self.noise * rng.sample::<f64, _>(StandardNormal);
                *target = if self.labels { 1f64.copysign(y) } else { y };
            }
        })?;
        let names = (1..=columns).map(|j| if columns == 1 { "x".into() } else { format!("x{j}") });
        let truth = (!self.labels).then(|| [&[self.intercept], &weights[..]].concat());
        Ok(Dataset { truth, ..Dataset::new(matrix, names.collect(), "y".into()) })
    }

    fn validate(&self, x: &[Distribution], weights: &[f64]) -> Result<()> {
        for distribution in x {
            let (Distribution::Uniform(numbers) | Distribution::Normal(numbers)) = distribution;
            let floor = if matches!(distribution, Distribution::Uniform(_)) { numbers[0] } else { 0.0 };
            require!(
                within(numbers, f64::MAX) && numbers[1] >= floor,
                "generate.x",
                "`uniform` takes a lower bound and then an upper, and `normal` a mean and a deviation of 0 or more"
            );
        }
        require!(within(weights, f64::MAX), "generate.weights", "`weights` must be finite");
        require!(self.intercept.is_finite(), "generate.intercept", "`intercept` must be finite");
        require!((0.0..f64::MAX).contains(&self.noise), "generate.noise", "`noise` is a standard deviation: 0 or more");
        let lowest = -1.0 / (x.len().max(2) - 1) as f64;
        require!(
            (lowest..=1.0).contains(&self.correlation),
            "generate.correlation",
            "the `correlation` of {} columns must be from {lowest} to 1",
            x.len()
        );
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::statistics::Statistics;

    #[test]
    fn the_first_rows_do_not_depend_on_how_many_follow() {
        let sample = |rows| Generate { rows, columns: Some(3), noise: 1.0, ..Generate::default() }.dataset().unwrap();
        assert_eq!(sample(1500).matrix.targets(), &sample(5000).matrix.targets()[..1500]);
    }

    #[test]
    fn correlated_columns_have_the_variance_of_their_sum() {
        for (x, variance) in [(Distribution::Normal([5.0, 2.0]), 4.0), (Distribution::Uniform([0.0, 6.0]), 3.0)] {
            for correlation in [0.7, -0.3] {
                let x = Some(PerColumn::All(x));
                let generate = Generate { rows: 100_000, columns: Some(3), x, correlation, ..Generate::default() };
                let statistics = Statistics::of(&generate.dataset().unwrap().matrix);
                assert!((statistics.features[1].deviation().powi(2) / variance - 1.0).abs() < 0.02);
                let expected = variance * (3.0 + 6.0 * correlation);
                assert!((statistics.target.deviation().powi(2) / expected - 1.0).abs() < 0.02);
            }
        }
    }
}
