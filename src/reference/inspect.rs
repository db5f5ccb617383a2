//! The `inspect` setting: a gradient against central differences, and a function's stationary points.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::fit::Fit;
use super::problem::Statement;
use crate::error::Result;
use crate::math::simd::Dtype;
use crate::objective::loss::Loss;
use crate::objective::{Evaluations, Objective, Rows, Want};

/// Something to look at before any iteration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Inspect {
    /// The gradient at `start`, against central differences of the loss.
    Gradient,
    /// The stationary points of a bounded formula of one parameter.
    Stationary,
}

pub struct GradientCheck {
    pub gradient: Vec<f64>,
    pub differences: Vec<f64>,
    /// The size of the terms that each entry sums, which stays large where the entry itself cancels to zero.
    pub sizes: Vec<f64>,
    pub tolerance: f64,
}

impl GradientCheck {
    /// Checks `backend`'s gradient against the host's loss.
    pub fn new(statement: &Statement, backend: &mut dyn Objective, dtype: Dtype, point: &[f64]) -> Result<Self> {
        let (mut host, mut out) = (statement.objective()?, Evaluations::default());
        let (loss, gradient) = backend.loss_and_gradient(point)?;
        let (mut sizes, steps) = match statement.fit() {
            Some(fit) => term_sizes(fit, point, dtype),
            None => (vec![0.0; point.len()], point.iter().map(|value| 1e-6 * value.abs().max(1.0)).collect()),
        };
        let mut differences = Vec::new();
        for (j, step) in steps.into_iter().enumerate() {
            let mut pair = point.repeat(2);
            (pair[j], pair[point.len() + j]) = (point[j] + step, point[j] - step);
            host.evaluate(&pair, Rows::All, Want::Loss, &mut out)?;
            differences.push((out.losses[0] - out.losses[1]) / (pair[j] - pair[point.len() + j]));
            if statement.fit().is_none() {
                let (bend, length) = ((out.losses[0] + out.losses[1] - 2.0 * loss) / (step * step), 1e6 * step);
                sizes[j] = gradient[j].abs().max(loss.abs() / length).max(bend.abs() * length).max(1e-4);
            }
        }
        Ok(Self { gradient, differences, sizes, tolerance: if dtype == Dtype::F32 { 1e-5 } else { 1e-6 } })
    }

    /// The largest disagreement, as a share of the terms' size.
    pub fn error(&self) -> f64 {
        let error = |j: usize| (self.gradient[j] - self.differences[j]).abs() / self.sizes[j].max(f64::MIN_POSITIVE);
        (0..self.sizes.len())
            .map(error)
            .fold(0.0, |worst, error| if error.is_nan() { f64::INFINITY } else { worst.max(error) })
    }

    pub fn passes(&self) -> bool {
        self.error() <= self.tolerance
    }
}

/// For each parameter, the root mean square of the gradient's terms (by Cauchy–Schwarz), and a step to match.
fn term_sizes(fit: &Fit, point: &[f64], dtype: Dtype) -> (Vec<f64>, Vec<f64>) {
    let (raw, original) = (&fit.design.scaled.raw, fit.design.scaling().to_original(point));
    let features = fit.design.columns().into_iter().map(|column| column.root_mean_square());
    let columns: Vec<_> = std::iter::repeat_n(1.0, fit.model.intercept.into()).chain(features).collect();
    let squares = (0..raw.rows()).map(|row| (fit.predict(raw, row, &original) - raw.targets()[row]).powi(2));
    let residual = (squares.sum::<f64>() / raw.rows() as f64).sqrt();
    // A residual is itself a sum, and cannot be known better than the prediction's rounding.
    let prediction: f64 = point.iter().zip(&columns).map(|(weight, column)| weight.abs() * column).sum();
    let floor = if dtype == Dtype::F32 { 0.1 } else { 1e-6 } * prediction;
    let (slope, length) = match fit.loss {
        Loss::HalfMse | Loss::Mse => (fit.model.weight * residual.max(floor), 1e-2 * residual.max(floor)),
        Loss::Logistic => (1.0_f64.max(floor), 1e-4),
        Loss::Huber(delta) => (residual.min(delta).max(floor), (1e-6 * residual.min(delta)).max(1e-8 * residual)),
    };
    let l2 = fit.design.on_weights(fit.l2);
    let size_and_step = |j: usize| {
        let step = length / columns[j];
        (slope * columns[j] + l2[j] * point[j].abs(), if step.is_normal() { step } else { 1e-3 })
    };
    (0..point.len()).map(size_and_step).unzip()
}

