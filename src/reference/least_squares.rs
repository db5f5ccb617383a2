//! Least squares from the QR triangle, refined on the unscaled data in extended precision.
//!
//! Each pass solves RᵀR·δ = Aᵀ(y − Aθ) with the right side in extended precision, and shrinks the error by
//! about κ·ε. So the result is limited by the rounding of the data, and not by the arithmetic.

use bytemuck::Zeroable;
use fearless_simd::{dispatch, f64x8, prelude::*};

use super::design::Design;
use super::factor::Solver;
use crate::data::matrix::{Matrix, fold_blocks};
use crate::error::Result;
use crate::math::extended::Extended;
use crate::math::simd::{self, keep_first};
use crate::math::triangle::{PANEL_ROWS, PanelColumn, Triangle};
use crate::math::vector::dot;
use crate::objective::quadratic::Quadratic;

const MOST_PASSES: usize = 12;

pub struct LeastSquares {
    /// The optimum in original units.
    pub original: Vec<f64>,
    /// The loss about it, in scaled parameters.
    pub quadratic: Quadratic,
    /// Over the rows, the factorisation's included.
    pub passes: u32,
}

/// Minimises `weight`·Σr²/2m + `l2`·‖scaled weights‖²/2.
pub fn solve(design: &Design, weight: f64, l2: f64) -> Result<LeastSquares> {
    let (factor, scaling, rows) = (design.factor()?, design.scaling(), design.rows() as f64);
    let (first, means) = (scaling.first_weight(), &factor.centering.centers);
    let ridge: Vec<_> = scaling.spreads.iter().map(|spread| l2 / weight * spread * spread).collect();
    let penalised = (l2 > 0.0).then(|| {
        let roots = Triangle::diagonal(design.dimension(), |j| j.checked_sub(first).map_or(0.0, |j| ridge[j].sqrt()));
        Solver::new(&factor.triangle.clone().merge(simd::level()?, &roots), &factor.sizes)
    });
    let penalised = penalised.transpose()?;
    let solver = penalised.as_ref().unwrap_or(&factor.solver);

    let mut intercept = Extended::from(if scaling.intercept { design.data.statistics.target.mean } else { 0.0 });
    let mut weights = vec![Extended::default(); means.len()];
    let (mut squares, mut last_gain, mut passes) = (0.0, f64::INFINITY, 1);
    for _ in 0..MOST_PASSES {
        passes += 1;
        let sums = residual_sums(&design.scaled.raw, intercept, &weights)?;
        let centred = (0..means.len()).map(|j| {
            let pull = sums[2 + j].plus(sums[1].times(-means[j])).plus(weights[j].times(ridge[j]).times(-rows));
            pull.value() / rows * factor.centering.spreads[j]
        });
        let downhill: Vec<_> = std::iter::repeat_n(sums[1].value() / rows, first).chain(centred).collect();
        let correction = solver.solve(downhill.clone());
        let gain = dot(&downhill, &correction);
        squares =
            sums[0].value() / rows + weights.iter().zip(&ridge).map(|(w, ridge)| ridge * w.high * w.high).sum::<f64>();

        let mut shift = Extended::from(correction[..first].iter().sum::<f64>());
        for ((weight, change), mean) in weights.iter_mut().zip(&correction[first..]).zip(means) {
            *weight = weight.plus((*change).into()).normalised();
            shift = shift.plus(Extended::from(*change).times(-mean));
        }
        intercept = intercept.plus(shift).normalised();
        // The next correction would be smaller than this one by as much as this is than the last.
        let shrinkage = if last_gain.is_finite() { (1e4 * (gain / last_gain).sqrt()).min(1.0) } else { 1.0 };
        let changes = correction[first..].iter().copied().zip(&weights).chain([(shift.value(), &intercept)]);
        let is_settled = changes
            .into_iter()
            .all(|(change, value)| shrinkage * change.abs() <= 0.1 * f64::EPSILON * value.high.abs());
        if (is_settled && gain <= f64::EPSILON * squares) || gain >= 0.25 * last_gain || gain == 0.0 {
            break;
        }
        last_gain = gain;
    }

    let scaled_intercept =
        weights.iter().zip(&scaling.centers).fold(intercept, |sum, (weight, center)| sum.plus(weight.times(*center)));
    let scaled_weights = weights.iter().zip(&scaling.spreads).map(|(weight, spread)| weight.times(*spread).value());
    let quadratic = Quadratic {
        factor: design.hessian_factor(weight, l2)?,
        center: std::iter::repeat_n(scaled_intercept.value(), first).chain(scaled_weights).collect(),
        loss: 0.5 * weight * squares,
        gradient: vec![0.0; design.dimension()],
    };
    let original = std::iter::repeat_n(&intercept, first).chain(&weights).map(|value| value.value()).collect();
    Ok(LeastSquares { original, quadratic, passes })
}

