//! The kernel for many features: a vector's worth of rows is predicted, then added to the gradient
//! while it is still in cache, so that memory is read once.
//!
//! Each lane walks a stretch of the block of its own. Memory serves several streams faster than one.

use fearless_simd::prelude::*;

use super::pass::{Pass, stride, width};
use crate::math::simd::{MAX_LANES, Real, fma, keep_first, load, prefetch, splat};
use crate::objective::Want;

/// Rows that share each load of the weights or the gradient.
const TOGETHER: usize = 4;
/// Far enough to hide memory's latency.
const BYTES_AHEAD: usize = 2048;

/// The rows of a block.
pub trait Picked: Copy {
    fn count(self) -> usize;
    fn row(self, position: usize) -> usize;
    /// The row `ahead` places on, which need not exist.
    fn later(self, position: usize, ahead: usize) -> usize;
}

impl Picked for &std::ops::Range<usize> {
    #[inline(always)]
    fn count(self) -> usize {
        self.len()
    }
    #[inline(always)]
    fn row(self, position: usize) -> usize {
        self.start + position
    }
    #[inline(always)]
    fn later(self, position: usize, ahead: usize) -> usize {
        self.start + position + ahead
    }
}

impl Picked for &[u32] {
    #[inline(always)]
    fn count(self) -> usize {
        self.len()
    }
    #[inline(always)]
    fn row(self, position: usize) -> usize {
        self[position] as usize
    }
    #[inline(always)]
    fn later(self, position: usize, _: usize) -> usize {
        self[(position + 1).min(self.len() - 1)] as usize
    }
}

/// Sums the `picked` rows of `values` at each of the pass's points.
#[inline(always)]
pub fn sum<S: Simd, T: Real>(
    simd: S,
    pass: &Pass<T>,
    values: &[T],
    picked: impl Picked,
    gradient: &mut Vec<T>,
    sums: &mut [f64],
) {
    let (features, targets) = (pass.matrix.features(), pass.matrix.targets());
    let zero = splat::<S, T>(simd, 0.0);
    // A row's last vector runs into the next row, where the weights are zero and the sums unread.
    let padded = stride::<T>(features) - 1;
    let (last, stretch) = (picked.count() - 1, picked.count().div_ceil(T::LANES));
    let (ahead, whole_lanes) = (BYTES_AHEAD.div_ceil(features * size_of::<T>()), last / stretch);

    for (point, sums) in pass.points.chunks_exact(padded + 1).zip(sums.chunks_exact_mut(width(features))) {
        let weights = &point[..padded];
        gradient.clear();
        gradient.resize(padded, T::default());
        let (mut losses, mut slopes) = (zero, zero);
        for along in 0..stretch {
            let (mut rows, mut coming, mut y) = ([weights; MAX_LANES], [0; MAX_LANES], [T::default(); MAX_LANES]);
            for lane in 0..T::LANES {
                let position = (lane * stretch + along).min(last);
                rows[lane] = &values[picked.row(position) * features..][..padded];
                y[lane] = targets[picked.row(position)];
                coming[lane] = picked.later(position, ahead) * features;
            }

            // Half of the lanes are fetched here and half below, which keeps memory busy throughout.
            let mut dots = [zero; MAX_LANES];
            for lane in (0..T::LANES).step_by(TOGETHER) {
                let mut partial = [zero; TOGETHER];
                for (vector, weight) in weights.chunks_exact(T::LANES).enumerate() {
                    let (at, weight) = (vector * T::LANES, load(simd, weight, 0));
                    for k in 0..TOGETHER {
                        if k % 2 == 0 {
                            prefetch(values, coming[lane + k] + at);
                        }
                        partial[k] = fma(load(simd, rows[lane + k], at), weight, partial[k]);
                    }
                }
                dots[lane..lane + TOGETHER].copy_from_slice(&partial);
            }

            let prediction = lane_sums::<S, T>(dots) + point[padded];
            let (loss, slope) = pass.term.evaluate::<S, T>(prediction, load(simd, &y, 0), pass.want != Want::Gradient);
            let live = whole_lanes + usize::from(whole_lanes * stretch + along <= last);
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
                    let (at, mut sum) = (vector * T::LANES, load(simd, part, 0));
                    for k in 0..TOGETHER {
                        if k % 2 == 1 {
                            prefetch(values, coming[lane + k] + at);
                        }
                        sum = fma(load(simd, rows[lane + k], at), factors[k], sum);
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
    for level in 1..T::LANES.ilog2() + 1 {
        for i in 0..T::LANES >> level {
            let (even, odd) = vectors[2 * i].deinterleave(vectors[2 * i + 1]);
            vectors[i] = even + odd;
        }
    }
    vectors[0]
}
