//! Stochastic variance-reduced gradient.

use crate::error::Result;
use crate::math::batches::Batches;
use crate::objective::{Evaluations, Objective, Rows, Want};
use crate::optimizer::Landscape;
use crate::optimizer::method::{Iterate, Method, Step};

/// w ← prox(w − η(g_B(w) − g_B(a) + g(a))) on a batch B, with the anchor a moved to w every `inner`
/// updates (Johnson and Zhang, 2013).
pub struct Svrg<'a> {
    landscape: &'a Landscape,
    step_size: f64,
    batches: Batches,
    inner: u64,
    updates: u64,
    /// The iterate, then the anchor.
    points: Vec<f64>,
    sampled: Evaluations,
}

impl<'a> Svrg<'a> {
    pub fn new(landscape: &'a Landscape, step_size: f64, batches: Batches, inner: u64) -> Self {
        Self { landscape, step_size, batches, inner, updates: 0, points: Vec::new(), sampled: Evaluations::default() }
    }
}

impl Method for Svrg<'_> {
    fn step(&mut self, f: &mut dyn Objective, at: &mut Iterate) -> Result<Step> {
        let dimension = at.point.len();
        if self.updates.is_multiple_of(self.inner) {
            self.points = at.point.repeat(2);
        }
        self.points[..dimension].copy_from_slice(&at.point);
        f.evaluate(&self.points, Rows::Batch(self.batches, self.updates), Want::Gradient, &mut self.sampled)?;
        let (here, at_anchor) = self.sampled.gradients.split_at(dimension);
        // Between anchors, `at.gradient` stays the anchor's.
        for (j, w) in at.point.iter_mut().enumerate() {
            let moved = *w - self.step_size * (here[j] - at_anchor[j] + at.gradient[j]);
            *w = self.landscape.dtype.round(self.landscape.prox.coordinate(j, moved, self.step_size));
        }
        self.updates += 1;
        Ok(if self.updates.is_multiple_of(self.inner) {
            Step::Moved(self.step_size)
        } else {
            Step::Partial(self.step_size)
        })
    }
}
