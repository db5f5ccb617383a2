//! A squared loss reduced to its expansion about one point, which no longer reads the rows.

use super::{Evaluations, Objective, Rows, Want};
use crate::error::Result;
use crate::math::triangle::Triangle;
use crate::math::vector::{difference, dot};

/// f(w) = loss + gradient·(w − center) + ‖R(w − center)‖²/2.
///
/// With the optimum for center, nothing large is ever subtracted.
#[derive(Clone)]
pub struct Quadratic {
    pub factor: Triangle,
    pub center: Vec<f64>,
    pub loss: f64,
    pub gradient: Vec<f64>,
}

impl Quadratic {
    /// f(point) − f(center), and the gradient at `point`.
    pub fn rise(&self, point: &[f64], gradient: &mut [f64]) -> f64 {
        let offset = difference(point, &self.center);
        gradient.copy_from_slice(&self.gradient);
        dot(&self.gradient, &offset) + 0.5 * self.factor.add_gram_product(&offset, gradient)
    }

    pub fn centered_at(&self, center: &[f64]) -> Self {
        let mut gradient = vec![0.0; center.len()];
        let loss = self.loss + self.rise(center, &mut gradient);
        Self { factor: self.factor.clone(), center: center.to_vec(), loss, gradient }
    }
}

impl Objective for &Quadratic {
    fn dimension(&self) -> usize {
        self.center.len()
    }

    fn evaluate(&mut self, points: &[f64], _: Rows, _: Want, out: &mut Evaluations) -> Result<()> {
        for (point, loss, gradient) in out.slots(points, self.center.len()) {
            *loss = self.loss + self.rise(point, gradient);
        }
        Ok(())
    }

    fn hessian(&mut self, _: &[f64]) -> Result<Vec<f64>> {
        let gram = self.factor.view().transpose() * self.factor.view();
        Ok(gram.col_iter().flat_map(|column| column.iter().copied()).collect())
    }

    fn curvature(&mut self, direction: &[f64]) -> Result<Option<f64>> {
        Ok(Some(self.factor.add_gram_product(direction, &mut vec![0.0; direction.len()])))
    }
}
