//! Follows one run: counts its cost, tests it and keeps its trace. `shaders/advance.wgsl` has the tests' twin.

use std::time::Instant;

use super::Landscape;
use super::rule::Move;
use super::stop::{Limits, StoppedBy};
use super::trace::{Measure, SMALL_MODEL, Sample, Spent, Trace};
use crate::math::vector::{norm, within};

pub struct Monitor {
    pub limits: Limits,
    pub spent: Spent,
    /// Of the last update.
    pub step_size: Option<f64>,
    pub trace: Trace,
    /// Gaps to watch for, largest first.
    pub milestones: Vec<f64>,
    /// The cost at which each of the first few milestones was crossed.
    pub crossings: Vec<Spent>,
    pub stopped_by: Option<StoppedBy>,
}

impl Monitor {
    pub fn new(limits: Limits, trace: Trace, milestones: Vec<f64>) -> Self {
        Self {
            limits,
            spent: Spent::default(),
            step_size: None,
            trace,
            milestones,
            crossings: Vec::new(),
            stopped_by: None,
        }
    }

    pub fn watches_gap(&self) -> bool {
        self.limits.gap >= 0.0 || self.crossings.len() < self.milestones.len()
    }

    /// Whether [`Self::test`] has anything to look for.
    pub fn has_test(&self) -> bool {
        self.limits.gradient >= 0.0 || self.watches_gap()
    }

    pub fn is_traced(&self) -> bool {
        self.trace.thinning.keeps(self.spent.iterations, self.spent.iterations)
    }

    /// Keeps the current iterate, with its smooth loss and gradient on all rows if they are known.
    pub fn record(
        &mut self,
        point: &[f64],
        known: Option<(f64, &[f64])>,
        Landscape { prox, lipschitz, optimum, .. }: &Landscape,
    ) {
        let measure = |(loss, gradient)| Measure {
            loss: loss + prox.penalty(point),
            gradient_norm: prox.stationarity(point, gradient, *lipschitz),
            gap: optimum.as_ref().map(|optimum| optimum.gap(point, loss, gradient, prox)),
        };
        let measured = known.filter(|_| self.trace.measures_now).map(measure);
        let point = if measured.is_none() || point.len() <= SMALL_MODEL { point.to_vec() } else { Vec::new() };
        self.trace.push(Sample { spent: self.spent, step_size: self.step_size, point, measured });
    }

    pub fn cross_milestones(&mut self, gap: f64) {
        let crossed = self.milestones.iter().take_while(|milestone| gap <= **milestone).count();
        self.crossings.resize(crossed.max(self.crossings.len()), self.spent);
    }

    /// The tests before an update, on the smooth loss and gradient of all rows.
    pub fn test(&mut self, point: &[f64], loss: f64, gradient: &[f64], landscape: &Landscape) -> Option<StoppedBy> {
        if !within(gradient, landscape.dtype.divergence_limit()) {
            return Some(StoppedBy::Overflow);
        }
        let optimum = landscape.optimum.as_ref().filter(|_| self.watches_gap());
        let gap = optimum.map_or(f64::INFINITY, |optimum| optimum.gap(point, loss, gradient, &landscape.prox));
        self.cross_milestones(gap);
        let Limits { gradient: tolerance, rounding, .. } = self.limits;
        if tolerance >= 0.0
            && landscape.prox.stationarity(point, gradient, landscape.lipschitz)
                <= tolerance.max(rounding * norm(point))
        {
            return Some(StoppedBy::Gradient);
        }
        (self.limits.gap >= 0.0 && gap <= self.limits.gap).then_some(StoppedBy::Gap)
    }

    /// Counts an update and tests it. A mini-batch run's `moved` is tested only now and then.
    pub fn after_update(
        &mut self,
        point: &[f64],
        step_size: f64,
        moved: Option<Move>,
        landscape: &Landscape,
    ) -> Option<StoppedBy> {
        self.spent.iterations += 1;
        self.step_size = Some(step_size);
        match moved {
            _ if !within(point, landscape.dtype.divergence_limit()) => Some(StoppedBy::Overflow),
            Some(moved) if moved.length <= self.limits.step => Some(StoppedBy::Step),
            Some(moved) if !moved.is_alive => Some(StoppedBy::Stall),
            _ => self.exhausted(),
        }
    }

    /// The budget that has run out, if one has.
    pub fn exhausted(&self) -> Option<StoppedBy> {
        if self.spent.iterations >= self.limits.iterations {
            Some(self.limits.spent_by)
        } else if self.spent.epochs >= self.limits.epochs {
            Some(StoppedBy::Epochs)
        } else {
            (self.spent.seconds >= self.limits.seconds).then_some(StoppedBy::Seconds)
        }
    }

    pub fn finish(&mut self, stopped_by: StoppedBy, point: &[f64]) {
        self.stopped_by = Some(stopped_by);
        self.trace.push(Sample { spent: self.spent, step_size: self.step_size, point: point.to_vec(), measured: None });
    }
}

/// Solve time, split evenly among the runs that share it.
pub struct Clock {
    last: Instant,
    share: f64,
}

impl Clock {
    pub fn start() -> Self {
        Self { last: Instant::now(), share: 0.0 }
    }

    /// Each run's seconds so far, given how many have been running since the last reading.
    pub fn read(&mut self, runs: usize) -> f64 {
        let before = std::mem::replace(&mut self.last, Instant::now());
        self.share += (self.last - before).as_secs_f64() / runs as f64;
        self.share
    }

    /// Leaves out the time since the last reading.
    pub fn skip(&mut self) {
        self.last = Instant::now();
    }
}
