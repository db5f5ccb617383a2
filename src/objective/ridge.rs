//! An l2 penalty added to any objective.

use super::{Evaluations, Objective, Rows, Want};
use crate::error::Result;

/// `inner` plus Σ l2[j]·w[j]²/2.
pub struct Ridge<'a> {
    inner: Box<dyn Objective + 'a>,
    l2: Vec<f64>,
}

impl<'a> Ridge<'a> {
    pub fn add(inner: Box<dyn Objective + 'a>, l2: Vec<f64>) -> Box<dyn Objective + 'a> {
        if l2.iter().all(|l2| *l2 == 0.0) { inner } else { Box::new(Self { inner, l2 }) }
    }

    fn weighted_squares(&self, point: &[f64]) -> f64 {
        self.l2.iter().zip(point).map(|(l2, w)| l2 * w * w).sum()
    }
}

impl Objective for Ridge<'_> {
    fn dimension(&self) -> usize {
        self.l2.len()
    }

    fn evaluate(&mut self, points: &[f64], rows: Rows, want: Want, out: &mut Evaluations) -> Result<()> {
        self.inner.evaluate(points, rows, want, out)?;
        for (point, loss, gradient) in out.slots(points, self.l2.len()) {
            if want != Want::Gradient {
                *loss += 0.5 * self.weighted_squares(point);
            }
            gradient.iter_mut().zip(self.l2.iter().zip(point)).for_each(|(g, (l2, w))| *g += l2 * w);
        }
        Ok(())
    }

    fn hessian(&mut self, point: &[f64]) -> Result<Vec<f64>> {
        let mut hessian = self.inner.hessian(point)?;
        hessian.iter_mut().step_by(point.len() + 1).zip(&self.l2).for_each(|(entry, l2)| *entry += l2);
        Ok(hessian)
    }

    fn curvature(&mut self, direction: &[f64]) -> Result<Option<f64>> {
        Ok(self.inner.curvature(direction)?.map(|curvature| curvature + self.weighted_squares(direction)))
    }
}
