//! The optimisers: rules that advance in cohorts, methods that drive an objective, and the monitor of both.

pub mod cohort;
pub mod method;
pub mod methods;
pub mod monitor;
pub mod rule;
pub mod schedule;
pub mod search;
pub mod stop;
pub mod trace;

use crate::math::simd::Dtype;
use crate::math::vector::norm;
use crate::objective::prox::Prox;

/// What an optimiser may know of its problem, beside the objective.
#[derive(Clone, Debug)]
pub struct Landscape {
    /// L, the largest curvature. Never zero.
    pub lipschitz: f64,
    pub prox: Prox,
    /// 1 for a function without data.
    pub rows: usize,
    pub dtype: Dtype,
    /// Whether there may be several minima, so that a long step can leave the basin.
    pub is_local: bool,
    /// For tests on the gap only. It never steers a run.
    pub optimum: Option<Optimum>,
}

#[derive(Clone, Debug)]
pub struct Optimum {
    pub point: Vec<f64>,
    /// The whole objective.
    pub loss: f64,
    /// The smooth part's gradient, kept where that part is quadratic.
    pub gradient: Option<Vec<f64>>,
}

impl Optimum {
    /// How far the objective is above its least, given the smooth part's loss and gradient at `point`.
    pub fn gap(&self, point: &[f64], loss: f64, gradient: &[f64], prox: &Prox) -> f64 {
        match &self.gradient {
            // Exact for a quadratic, where it spares the subtraction of two close losses.
            Some(at_optimum) => {
                trapezoid((&self.point, at_optimum), (point, gradient)) + prox.penalty_change(&self.point, point)
            }
            None => loss + prox.penalty(point) - self.loss,
        }
    }
}

/// The change of a function between two points, from the mean of its gradients there.
pub fn trapezoid((from, from_gradient): (&[f64], &[f64]), (to, to_gradient): (&[f64], &[f64])) -> f64 {
    (0..from.len()).map(|j| 0.5 * (from_gradient[j] + to_gradient[j]) * (to[j] - from[j])).sum()
}

impl Landscape {
    /// The largest step along `direction` that a search may try first.
    pub fn reach(&self, point: &[f64], direction: &[f64]) -> f64 {
        if self.is_local { 0.1 * norm(point).max(1.0) / norm(direction) } else { f64::INFINITY }
    }

    /// The change in a loss that rounding alone could explain.
    pub fn noise(&self, loss: f64) -> f64 {
        64.0 * self.dtype.epsilon() * loss.abs()
    }
}
