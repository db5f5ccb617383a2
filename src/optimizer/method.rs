//! The trait for optimisers that choose what to evaluate, and the loop that drives one.

use super::Landscape;
use super::cohort::Progress;
use super::monitor::{Clock, Monitor};
use super::rule::Move;
use super::stop::{SearchFailure, StoppedBy};
use crate::error::{Error, Result};
use crate::math::vector::{distance, within};
use crate::objective::{Evaluations, Objective, Rows, Want};

/// One iteration of an optimiser. oca owns the loop, the counting, the stopping and the verdict.
pub trait Method {
    /// Moves `at` once, evaluating `f` as often as it needs to.
    fn step(&mut self, f: &mut dyn Objective, at: &mut Iterate) -> Result<Step>;
}

/// A point, with the smooth part's loss and gradient on all rows.
#[derive(Clone, Debug)]
pub struct Iterate {
    /// The parameters, after scaling and intercept first.
    pub point: Vec<f64>,
    /// The loss without its l1 penalty.
    pub loss: f64,
    /// The gradient of that loss.
    pub gradient: Vec<f64>,
}

impl Iterate {
    /// Evaluates `f` at `point`.
    pub fn new(f: &mut dyn Objective, point: Vec<f64>) -> Result<Self> {
        let (loss, gradient) = f.loss_and_gradient(&point)?;
        Ok(Self { point, loss, gradient })
    }

    pub(crate) fn is_finite(&self) -> bool {
        self.loss.is_finite() && within(&self.gradient, f64::MAX)
    }
}

/// What [`Method::step`] did.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    /// Moved the point with this step size. oca evaluates it there.
    Moved(f64),
    /// Moved the point with this step size, and brought its loss and gradient up to date.
    Evaluated(f64),
    /// Moved the point with this step size, on a mini-batch. It is neither evaluated nor tested.
    Partial(f64),
    /// Could not go on.
    Failed(SearchFailure),
}

/// Iterates from `start` until the monitor stops the run, and returns the last point.
pub fn run(
    method: &mut dyn Method,
    objective: &mut dyn Objective,
    landscape: &Landscape,
    start: Vec<f64>,
    monitor: &mut Monitor,
    progress: Progress,
) -> Result<Vec<f64>> {
    let (mut clock, dimension) = (Clock::start(), start.len());
    let mut f = Counted { inner: objective, rows: landscape.rows, evaluations: 0, rows_read: 0 };
    let mut at = Iterate::new(&mut f, start)?;
    let (mut before, mut tested) = (at.point.clone(), at.point.clone());
    let (mut is_current, mut stopped_by) = (true, monitor.exhausted());
    while stopped_by.is_none() {
        if !progress(monitor.spent.iterations) {
            return Ok(at.point);
        }
        if monitor.is_traced() {
            monitor.record(&at.point, is_current.then_some((at.loss, &at.gradient)), landscape);
        }
        if is_current {
            stopped_by = monitor.test(&at.point, at.loss, &at.gradient, landscape);
            if stopped_by.is_some() {
                break;
            }
        }
        before.copy_from_slice(&at.point);
        let step = method.step(&mut f, &mut at)?;
        if at.point.len() != dimension || at.gradient.len() != dimension {
            return Err(Error::new(format!("the method changed the length of its iterate from {dimension}")));
        }
        if let Step::Moved(_) = step {
            at = Iterate::new(&mut f, at.point)?;
        }
        is_current = !matches!(step, Step::Partial(_));
        f.charge(monitor, &mut clock);
        stopped_by = match step {
            // Finding nothing lower is a step of length zero, for a run that stops on a short one.
            Step::Failed(SearchFailure::Flat) if monitor.limits.step >= 0.0 => {
                monitor.after_update(&at.point, 0.0, Some(Move { length: 0.0, is_alive: false }), landscape)
            }
            Step::Failed(failure) => Some(StoppedBy::Search(failure)),
            Step::Moved(size) | Step::Evaluated(size) | Step::Partial(size) => {
                let moved =
                    is_current.then(|| Move { length: distance(&before, &at.point), is_alive: at.point != tested });
                if is_current {
                    tested.copy_from_slice(&at.point);
                }
                monitor.after_update(&at.point, size, moved, landscape)
            }
        };
    }
    f.charge(monitor, &mut clock);
    if let Some(stopped_by) = stopped_by {
        monitor.finish(stopped_by, &at.point);
    }
    Ok(at.point)
}

/// Counts what a method asks of its objective, and refuses points of the wrong length.
struct Counted<'a> {
    inner: &'a mut dyn Objective,
    rows: usize,
    evaluations: u64,
    rows_read: u64,
}

impl Counted<'_> {
    fn charge(&self, monitor: &mut Monitor, clock: &mut Clock) {
        monitor.spent.evaluations = self.evaluations;
        monitor.spent.epochs = self.rows_read as f64 / self.rows as f64;
        monitor.spent.seconds = clock.read(1);
    }

    fn count(&mut self, points: usize, rows: Rows) {
        self.evaluations += points as u64;
        self.rows_read += rows.count(self.rows) as u64;
    }

    fn require_length(&self, values: &[f64], points: usize) -> Result<()> {
        if values.len() != points * self.dimension() {
            return Err(Error::new(format!(
                "the method gave {} values for points of {}",
                values.len(),
                self.dimension()
            )));
        }
        Ok(())
    }
}

impl Objective for Counted<'_> {
    fn dimension(&self) -> usize {
        self.inner.dimension()
    }

    fn evaluate(&mut self, points: &[f64], rows: Rows, want: Want, out: &mut Evaluations) -> Result<()> {
        let count = (points.len() / self.dimension()).max(1);
        self.require_length(points, count)?;
        if rows.count(self.rows) == 0 {
            return Err(Error::new("the method asked for a batch of no rows"));
        }
        self.count(count, rows);
        self.inner.evaluate(points, rows, want, out)
    }

    fn hessian(&mut self, point: &[f64]) -> Result<Vec<f64>> {
        self.require_length(point, 1)?;
        self.count(1, Rows::All);
        self.inner.hessian(point)
    }

    fn curvature(&mut self, direction: &[f64]) -> Result<Option<f64>> {
        self.require_length(direction, 1)?;
        let curvature = self.inner.curvature(direction)?;
        if curvature.is_some() {
            self.count(1, Rows::All);
        }
        Ok(curvature)
    }
}
