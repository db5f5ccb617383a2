//! Why a run went wrong, in numbers, and what to try.

use super::Best;
use super::fit::Fit;
use super::problem::Problem;
use super::verdict::{Ending, Outcome, Verdict};
use crate::data::scaling::Scale;
use crate::error::Result;
use crate::math::digits::{counted, significant};
use crate::math::simd::Dtype;
use crate::optimizer::stop::{SearchFailure, StoppedBy};

const STANDARDISE: &str = "`scale = \"standard\"`";

fn rough(value: f64) -> String {
    significant(value, 2)
}

struct Diagnosis<'a> {
    problem: &'a Problem<'a>,
    ending: &'a Ending<'a>,
    verdict: &'a Verdict,
    fit: Option<&'a Fit>,
}

/// The note of a run that did not converge.
pub fn note(problem: &Problem, ending: &Ending, verdict: &Verdict) -> Result<Option<String>> {
    let run = Diagnosis { problem, ending, verdict, fit: problem.statement.fit() };
    Ok(Some(match (verdict.outcome, run.lost_in_f32()) {
        (Outcome::Converged, _) => return Ok(None),
        (_, Some(note)) if !verdict.is_good => note,
        (Outcome::Diverged, _) => run.divergence()?,
        _ if verdict.allowance.is_none() => run.no_optimum(),
        _ if verdict.is_good => run.unmet_tolerance(),
        (Outcome::Premature, _) => run.early_stop(),
        (Outcome::Stalled, _) => run.stall()?,
        (Outcome::Budget, _) => format!("{} ran out {}; {}", run.budget(), run.shortfall(), run.slowness()?),
    }))
}

/// "step 0.001 exceeds the stable limit 2/L = 0.0006", with the digits that it takes to tell them apart.
pub fn instability(step: f64, limit: f64, lipschitz: f64) -> String {
    let digits = (3..17).find(|digits| significant(step, *digits) != significant(limit, *digits)).unwrap_or(17);
    let [step_text, limit_text] = [step, limit].map(|value| significant(value, digits));
    format!("step {step_text} exceeds the stable limit {}/L = {limit_text}", significant(limit * lipschitz, 3))
}

