//! The kernel for a few features: a vector holds consecutive rows of one column.

use fearless_simd::prelude::*;

use super::pass::{Pass, stride, width};
use crate::data::matrix::NARROW;
use crate::math::simd::{Real, fma, keep_first, load, splat};
use crate::objective::Want;
use crate::objective::loss::Term;

/// Sums the first `count` rows of the columns `x` and targets `y` at each of the pass's points.
#[inline(always)]
pub fn block<S: Simd, T: Real>(simd: S, pass: &Pass<T>, x: [&[T]; NARROW], y: &[T], count: usize, sums: &mut [f64]) {
    // Each width gets as many independent chains of sums as its registers allow.
    match pass.matrix.features() {
        0 => each_point::<S, T, 0, 1>(simd, pass, [], y, count, sums),
        1 => each_point::<S, T, 1, 4>(simd, pass, [x[0]], y, count, sums),
        2 => each_point::<S, T, 2, 2>(simd, pass, [x[0], x[1]], y, count, sums),
        3 => each_point::<S, T, 3, 2>(simd, pass, [x[0], x[1], x[2]], y, count, sums),
        _ => each_point::<S, T, NARROW, 1>(simd, pass, x, y, count, sums),
    }
}

#[inline(always)]
fn each_point<S: Simd, T: Real, const D: usize, const CHAINS: usize>(
    simd: S,
    pass: &Pass<T>,
    x: [&[T]; D],
    y: &[T],
    count: usize,
    sums: &mut [f64],
) {
    for (point, sums) in pass.points.chunks_exact(stride::<T>(D)).zip(sums.chunks_exact_mut(width(D))) {
        let mut weights = [splat::<S, T>(simd, 0.0); D];
        for j in 0..D {
            weights[j] = T::Vector::splat(simd, point[j]);
        }
        let intercept = T::Vector::splat(simd, point[point.len() - 1]);
        let kernel = |term, with_value| Kernel::<S, T, D> { weights, intercept, term, with_value };
        // Plain descent is nearly compute-bound, so it gets a copy with no loss and no branches.
        if pass.term == Term::Squared && pass.want == Want::Gradient {
            kernel(Term::Squared, false).sum::<CHAINS>(x, y, count, sums);
        } else {
            kernel(pass.term, pass.want != Want::Gradient).sum::<CHAINS>(x, y, count, sums);
        }
    }
}

struct Kernel<S: Simd, T: Real, const D: usize> {
    weights: [T::Vector<S>; D],
    intercept: T::Vector<S>,
    term: Term,
    with_value: bool,
}

#[derive(Clone, Copy)]
struct Chain<V, const D: usize> {
    loss: V,
    slope: V,
    gradient: [V; D],
}

impl<S: Simd, T: Real, const D: usize> Kernel<S, T, D> {
    #[inline(always)]
    fn sum<const CHAINS: usize>(&self, x: [&[T]; D], y: &[T], count: usize, sums: &mut [f64]) {
        let zero = splat::<S, T>(self.intercept.token(), 0.0);
        let mut chains = [Chain { loss: zero, slope: zero, gradient: [zero; D] }; CHAINS];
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
            for (k, chain) in chains.iter_mut().enumerate() {
                self.add(chain, x, y, k * T::LANES, T::LANES);
            }
        }
        let mut total = chains[0];
        for chain in &chains[1..] {
            total.loss += chain.loss;
            total.slope += chain.slope;
            for j in 0..D {
                total.gradient[j] += chain.gradient[j];
            }
        }
        for at in (whole * stretch..count).step_by(T::LANES) {
            self.add(&mut total, x, y, at, (count - at).min(T::LANES));
        }
        sums[0] = if self.with_value { total.loss.reduce_sum().widen() } else { 0.0 };
        sums[1] = total.slope.reduce_sum().widen();
        for j in 0..D {
            sums[2 + j] = total.gradient[j].reduce_sum().widen();
        }
    }

    #[inline(always)]
    fn add(&self, chain: &mut Chain<T::Vector<S>, D>, x: [&[T]; D], y: &[T], at: usize, live: usize) {
        let simd = self.intercept.token();
        let (mut values, mut prediction) = (self.weights, self.intercept);
        for j in 0..D {
            values[j] = load(simd, x[j], at);
            prediction = fma(values[j], self.weights[j], prediction);
        }
        let (mut loss, mut slope) = self.term.evaluate::<S, T>(prediction, load(simd, y, at), self.with_value);
        if live < T::LANES {
            (loss, slope) = (keep_first(loss, live), keep_first(slope, live));
        }
        if self.with_value {
            chain.loss += loss;
        }
        chain.slope += slope;
        for (sum, value) in chain.gradient.iter_mut().zip(values) {
            *sum = fma(slope, value, *sum);
        }
    }
}
