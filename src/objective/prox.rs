//! The objective's nonsmooth part, an l1 penalty and bounds, and its proximal step.

use crate::math::vector::norm;

/// Σ l1ⱼ·|wⱼ|, subject to lowerⱼ ≤ wⱼ ≤ upperⱼ.
#[derive(Clone, Debug, PartialEq)]
pub struct Prox {
    pub(crate) l1: Vec<f64>,
    pub(crate) lower: Vec<f64>,
    pub(crate) upper: Vec<f64>,
    active: bool,
}

impl Prox {
    pub(crate) fn new(l1: Vec<f64>, lower: Vec<f64>, upper: Vec<f64>) -> Self {
        let active = l1.iter().any(|l1| *l1 > 0.0) || lower.iter().chain(&upper).any(|bound| bound.is_finite());
        Self { l1, lower, upper, active }
    }

    /// Whether there is any penalty or bound.
    pub fn is_active(&self) -> bool {
        self.active
    }

    pub(crate) fn has_l1(&self) -> bool {
        self.l1.iter().any(|l1| *l1 > 0.0)
    }

    /// The proximal step of one coordinate: shrinks towards zero, then projects onto the bounds.
    #[inline]
    pub fn coordinate(&self, j: usize, value: f64, step_size: f64) -> f64 {
        if !self.active {
            return value;
        }
        let threshold = step_size * self.l1[j];
        let shrunk = if value.abs() <= threshold { 0.0 } else { value - threshold.copysign(value) };
        shrunk.clamp(self.lower[j], self.upper[j])
    }

    /// The proximal step from `point + step_size · direction`.
    pub fn step(&self, point: &[f64], direction: &[f64], step_size: f64) -> Vec<f64> {
        let moved = point.iter().zip(direction).map(|(w, d)| w + step_size * d);
        moved.enumerate().map(|(j, value)| self.coordinate(j, value, step_size)).collect()
    }

    /// The nearest point within the bounds.
    pub fn project(&self, point: &[f64]) -> Vec<f64> {
        point.iter().enumerate().map(|(j, value)| self.coordinate(j, *value, 0.0)).collect()
    }

    pub(crate) fn on_bound(&self, j: usize, value: f64) -> bool {
        value <= self.lower[j] || value >= self.upper[j]
    }

    /// Whether a bound stops coordinate j from moving along `direction`.
    pub(crate) fn blocks(&self, j: usize, value: f64, direction: f64) -> bool {
        (value <= self.lower[j] && direction < 0.0) || (value >= self.upper[j] && direction > 0.0)
    }

    /// The l1 penalty at `point`.
    pub fn penalty(&self, point: &[f64]) -> f64 {
        if !self.active {
            return 0.0;
        }
        self.l1.iter().zip(point).map(|(l1, w)| l1 * w.abs()).sum()
    }

    /// The penalty at `to` less that at `from`, without subtracting two sums.
    pub(crate) fn penalty_change(&self, from: &[f64], to: &[f64]) -> f64 {
        if !self.active {
            return 0.0;
        }
        self.l1.iter().zip(from.iter().zip(to)).map(|(l1, (from, to))| l1 * (to.abs() - from.abs())).sum()
    }

    /// L·‖w − prox(w − g/L)‖, which is ‖g‖ where there is no penalty or bound.
    pub(crate) fn stationarity(&self, point: &[f64], gradient: &[f64], lipschitz: f64) -> f64 {
        if !self.active {
            return norm(gradient);
        }
        // In the gradient's units, so that a gradient too small to move w is not lost to rounding.
        let squares = point.iter().zip(gradient).enumerate().map(|(j, (w, g))| {
            let shrunk = (lipschitz * w).max(g - self.l1[j]).min(g + self.l1[j]);
            shrunk.max(lipschitz * (w - self.upper[j])).min(lipschitz * (w - self.lower[j])).powi(2)
        });
        if gradient.iter().any(|g| g.is_nan()) { f64::NAN } else { squares.sum::<f64>().sqrt() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::vector::{distance, scaled};

    #[test]
    fn stationarity_is_the_length_of_a_proximal_gradient_step() {
        let prox = Prox::new(vec![0.5, 0.5, 0.0, 2.0], vec![-9.0, -1.0, 0.0, -9.0], vec![9.0, 1.0, f64::INFINITY, 9.0]);
        let (point, gradient) = ([2.0, 0.9, 0.0, 0.1], [1.0, -7.0, 3.0, 0.5]);
        let stepped = prox.step(&point, &scaled(-1.0, &gradient), 0.25);
        assert_eq!(stepped, [1.625, 1.0, 0.0, 0.0]);
        assert!((prox.stationarity(&point, &gradient, 4.0) - 4.0 * distance(&point, &stepped)).abs() < 1e-14);
    }
}
