//! A user's function as an objective.

use super::{Evaluations, Objective, Rows, Want};
use crate::error::Result;

/// Takes a point, writes the gradient there and returns the value.
pub type Function<'a> = &'a (dyn Fn(&[f64], &mut [f64]) -> f64 + Sync);

pub struct Closure<'a> {
    pub function: Function<'a>,
    pub dimension: usize,
}

impl Objective for Closure<'_> {
    fn dimension(&self) -> usize {
        self.dimension
    }

    fn evaluate(&mut self, points: &[f64], _: Rows, _: Want, out: &mut Evaluations) -> Result<()> {
        for (point, loss, gradient) in out.slots(points, self.dimension) {
            gradient.fill(0.0);
            *loss = (self.function)(point, gradient);
        }
        Ok(())
    }

    /// By central differences of the gradient.
    fn hessian(&mut self, point: &[f64]) -> Result<Vec<f64>> {
        let size = self.dimension;
        let mut hessian = vec![0.0; size * size];
        for i in 0..size {
            let step = f64::EPSILON.cbrt() * point[i].abs().max(1.0);
            for sign in [-1.0, 1.0] {
                let mut moved = point.to_vec();
                moved[i] += sign * step;
                for (j, slope) in self.loss_and_gradient(&moved)?.1.into_iter().enumerate() {
                    hessian[i * size + j] += sign * slope / (4.0 * step);
                    hessian[j * size + i] += sign * slope / (4.0 * step);
                }
            }
        }
        Ok(hessian)
    }
}