/// Σr², Σr and Σr·x for each feature, with r = y − intercept − weights·x.
fn residual_sums(matrix: &Matrix, intercept: Extended, weights: &[Extended]) -> Result<Vec<Extended>> {
    let level = simd::level()?;
    let leaf = |rows| dispatch!(level, simd => block_sums(simd, matrix, rows, intercept, weights));
    let merge = |left: Vec<Extended>, right: Vec<Extended>| left.iter().zip(right).map(|(a, b)| a.plus(b)).collect();
    Ok(fold_blocks(0..matrix.rows(), 64 * PANEL_ROWS, &leaf, &merge))
}

#[inline(always)]
fn block_sums<S: Simd>(
    simd: S,
    matrix: &Matrix,
    rows: std::ops::Range<usize>,
    intercept: Extended,
    weights: &[Extended],
) -> Vec<Extended> {
    const VECTORS: usize = PANEL_ROWS / 8;
    let zero = spread(simd, Extended::default());
    let (mut panel, mut sums) = (vec![PanelColumn::zeroed(); weights.len()], vec![zero; 2 + weights.len()]);
    for start in rows.clone().step_by(PANEL_ROWS) {
        let count = PANEL_ROWS.min(rows.end - start);
        matrix.read_columns(start..start + count, bytemuck::cast_slice_mut(&mut panel), PANEL_ROWS);
        let mut predictions = [spread(simd, intercept); VECTORS];
        for (column, weight) in panel.iter().zip(weights) {
            for (prediction, values) in predictions.iter_mut().zip(column.0.as_chunks::<8>().0) {
                *prediction = prediction.plus(spread(simd, *weight).times(f64x8::from_slice(simd, values)));
            }
        }
        let mut residuals = [zero; VECTORS];
        for k in 0..count.div_ceil(8) {
            let target = f64x8::from_slice(simd, &matrix.padded_targets()[start + 8 * k..][..8]);
            let Extended { high, low } = predictions[k].plus(Extended { high: -target, low: zero.low }).normalised();
            let live = (count - 8 * k).min(8);
            residuals[k] = Extended { high: keep_first(-high, live), low: keep_first(-low, live) };
            sums[0] = sums[0].plus(residuals[k].times(residuals[k].high));
            sums[1] = sums[1].plus(residuals[k]);
        }
        for (column, sum) in panel.iter().zip(&mut sums[2..]) {
            let mut total = *sum;
            for (residual, values) in residuals.iter().zip(column.0.as_chunks::<8>().0) {
                total = total.plus(residual.times(f64x8::from_slice(simd, values)));
            }
            *sum = total;
        }
    }
    let lanes = |sum: &Extended<f64x8<S>>| {
        (0..8)
            .fold(Extended::default(), |total, lane| total.plus(Extended { high: sum.high[lane], low: sum.low[lane] }))
    };
    sums.iter().map(lanes).collect()
}

#[inline(always)]
fn spread<S: Simd>(simd: S, value: Extended) -> Extended<f64x8<S>> {
    Extended { high: f64x8::splat(simd, value.high), low: f64x8::splat(simd, value.low) }
}
