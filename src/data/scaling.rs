//! Rescaling of features, and the matching change of parameters.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::statistics::Moments;
use crate::math::vector::dot;

/// How features are rescaled before the optimiser sees them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Scale {
    /// As they are.
    #[default]
    None,
    /// To the range 0 to 1.
    Minmax,
    /// To a mean of 0 and a population deviation of 1.
    Standard,
}

/// Feature j becomes (x − centers[j]) / spreads[j]. A spread of 0 marks a constant, which becomes 0.
#[derive(Clone, Debug)]
pub struct Scaling {
    pub intercept: bool,
    pub centers: Vec<f64>,
    pub spreads: Vec<f64>,
}

impl Scaling {
    pub fn new(scale: Scale, intercept: bool, columns: &[Moments]) -> Self {
        let center_and_spread = |column: &Moments| match scale {
            Scale::None => (0.0, 1.0),
            _ if column.is_constant() => (column.mean, if intercept { 0.0 } else { 1.0 }),
            Scale::Minmax => (column.lowest, column.highest - column.lowest),
            Scale::Standard => (column.mean, column.deviation()),
        };
        let (mut centers, spreads): (Vec<_>, _) = columns.iter().map(center_and_spread).unzip();
        if !intercept {
            // Nothing could absorb a shift.
            centers.fill(0.0);
        }
        Self { intercept, centers, spreads }
    }

    /// An invertible scaling to unit size, which also centres the columns if `shifts`.
    pub fn balancing(intercept: bool, shifts: bool, columns: &[Moments]) -> Self {
        let center_and_spread = |column: &Moments| match (intercept && shifts, column.root_mean_square()) {
            (_, 0.0) => (0.0, 1.0),
            (true, size) => (column.mean, if column.is_constant() { size } else { column.deviation() }),
            (false, size) => (0.0, size),
        };
        let (centers, spreads) = columns.iter().map(center_and_spread).unzip();
        Self { intercept, centers, spreads }
    }

    /// This scaling, and then `next`.
    pub fn then(&self, next: &Self) -> Self {
        let both = |j: usize| (self.centers[j] + self.spreads[j] * next.centers[j], self.spreads[j] * next.spreads[j]);
        let (centers, spreads) = (0..self.centers.len()).map(both).unzip();
        Self { intercept: self.intercept, centers, spreads }
    }

    pub fn is_identity(&self) -> bool {
        self.centers.iter().all(|center| *center == 0.0) && self.spreads.iter().all(|spread| *spread == 1.0)
    }

    /// The index of the first weight among the parameters.
    pub fn first_weight(&self) -> usize {
        self.intercept.into()
    }

    #[inline]
    fn divide(&self, feature: usize, value: f64) -> f64 {
        if self.spreads[feature] == 0.0 { 0.0 } else { value / self.spreads[feature] }
    }

    /// What a feature is multiplied by.
    pub fn factor(&self, feature: usize) -> f64 {
        self.divide(feature, 1.0)
    }

    #[inline]
    pub fn apply(&self, feature: usize, value: f64) -> f64 {
        self.divide(feature, value - self.centers[feature])
    }

    /// The parameters that make the same predictions from unscaled features.
    pub fn to_original(&self, scaled: &[f64]) -> Vec<f64> {
        let mut original = scaled.to_vec();
        let (intercept, weights) = original.split_at_mut(self.first_weight());
        weights.iter_mut().enumerate().for_each(|(j, weight)| *weight = self.divide(j, *weight));
        intercept.iter_mut().for_each(|intercept| *intercept -= dot(weights, &self.centers));
        original
    }

    /// The inverse of [`Self::to_original`].
    pub fn to_scaled(&self, original: &[f64]) -> Vec<f64> {
        let mut scaled = original.to_vec();
        let (intercept, weights) = scaled.split_at_mut(self.first_weight());
        intercept.iter_mut().for_each(|intercept| *intercept += dot(weights, &self.centers));
        weights.iter_mut().zip(&self.spreads).for_each(|(weight, spread)| *weight *= spread);
        scaled
    }

    /// Turns a gradient in the original parameters into one in the scaled.
    pub fn scale_gradient(&self, gradient: &mut [f64]) {
        let (intercept, weights) = gradient.split_at_mut(self.first_weight());
        let mean_slope = intercept.first().copied().unwrap_or(0.0);
        for (j, entry) in weights.iter_mut().enumerate() {
            *entry = self.divide(j, *entry - self.centers[j] * mean_slope);
        }
    }
}
