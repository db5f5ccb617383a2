//! The kernel for many features: a vector's worth of rows is predicted, then added to the gradient
//! while it is still in cache, so that memory is read once.

use fearless_simd::prelude::*;

use super::pass::{Pass, stride, width};
use crate::math::simd::{MAX_LANES, Real, fma, keep_first, load, prefetch, splat};
use crate::objective::Want;

/// Rows that share each load of the weights or the gradient.
const TOGETHER: usize = 4;

/// Sums the `picked` rows of `values` at each of the pass's points.
#[inline(always)]
pub fn block<S: Simd, T: Real>(
    simd: S,
    pass: &Pass<T>,
    values: &[T],
    picked: &[u32],
    gradient: &mut Vec<T>,
    sums: &mut [f64],
) {
    let (features, targets) = (pass.matrix.features(), pass.matrix.targets());
    let zero = splat::<S, T>(simd, 0.0);
    // A row's last vector runs into the next row, where the weights are zero and the sums unread.
    let padded = stride::<T>(features) - 1;
    // Far enough ahead to hide memory's latency, and never nearer than the next rows to be read.
    let ahead = (4096 / (features * size_of::<T>())).clamp(TOGETHER, 64);
    let last = picked.len() - 1;
    let start = |position: usize| picked[position.min(last)] as usize * features;

    for (point, sums) in pass.points.chunks_exact(padded + 1).zip(sums.chunks_exact_mut(width(features))) {
        let weights = &point[..padded];
        gradient.clear();
        gradient.resize(padded, T::default());
        let (mut losses, mut slopes) = (zero, zero);
        for first in (0..picked.len()).step_by(T::LANES) {
            let mut rows = [weights; MAX_LANES];
            let mut y = [T::default(); MAX_LANES];
            for lane in 0..T::LANES {
                rows[lane] = &values[start(first + lane)..][..padded];
                y[lane] = targets[picked[(first + lane).min(last)] as usize];
            }

            let mut dots = [zero; MAX_LANES];
            for lane in (0..T::LANES).step_by(TOGETHER) {
                let mut coming = [0; TOGETHER];
                for (k, coming) in coming.iter_mut().enumerate() {
                    *coming = start(first + lane + k + ahead);
                }
                let mut partial = [zero; TOGETHER];
                for vector in 0..padded / T::LANES {
                    let at = vector * T::LANES;
                    let weight = load(simd, weights, at);
                    for k in 0..TOGETHER {
                        prefetch(values, coming[k] + at);
                        partial[k] = fma(load(simd, rows[lane + k], at), weight, partial[k]);
                    }
                }
                dots[lane..lane + TOGETHER].copy_from_slice(&partial);
            }

            let prediction = lane_sums::<S, T>(dots) + point[padded];
            let (loss, slope) = pass.term.evaluate::<S, T>(prediction, load(simd, &y, 0), pass.want != Want::Gradient);
            let live = (picked.len() - first).min(T::LANES);
            let slope = keep_first(slope, live);
            losses += keep_first(loss, live);
            slopes += slope;
            if pass.want == Want::Loss {
                continue;
            }

            for lane in (0..T::LANES).step_by(TOGETHER) {
                let mut factors = [zero; TOGETHER];
                for (k, factor) in factors.iter_mut().enumerate() {
                    *factor = T::Vector::splat(simd, slope[lane + k]);
                }
                for (vector, part) in gradient[..padded].chunks_exact_mut(T::LANES).enumerate() {
                    let mut sum = load(simd, part, 0);
                    for k in 0..TOGETHER {
                        sum = fma(load(simd, rows[lane + k], vector * T::LANES), factors[k], sum);
                    }
                    sum.store_slice(part);
                }
            }
        }
        sums[0] = losses.reduce_sum().widen();
        sums[1] = slopes.reduce_sum().widen();
        sums[2..].iter_mut().zip(&*gradient).for_each(|(sum, entry)| *sum = entry.widen());
    }
}

/// The vector whose lane i is the sum of the lanes of `vectors[i]`.
#[inline(always)]
fn lane_sums<S: Simd, T: Real>(mut vectors: [T::Vector<S>; MAX_LANES]) -> T::Vector<S> {
    for level in 1..=T::LANES.ilog2() {
        for i in 0..T::LANES >> level {
            let (even, odd) = vectors[2 * i].deinterleave(vectors[2 * i + 1]);
            vectors[i] = even + odd;
        }
    }
    vectors[0]
}
