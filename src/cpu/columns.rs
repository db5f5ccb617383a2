//! The kernel for a few features: a vector holds consecutive rows of one column.

use fearless_simd::prelude::*;

use super::pass::{Pass, stride, width};
use crate::data::matrix::NARROW;
use crate::math::simd::{Real, fma, keep_first, load, splat};
use crate::objective::Want;
use crate::objective::loss::Term;

/// The first `count` rows of some columns and their targets. Columns past the features have no weight.
#[derive(Clone, Copy)]
pub struct Block<'a, T, const D: usize = NARROW> {
    pub x: [&'a [T]; D],
    pub y: &'a [T],
    pub count: usize,
}

/// Sums the block at each of the pass's points.
#[inline(always)]
pub fn sum<S: Simd, T: Real>(simd: S, pass: &Pass<T>, block: Block<T>, sums: &mut [f64]) {
    // Each width gets the chains of sums that hide their latency, and the points that then fit in registers.
    match pass.matrix.features() {
        0 => each_point::<S, T, 0, 1, 1>(simd, pass, block, sums),
        1 => each_point::<S, T, 1, 2, 4>(simd, pass, block, sums),
        2 => each_point::<S, T, 2, 2, 2>(simd, pass, block, sums),
        3 | 4 => each_point::<S, T, 4, 1, 2>(simd, pass, block, sums),
        5 | 6 => each_point::<S, T, 6, 1, 1>(simd, pass, block, sums),
        _ => each_point::<S, T, NARROW, 1, 1>(simd, pass, block, sums),
    }
}

#[inline(always)]
fn each_point<S: Simd, T: Real, const D: usize, const CHAINS: usize, const TILE: usize>(
    simd: S,
    pass: &Pass<T>,
    Block { x, y, count }: Block<T>,
    mut sums: &mut [f64],
) {
    let block = Block::<T, D> { x: std::array::from_fn(|j| x[j]), y, count };
    let (stride, width, mut points) = (stride::<T>(pass.matrix.features()), width(pass.matrix.features()), pass.points);
    // Plain descent is nearly compute-bound, so it gets copies with no loss and no branches.
    let is_plain = pass.term == Term::Squared && pass.want == Want::Gradient;
    let has_wide_registers = S::f64s::LEN == 8;
    while !points.is_empty() {
        let is_tiled = TILE > 1 && has_wide_registers && is_plain && points.len() >= TILE * stride;
        let together = if is_tiled { TILE } else { 1 };
        let (own, own_sums);
        ((own, points), (own_sums, sums)) = (points.split_at(together * stride), sums.split_at_mut(together * width));
        if is_tiled {
            Kernel::<S, T, D, TILE>::new(simd, own, Term::Squared, false).sum::<CHAINS>(block, own_sums);
        } else if is_plain {
            Kernel::<S, T, D, 1>::new(simd, own, Term::Squared, false).sum::<CHAINS>(block, own_sums);
        } else {
            Kernel::<S, T, D, 1>::new(simd, own, pass.term, pass.want != Want::Gradient).sum::<CHAINS>(block, own_sums);
        }
    }
}

/// `POINTS` models that share each load of the data.
struct Kernel<S: Simd, T: Real, const D: usize, const POINTS: usize> {
    weights: [[T::Vector<S>; D]; POINTS],
    intercepts: [T::Vector<S>; POINTS],
    term: Term,
    with_value: bool,
}

#[derive(Clone, Copy)]
struct Chain<V, const D: usize> {
    loss: V,
    slope: V,
    gradient: [V; D],
}

impl<S: Simd, T: Real, const D: usize, const POINTS: usize> Kernel<S, T, D, POINTS> {
    #[inline(always)]
    fn new(simd: S, points: &[T], term: Term, with_value: bool) -> Self {
        let (zero, stride) = (splat::<S, T>(simd, 0.0), points.len() / POINTS);
        let mut kernel = Self { weights: [[zero; D]; POINTS], intercepts: [zero; POINTS], term, with_value };
        for p in 0..POINTS {
            for j in 0..D {
                kernel.weights[p][j] = T::Vector::splat(simd, points[p * stride + j]);
            }
            kernel.intercepts[p] = T::Vector::splat(simd, points[(p + 1) * stride - 1]);
        }
        kernel
    }

    #[inline(always)]
    fn sum<const CHAINS: usize>(&self, Block { x, y, count }: Block<T, D>, sums: &mut [f64]) {
        let zero = splat::<S, T>(self.intercepts[0].token(), 0.0);
        let mut chains = [[Chain { loss: zero, slope: zero, gradient: [zero; D] }; POINTS]; CHAINS];
        let stretch = CHAINS * T::LANES;
        let whole = count / stretch;
        // Equal lengths let the compiler drop the loop's bounds checks.
        let (mut x_whole, y_whole) = (x, &y[..whole * stretch]);
        for column in &mut x_whole {
            *column = &column[..y_whole.len()];
        }
        for (index, y) in y_whole.chunks_exact(stretch).enumerate() {
            let mut x = x_whole;
            for column in &mut x {
                *column = &column[index * stretch..][..stretch];
            }
            for (k, chains) in chains.iter_mut().enumerate() {
                self.add(chains, x, y, k * T::LANES, T::LANES);
            }
        }
        let mut totals = chains[0];
        for chains in &chains[1..] {
            for (total, chain) in totals.iter_mut().zip(chains) {
                total.loss += chain.loss;
                total.slope += chain.slope;
                for j in 0..D {
                    total.gradient[j] += chain.gradient[j];
                }
            }
        }
        for at in (whole * stretch..count).step_by(T::LANES) {
            self.add(&mut totals, x, y, at, (count - at).min(T::LANES));
        }
        let width = sums.len() / POINTS;
        for (p, total) in totals.iter().enumerate() {
            let sums = &mut sums[p * width..][..width];
            sums[0] = if self.with_value { total.loss.reduce_sum().widen() } else { 0.0 };
            sums[1] = total.slope.reduce_sum().widen();
            for j in 0..D {
                if let Some(sum) = sums.get_mut(2 + j) {
                    *sum = total.gradient[j].reduce_sum().widen();
                }
            }
        }
    }

    #[inline(always)]
    fn add(&self, chains: &mut [Chain<T::Vector<S>, D>; POINTS], x: [&[T]; D], y: &[T], at: usize, live: usize) {
        let simd = self.intercepts[0].token();
        let (mut values, targets) = (self.weights[0], load(simd, y, at));
        for j in 0..D {
            values[j] = load(simd, x[j], at);
        }
        for (p, chain) in chains.iter_mut().enumerate() {
            let mut prediction = self.intercepts[p];
            for (value, weight) in values.iter().zip(&self.weights[p]) {
                prediction = fma(*value, *weight, prediction);
            }
            let (mut loss, mut slope) = self.term.evaluate::<S, T>(prediction, targets, self.with_value);
            if live < T::LANES {
                (loss, slope) = (keep_first(loss, live), keep_first(slope, live));
            }
            if self.with_value {
                chain.loss += loss;
            }
            chain.slope += slope;
            for (sum, value) in chain.gradient.iter_mut().zip(&values) {
                *sum = fma(slope, *value, *sum);
            }
        }
    }
}