#[derive(Clone, Debug, PartialEq)]
pub struct Stationary {
    pub x: f64,
    pub value: f64,
    pub curvature: f64,
    /// "minimum", "maximum" or "inflection".
    pub kind: &'static str,
}

/// The points of `[low, high]` where the slope is zero, to the resolution of a fine grid.
pub fn stationary_points(f: &mut dyn Objective, [low, high]: [f64; 2]) -> Result<Vec<Stationary>> {
    const CELLS: usize = 20_000;
    // Wide bounds must not blur the points of ordinary size.
    let cell_at = |x: f64| ((high - low) / CELLS as f64).min(1e-3 * x.abs().max(1.0)).max(4.0 * f64::EPSILON * x.abs());
    let mut derivatives = |x: f64| -> Result<[f64; 3]> {
        let (value, gradient) = f.loss_and_gradient(&[x])?;
        Ok([value, gradient[0], f.hessian(&[x])?[0]])
    };
    // One cell beyond each end, so that a stationary end is found as any other point is.
    let next = |x: &f64| (*x <= high && cell_at(*x) > 0.0).then(|| x + cell_at(*x));
    let grid: Vec<_> = std::iter::successors(Some(low - 1.37 * cell_at(low)), next).collect();
    let samples = grid.iter().map(|x| derivatives(*x)).collect::<Result<Vec<_>>>()?;
    let mut points: Vec<Stationary> = Vec::new();
    // The slope crosses zero at an extremum. Where it only touches zero, the curvature crosses.
    for (k, order) in (0..grid.len() - 1).flat_map(|k| [(k, 1), (k, 2)]) {
        let (before, after) = (samples[k][order], samples[k + 1][order]);
        if !((before < 0.0 && after >= 0.0) || (before > 0.0 && after <= 0.0)) {
            continue;
        }
        let (mut left, mut x) = (grid[k], grid[k + 1]);
        for _ in 0..if after == 0.0 { 0 } else { 60 } {
            let middle = left.midpoint(x);
            *if derivatives(middle)?[order] * before > 0.0 { &mut left } else { &mut x } = middle;
        }
        let cell = cell_at(x);
        let x = if x.abs() < 1e-12 * cell { 0.0 } else { x };
        let ([value, slope, curvature], [left, right]) =
            (derivatives(x)?, [derivatives(x - cell)?[1], derivatives(x + cell)?[1]]);
        let is_new = points.last().is_none_or(|last| x - last.x > cell);
        if is_new
            && (low - 1e-9 * cell..=high + 1e-9 * cell).contains(&x)
            && slope.abs() <= 1e-4 * left.abs().min(right.abs())
        {
            let kind = if left * right > 0.0 {
                "inflection"
            } else if left < right {
                "minimum"
            } else {
                "maximum"
            };
            points.push(Stationary { x, value, curvature: if kind == "inflection" { 0.0 } else { curvature }, kind });
        }
    }
    Ok(points)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::objective::formula::Formula;
    use std::f64::consts::FRAC_PI_2;

    #[test]
    fn stationary_points_are_found_and_classified() {
        for (text, bounds, expected) in [
            ("x^3 - 2*x^2 + 2", [0.0, 2.5], &[(0.0, "maximum"), (4.0 / 3.0, "minimum")][..]),
            ("(x - 0.123456)^3", [-1.0, 1.0], &[(0.123456, "inflection")]),
            ("x^3 - 2*x^2 + 2", [-1e5, 1e5], &[(0.0, "maximum"), (4.0 / 3.0, "minimum")]),
            ("x^4", [-1.0, 0.7], &[(0.0, "minimum")]),
            ("sin(x)", [0.0, 5.0], &[(FRAC_PI_2, "maximum"), (3.0 * FRAC_PI_2, "minimum")]),
            ("1/(x - 0.123456)^2", [-1.0, 1.0], &[]),
        ] {
            let points = stationary_points(&mut &Formula::parse(text).unwrap(), bounds).unwrap();
            assert_eq!(points.len(), expected.len(), "{text}: {points:?}");
            assert!(
                points
                    .iter()
                    .zip(expected)
                    .all(|(point, (x, kind))| (point.x - x).abs() < 1e-12 && point.kind == *kind),
                "{text}"
            );
        }
    }
}
