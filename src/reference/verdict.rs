//! Whether a run's last point is good, and so what its outcome is.

use std::fmt;

use super::local;
use super::problem::Problem;
use crate::error::Result;
use crate::math::simd::Dtype;
use crate::math::vector::{distance, norm, within};
use crate::optimizer::method::Iterate;
use crate::optimizer::schedule::Decay;
use crate::optimizer::stop::{SearchFailure, Stop, StoppedBy};
use crate::optimizer::trace::Measure;

/// How a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    /// The point is good, and the run met a tolerance or set none of its own.
    Converged,
    /// Iterations, epochs, seconds or a cosine schedule ran out.
    Budget,
    /// The iterate no longer moves.
    Stalled,
    /// A tolerance was met at a point that is not good.
    Premature,
    /// The iterate overflowed, or an unstable step made it worse than the start.
    Diverged,
}

impl Outcome {
    pub(crate) const ALL: [Self; 5] = [Self::Converged, Self::Budget, Self::Stalled, Self::Premature, Self::Diverged];

    /// As the summary and the results spell it.
    pub fn name(self) -> &'static str {
        ["converged", "budget", "stalled", "premature", "diverged"][self as usize]
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|outcome| outcome.name() == name)
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

/// What the verdict and its note need to know of a finished run.
pub struct Ending<'a> {
    pub point: &'a [f64],
    pub start: &'a [f64],
    pub stopped_by: StoppedBy,
    pub iterations: u64,
    /// As the user set it.
    pub stop: Stop,
    pub dtype: Dtype,
    pub fixed_step: Option<f64>,
    /// The product of step and L beyond which the method diverges.
    pub stable_limit: Option<f64>,
    pub decay: Option<Decay>,
    pub last_step: Option<f64>,
    pub batch: Option<u32>,
}

pub struct Verdict {
    pub outcome: Outcome,
    pub measure: Measure,
    /// The least loss: the problem's, or that of the local minimum that the run was heading for.
    pub best_loss: Option<f64>,
    pub distance: Option<f64>,
    pub is_good: bool,
    /// The gap, or for a function the distance, up to which a point is good.
    pub allowance: Option<f64>,
    /// Found at the last point of a run on a function.
    pub negative_curvature: Option<f64>,
}

impl Ending<'_> {
    /// The fixed step and its stable limit, if the one exceeds the other.
    pub fn unstable_step(&self, problem: &Problem) -> Option<(f64, f64)> {
        Some((self.fixed_step?, self.stable_limit? / problem.reference.lipschitz)).filter(|(step, limit)| step > limit)
    }
}

impl Problem<'_> {
    /// The gap up to which a fit is good.
    pub fn good_gap(&self) -> Option<f64> {
        let (best, baseline) = (self.reference.best.solution()?.optimum.loss, self.reference.baseline_loss);
        let fit = self.statement.fit()?;
        let target_size = if fit.loss == crate::objective::loss::Loss::Logistic {
            1.0
        } else {
            fit.design.data.statistics.target.root_mean_square()
        };
        Some((0.01 * best.min((baseline - best).abs())).max(1e-8 * baseline).max(1e-29 * target_size * target_size))
    }

    /// Judges a run's last point on the host, in f64, on all rows.
    pub fn judge(&self, ending: &Ending) -> Result<Verdict> {
        let (mut f, point) = (self.statement.objective()?, ending.point);
        let measure = self.measure(&mut *f, point)?[0];
        let mut verdict = Verdict {
            outcome: Outcome::Diverged,
            measure,
            best_loss: None,
            distance: None,
            is_good: false,
            allowance: None,
            negative_curvature: None,
        };
        let has_overflowed =
            matches!(ending.stopped_by, StoppedBy::Overflow | StoppedBy::Search(SearchFailure::Unbounded))
                || !within(point, ending.dtype.divergence_limit())
                || !within(&[measure.gradient_norm, measure.loss], f64::MAX);

        if self.statement.fit().is_some() {
            let solution = self.reference.best.solution();
            verdict.best_loss = solution.map(|solution| solution.optimum.loss);
            verdict.distance =
                solution.filter(|solution| solution.is_unique).map(|solution| distance(point, &solution.optimum.point));
            verdict.allowance = self.good_gap();
            verdict.is_good = measure.gap.zip(verdict.allowance).is_some_and(|(gap, allowance)| gap <= allowance);
        } else if has_overflowed {
            verdict.measure.gap = None;
        } else {
            verdict.negative_curvature = local::negative_curvature(&mut *f, &self.statement.prox, point)?;
            // On a flat floor nothing rises nearby, but the start's own minimum tells how low the floor is.
            let floor = self.reference.best.solution().map(|solution| solution.optimum.loss);
            let is_on_floor = measure.gradient_norm == 0.0 && floor == Some(measure.loss);
            let minimum = match local::minimum(&mut *f, &self.statement.prox, point)? {
                None if is_on_floor => Some(Iterate::new(&mut *f, point.to_vec())?),
                found => found,
            };
            verdict.best_loss = minimum.as_ref().map(|minimum| minimum.loss);
            verdict.measure.gap = verdict.best_loss.map(|best| (measure.loss - best).max(0.0));
            if let Some(minimum) = minimum {
                let (size, away) = (norm(&minimum.point), distance(point, &minimum.point));
                let allowance =
                    (0.05 * distance(ending.start, &minimum.point).min(size.max(1.0))).max(1e3 * f64::EPSILON * size);
                (verdict.distance, verdict.allowance) = (Some(away), Some(allowance));
                // A cusp curves downwards on both sides, and is a minimum all the same.
                verdict.is_good =
                    away <= allowance && (verdict.negative_curvature.is_none() || away <= 1e-3 * allowance);
            }
        }
        verdict.is_good &= !has_overflowed;

        let is_thrown_out = !verdict.is_good
            && ending.unstable_step(self).is_some()
            && measure.loss > self.measure(&mut *f, ending.start)?[0].loss;
        verdict.outcome = match ending.stopped_by {
            _ if has_overflowed || is_thrown_out => Outcome::Diverged,
            stopped_by if verdict.is_good && (stopped_by.is_tolerance() || !ending.stop.has_tolerance()) => {
                Outcome::Converged
            }
            stopped_by if stopped_by.is_tolerance() => Outcome::Premature,
            StoppedBy::Stall | StoppedBy::Search(_) => Outcome::Stalled,
            _ => Outcome::Budget,
        };
        Ok(verdict)
    }
}