impl Diagnosis<'_> {
    fn or_standardise(&self, remedy: &str) -> String {
        let is_unscaled = self.fit.is_some_and(|fit| fit.design.scale == Scale::None);
        if is_unscaled { format!("try {remedy} or {STANDARDISE}") } else { format!("try {remedy}") }
    }

    /// "with the gap at 0.49, where good is 0.12 or less"
    fn shortfall(&self) -> String {
        let allowance = rough(self.verdict.allowance.unwrap_or(0.0));
        match self.fit {
            Some(_) => format!(
                "at a gap of {}, where good is at most {allowance}",
                rough(self.verdict.measure.gap.unwrap_or(0.0))
            ),
            None => format!(
                "at a distance of {} from the minimum, where good is at most {allowance}",
                rough(self.verdict.distance.unwrap_or(0.0))
            ),
        }
    }

    fn budget(&self) -> String {
        match self.ending.stopped_by {
            StoppedBy::Seconds => "`stop.seconds`".into(),
            StoppedBy::Epochs => "`stop.epochs`".into(),
            StoppedBy::Schedule => format!("the cosine schedule of {}", counted(self.ending.iterations, "step")),
            _ => format!("the budget of {}", counted(self.ending.iterations, "iteration")),
        }
    }

    fn lost_in_f32(&self) -> Option<String> {
        let design = &self.fit.filter(|_| self.ending.dtype == Dtype::F32)?.design;
        let (dataset, columns) = (&design.data.dataset, design.columns());
        let features =
            dataset.features.iter().zip(&columns).map(|(name, column)| (name, column, format!("try {STANDARDISE} or")));
        let mut all =
            features.chain([(&dataset.target, &design.data.statistics.target, "shift or rescale it, or try".into())]);
        all.find_map(|(name, column, remedy)| {
            let (size, spread) = (column.root_mean_square(), column.deviation());
            let rounding = size * Dtype::F32.epsilon();
            let cause = if size > Dtype::F32.divergence_limit() || (size > 0.0 && size < 1e-30) {
                format!("its values, near {}, are out of range", rough(size))
            } else if !column.is_constant() && rounding > 1e-4 * spread {
                format!("near {} it rounds by {}, against a spread of {}", rough(size), rough(rounding), rough(spread))
            } else {
                return None;
            };
            Some(format!("f32 cannot represent column `{name}`: {cause}; {remedy} `dtype = \"f64\"`"))
        })
    }

    fn divergence(&self) -> Result<String> {
        let Self { problem, ending, .. } = self;
        let (limit, lipschitz) = (rough(ending.dtype.divergence_limit()), problem.reference.lipschitz);
        let unstable = ending.unstable_step(problem).map(|(step, limit)| instability(step, limit, lipschitz));
        if ending.iterations == 0 && ending.stopped_by == StoppedBy::Overflow {
            let remedy = self.or_standardise("a `start` nearer the optimum");
            return Ok(format!("the start or its gradient is already past the limit of {limit}; {remedy}"));
        }
        let Some(fit) = self.fit else {
            let (loss, is_near) = (self.verdict.measure.loss, crate::math::vector::within(ending.point, 1e10));
            let is_undefined =
                is_near && (loss.is_nan() || (loss.is_finite() && !self.verdict.measure.gradient_norm.is_finite()));
            return Ok(match unstable {
                _ if is_undefined => format!(
                    "a step reached {}, where the function or its gradient is undefined; try `bounds` that keep clear of it, or a line search",
                    problem.statement.describe(ending.point, 3)
                ),
                Some(unstable) => {
                    format!("{unstable} at the start; try a shorter step, `step_size = \"armijo\"` or `bounds`")
                }
                None if ending.fixed_step.is_some() && problem.reference.best.solution().is_some() => {
                    format!(
                        "step {} overshot where the curvature grows; try a shorter one, or `step_size = \"armijo\"`",
                        rough(ending.fixed_step.unwrap_or(0.0))
                    )
                }
                None => {
                    format!("the function keeps falling, past −{limit} or as far out; try `bounds` or another `start`")
                }
            });
        };
        Ok(match (unstable, ending.fixed_step, ending.batch) {
            (unstable, Some(step), Some(size)) => {
                let cause = unstable.unwrap_or_else(|| {
                    format!("step {} is too long for batches of {}", rough(step), counted(size.into(), "row"))
                });
                let safe =
                    format!("`step_size = {}`, a larger `batch`", rough(fit.batch_step(problem.lipschitz(), size)?));
                format!("{cause}; {}", self.or_standardise(&safe))
            }
            (Some(unstable), ..) => format!("{unstable}; {}", self.or_standardise("`step_size = \"lipschitz\"`")),
            (None, Some(step), None) => {
                format!("step {} took the iterate past {limit}; {}", rough(step), self.or_standardise("a shorter one"))
            }
            (None, None, _) => {
                format!("the iterate grew past {limit}; {}", self.or_standardise("`step_size = \"armijo\"`"))
            }
        })
    }

    fn no_optimum(&self) -> String {
        match (self.fit, &self.problem.reference.best) {
            (Some(_), Best::Unattained) => format!(
                "the classes are separable, so no finite weights are best and the loss, now {}, falls as they grow; try `l2 = 1e-4`",
                rough(self.verdict.measure.loss)
            ),
            (Some(_), _) => {
                "the reference optimum could not be found, so no point can be called good; try `l2 = 1e-4`".into()
            }
            (None, _) => format!(
                "no minimum lies downhill of {}: the function levels out or falls without bound; try `bounds` or another `start`",
                self.problem.statement.describe(self.ending.point, 3)
            ),
        }
    }

    fn unmet_tolerance(&self) -> String {
        let stop = self.ending.stop;
        let tolerances = [("gradient", stop.gradient), ("gap", stop.gap), ("step", stop.step)];
        let (key, tolerance) = tolerances.into_iter().find_map(|(key, value)| Some((key, value?))).unwrap_or_default();
        let (cause, remedy) = match (self.verdict.outcome, self.ending.decay) {
            (Outcome::Budget, _) if self.ending.batch.is_some() => {
                (format!("{} ran out", self.budget()), "raise the budget or the `batch`, or loosen it")
            }
            (Outcome::Budget, _) => (format!("{} ran out", self.budget()), "raise the budget, or loosen it"),
            (_, Some(_)) => ("the decay stopped it".into(), "slow the decay, or loosen it"),
            _ => ("rounding stopped it".into(), "loosen it"),
        };
        format!("the point is good, but {cause} before it met `stop.{key} = {}`; {remedy}", significant(tolerance, 6))
    }

    fn early_stop(&self) -> String {
        let Self { problem, ending, verdict, .. } = self;
        if let Some(curvature) = verdict.negative_curvature {
            let place = problem.statement.describe(ending.point, 3);
            return format!(
                "{place} is no minimum: the curvature there is {}; try another `step_size` or `start`",
                rough(curvature)
            );
        }
        // A gradient of at most √(2μ·gap) proves that gap, and is a fair guess from this run's own ratio otherwise.
        let allowance = verdict.allowance.unwrap_or(0.0);
        let enough = match problem.reference.smallest {
            Some(smallest) if smallest > 0.0 && self.fit.is_some_and(|fit| fit.loss.is_squared()) => {
                (2.0 * smallest * allowance).sqrt()
            }
            _ if self.fit.is_some() => {
                verdict.measure.gradient_norm * (allowance / verdict.measure.gap.unwrap_or(1.0)).sqrt()
            }
            _ => verdict.measure.gradient_norm * allowance / verdict.distance.unwrap_or(1.0),
        };
        let remedy = if enough > 0.0 {
            format!("`stop.gradient = {}`", significant(enough / 2.0, 1))
        } else {
            "another `start`".into()
        };
        let (cause, remedy) = match (ending.stopped_by, ending.stop) {
            (StoppedBy::Step, stop) => (
                format!("a step fell below {}", significant(stop.step.unwrap_or(0.0), 6)),
                format!("short steps do not mean arrival; try {remedy}"),
            ),
            (StoppedBy::Gap, stop) => {
                (format!("the gap fell below {}", significant(stop.gap.unwrap_or(0.0), 6)), "tighten `stop.gap`".into())
            }
            (StoppedBy::ClosedForm, _) => {
                ("the closed form ended".into(), "the data is too ill-conditioned for f64; try `l2 = 1e-8`".into())
            }
            _ if ending.dtype == Dtype::F32 && !ending.stop.has_tolerance() => {
                ("the gradient fell to f32's rounding".into(), self.or_standardise("`dtype = \"f64\"`"))
            }
            _ => (
                format!("the gradient fell to {}", rough(verdict.measure.gradient_norm)),
                format!("the loss is too flat for that to mean arrival; {}", self.or_standardise(&remedy)),
            ),
        };
        format!("{cause} {}; {remedy}", self.shortfall())
    }

    fn stall(&self) -> Result<String> {
        let (ending, shortfall) = (self.ending, self.shortfall());
        let step = rough(ending.last_step.unwrap_or(0.0));
        Ok(match ending.stopped_by {
            _ if self.verdict.negative_curvature.is_some() => self.early_stop(),
            StoppedBy::Search(SearchFailure::NotFinite) => {
                format!("the loss is undefined at every step that the search tried, {shortfall}; try `bounds`")
            }
            StoppedBy::Search(SearchFailure::NoDescent) => format!(
                "the method's direction pointed uphill {shortfall}; {}",
                self.or_standardise("`method = \"gd\"`")
            ),
            _ if ending.decay.is_some() => format!(
                "the decay shrank the step to {step}, too short to move the iterate, {shortfall}; try a slower decay, or none"
            ),
            _ if ending.dtype == Dtype::F32 => {
                format!("updates fell below f32's rounding {shortfall}; {}", self.or_standardise("`dtype = \"f64\"`"))
            }
            StoppedBy::Search(_) if self.fit.is_none() => format!(
                "the search found nothing lower {shortfall}; the function may have a kink there; try another method or `start`"
            ),
            StoppedBy::Search(_) => format!("the search found nothing lower {shortfall}; {}", self.slowness()?),
            _ => {
                format!("step {step} no longer moves the iterate {shortfall}; {}", self.or_standardise("a longer step"))
            }
        })
    }

    fn slowness(&self) -> Result<String> {
        let Self { problem, ending, verdict, .. } = self;
        let faster = match ending.fixed_step {
            _ if problem.statement.prox.is_active() => "`method = \"fista\"`",
            Some(_) => "`method = \"lbfgs\"`",
            None => "a method that uses more of the curvature, such as `newton`",
        };
        if let (Some(first), Some(last)) = (ending.fixed_step, ending.last_step)
            && last < 1e-3 * first
            && ending.stopped_by != StoppedBy::Schedule
        {
            return Ok(format!(
                "the decay shrank the step to {}; try a slower one, or a larger `step_size`",
                rough(last)
            ));
        }
        if let Some((step, limit)) = ending.unstable_step(problem) {
            return Ok(format!("{}; try a shorter step", instability(step, limit, problem.reference.lipschitz)));
        }
        let Some(fit) = self.fit else {
            let other_step = if ending.fixed_step.is_some() { "another `step_size` or " } else { "" };
            return Ok(format!("raise the budget, or try {other_step}{faster}"));
        };
        // A gap along the steepest directions is the batches' noise: descent would clear it in a few steps.
        let steepness = verdict.measure.gradient_norm.powi(2) / (2.0 * verdict.measure.gap.unwrap_or(f64::INFINITY));
        let settles = |step: f64| step * steepness * ending.iterations as f64 > 100.0;
        if let (Some(size), Some(step)) = (ending.batch, ending.last_step.filter(|step| settles(*step))) {
            return Ok(format!(
                "batches of {} at step {} keep the loss oscillating; try a `decay` or a larger `batch`",
                counted(size.into(), "row"),
                rough(step)
            ));
        }
        let condition = problem.reference.condition_number();
        if let (Some(now), Some(standard)) = (condition, fit.design.standardised_condition()?)
            && standard < now / 10.0
        {
            return Ok(format!(
                "the condition number is {}; {STANDARDISE} would make it {}",
                rough(now),
                rough(standard)
            ));
        }
        Ok(match (ending.fixed_step, ending.stable_limit, condition) {
            (Some(step), Some(_), _) if step * problem.lipschitz() < 0.1 && ending.batch.is_none() => {
                format!(
                    "step {} is far below 1/L = {}; try `step_size = \"lipschitz\"`",
                    rough(step),
                    rough(1.0 / problem.lipschitz())
                )
            }
            (Some(step), None, _) => format!("try a step other than {}, a `decay` or a larger budget", rough(step)),
            (.., Some(condition)) if condition > 100.0 => {
                format!("the condition number is {}; raise the budget, or try {faster}", rough(condition))
            }
            _ => "raise the budget".into(),
        })
    }
}
