//! The kernel for many features: a vector's worth of rows is predicted, then added to the gradient
//! while it is still in cache, so that memory is read once.

use fearless_simd::prelude::*;

use super::pass::{Pass, stride, width};
use crate::math::simd::{MAX_LANES, Real, fma, keep_first, load, prefetch, splat};
use crate::objective::Want;

/// Rows that share each load of the weights or the gradient.
const TOGETHER: usize = 4;

/// The order in which a block's rows fill the lanes. Lanes past the last row read any row, and are masked.
pub trait Order: Copy {
    const IS_ADJACENT: bool = false;
    fn count(self) -> usize;
    fn row<T: Real>(self, group: usize, lane: usize) -> usize;
    /// How many of the group's lanes have a row.
    #[inline(always)]
    fn live<T: Real>(self, group: usize) -> usize {
        (self.count() - group * T::LANES).min(T::LANES)
    }
    /// Where the values to fetch meanwhile start, given where this row's do.
    fn coming<T: Real>(self, group: usize, lane: usize, start: usize, features: usize) -> usize;
}

/// Consecutive rows, from the first and of a count. It costs the least arithmetic, which suits short rows.
#[derive(Clone, Copy)]
pub struct Adjacent(pub usize, pub usize);

/// The same rows, with each lane walking a stretch of its own. Memory serves several streams faster than one.
#[derive(Clone, Copy)]
pub struct Streams(pub usize, pub usize);

impl Order for Adjacent {
    const IS_ADJACENT: bool = true;
    #[inline(always)]
    fn count(self) -> usize {
        self.1
    }
    #[inline(always)]
    fn row<T: Real>(self, group: usize, lane: usize) -> usize {
        self.0 + group * T::LANES + lane
    }
    #[inline(always)]
    fn coming<T: Real>(self, _: usize, _: usize, start: usize, _: usize) -> usize {
        start + 16_384 / size_of::<T>()
    }
}

impl Order for Streams {
    #[inline(always)]
    fn count(self) -> usize {
        self.1
    }
    #[inline(always)]
    fn row<T: Real>(self, group: usize, lane: usize) -> usize {
        self.0 + lane * self.1.div_ceil(T::LANES) + group
    }
    #[inline(always)]
    fn live<T: Real>(self, group: usize) -> usize {
        (self.1 - group).div_ceil(self.1.div_ceil(T::LANES))
    }
    #[inline(always)]
    fn coming<T: Real>(self, _: usize, _: usize, start: usize, features: usize) -> usize {
        start + features.max(2048 / size_of::<T>())
    }
}

/// The rows of a batch.
impl Order for &[u32] {
    #[inline(always)]
    fn count(self) -> usize {
        self.len()
    }
    #[inline(always)]
    fn row<T: Real>(self, group: usize, lane: usize) -> usize {
        self[(group * T::LANES + lane).min(self.len() - 1)] as usize
    }
    #[inline(always)]
    fn coming<T: Real>(self, group: usize, lane: usize, _: usize, features: usize) -> usize {
        self.row::<T>(group + 1, lane) * features
    }
}

/// Sums some rows of `values` at each of the pass's points.
#[inline(always)]
pub fn sum<S: Simd, T: Real, O: Order>(
    simd: S,
    pass: &Pass<T>,
    values: &[T],
    order: O,
    gradient: &mut Vec<T>,
    sums: &mut [f64],
) {
    let (features, targets) = (pass.matrix.features(), pass.matrix.padded_targets());
    let zero = splat::<S, T>(simd, 0.0);
    // A row's last vector runs into the next row, where the weights are zero and the sums unread.
    let padded = stride::<T>(features) - 1;

    for (point, sums) in pass.points.chunks_exact(padded + 1).zip(sums.chunks_exact_mut(width(features))) {
        let weights = &point[..padded];
        gradient.clear();
        gradient.resize(padded, T::default());
        let (mut losses, mut slopes) = (zero, zero);
        for group in 0..order.count().div_ceil(T::LANES) {
            let (mut rows, mut coming, mut y) = ([weights; MAX_LANES], [0; MAX_LANES], [T::default(); MAX_LANES]);
            for lane in 0..T::LANES {
                let start = order.row::<T>(group, lane) * features;
                (rows[lane], coming[lane]) =
                    (&values[start..start + padded], order.coming::<T>(group, lane, start, features));
            }
            if O::IS_ADJACENT {
                y[..T::LANES].copy_from_slice(&targets[order.row::<T>(group, 0)..][..T::LANES]);
            } else {
                (0..T::LANES).for_each(|lane| y[lane] = targets[order.row::<T>(group, lane)]);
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
            let live = order.live::<T>(group);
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
