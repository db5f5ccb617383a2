//! The kernel for compressed sparse rows: scalar products, and the loss a vector of rows at a time.

use fearless_simd::prelude::*;

use super::pass::{Pass, stride, width};
use crate::data::matrix::Sparse;
use crate::math::simd::{MAX_LANES, Real, load};
use crate::objective::Want;

/// Sums the `picked` rows of `entries` at each of the pass's points.
#[inline(always)]
pub fn sum<S: Simd, T: Real>(simd: S, pass: &Pass<T>, entries: &Sparse<T>, picked: &[u32], sums: &mut [f64]) {
    let (features, targets) = (pass.matrix.features(), pass.matrix.targets());
    sums.fill(0.0);
    for (point, sums) in pass.points.chunks_exact(stride::<T>(features)).zip(sums.chunks_exact_mut(width(features))) {
        let (totals, gradient) = sums.split_at_mut(2);
        for rows in picked.chunks(T::LANES) {
            let (mut predictions, mut y) = ([T::default(); MAX_LANES], [T::default(); MAX_LANES]);
            for (lane, &row) in rows.iter().enumerate() {
                predictions[lane] = point[point.len() - 1] + dot(entries.row(row as usize), point);
                y[lane] = targets[row as usize];
            }
            let with_value = pass.want != Want::Gradient;
            let (losses, slopes) =
                pass.term.evaluate::<S, T>(load(simd, &predictions, 0), load(simd, &y, 0), with_value);
            for (lane, &row) in rows.iter().enumerate() {
                let slope = slopes[lane].widen();
                totals[0] += losses[lane].widen();
                totals[1] += slope;
                if pass.want != Want::Loss {
                    let (features, values) = entries.row(row as usize);
                    for (feature, value) in features.iter().zip(values) {
                        gradient[*feature as usize] += slope * value.widen();
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn dot<T: Real>((features, values): (&[u32], &[T]), weights: &[T]) -> T {
    let ((feature_chunks, feature_rest), (value_chunks, value_rest)) =
        (features.as_chunks::<4>(), values.as_chunks::<4>());
    let mut sums = [T::default(); 4];
    for (features, values) in feature_chunks.iter().zip(value_chunks) {
        for k in 0..4 {
            sums[k] += values[k] * weights[features[k] as usize];
        }
    }
    for (feature, value) in feature_rest.iter().zip(value_rest) {
        sums[0] += *value * weights[*feature as usize];
    }
    (sums[0] + sums[1]) + (sums[2] + sums[3])
}
