//! What an optimiser sees: a smooth function that it can evaluate, and a proximal step for the rest.

pub mod closure;
pub mod formula;
pub mod loss;
pub mod prox;
pub mod quadratic;
pub mod ridge;

use crate::error::Result;
use crate::math::batches::Batches;

/// A smooth function: data on the CPU or the GPU, a precomputed quadratic, a formula or a closure.
pub trait Objective {
    /// How many parameters a point has.
    fn dimension(&self) -> usize;

    /// Evaluates any number of points, laid end to end, in one pass over `rows`.
    fn evaluate(&mut self, points: &[f64], rows: Rows, want: Want, out: &mut Evaluations) -> Result<()>;

    /// The Hessian at `point`, row by row.
    fn hessian(&mut self, point: &[f64]) -> Result<Vec<f64>>;

    /// dᵀHd along the direction d if the function is quadratic, so that H is the same everywhere.
    fn curvature(&mut self, _direction: &[f64]) -> Result<Option<f64>> {
        Ok(None)
    }

    /// The loss and gradient at one point, on all rows.
    fn loss_and_gradient(&mut self, point: &[f64]) -> Result<(f64, Vec<f64>)> {
        let mut out = Evaluations::default();
        self.evaluate(point, Rows::All, Want::Both, &mut out)?;
        Ok((out.losses[0], out.gradients))
    }
}

/// The rows to average over. A function without data ignores this.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rows {
    /// Every row.
    All,
    /// The batch with this number in a sequence.
    Batch(Batches, u64),
}

impl Rows {
    /// How many rows a pass reads from a dataset of `all`.
    pub fn count(self, all: usize) -> usize {
        match self {
            Self::All => all,
            Self::Batch(batches, _) => batches.size as usize,
        }
    }
}

/// What to compute. The rest of an [`Evaluations`] has the right length and no meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Want {
    /// Losses only.
    Loss,
    /// Gradients only.
    Gradient,
    /// Losses and gradients.
    Both,
}

/// The results for several points. Reusing one spares allocations.
#[derive(Clone, Debug, Default)]
pub struct Evaluations {
    /// One for each point.
    pub losses: Vec<f64>,
    /// One for each point, end to end.
    pub gradients: Vec<f64>,
}

impl Evaluations {
    /// Makes room for `points`, and pairs each with the places for its loss and gradient.
    pub fn slots<'a>(
        &'a mut self,
        points: &'a [f64],
        dimension: usize,
    ) -> impl Iterator<Item = (&'a [f64], &'a mut f64, &'a mut [f64])> {
        self.losses.resize(points.len() / dimension, 0.0);
        self.gradients.resize(points.len(), 0.0);
        let outputs = self.losses.iter_mut().zip(self.gradients.chunks_mut(dimension));
        points.chunks(dimension).zip(outputs).map(|(point, (loss, gradient))| (point, loss, gradient))
    }
}
