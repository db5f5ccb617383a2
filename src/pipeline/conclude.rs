//! A stopped run to its result: the verdict, the note, and the trace measured.

use super::Plan;
use super::posing::Posed;
use super::resolve::Resolved;
use crate::error::Result;
use crate::optimizer::monitor::Monitor;
use crate::optimizer::stop::StoppedBy;
use crate::optimizer::trace::{SMALL_MODEL, Sample, Spent};
use crate::reference::notes::note;
use crate::reference::problem::Problem;
use crate::reference::verdict::{Ending, Outcome, Verdict};
use crate::results::records::{Milestone, RunResult, TracePoint};

impl Plan<'_> {
    pub(super) fn conclude(
        &self,
        run: &Posed,
        resolved: &Resolved,
        point: &[f64],
        monitor: &mut Monitor,
    ) -> Result<RunResult> {
        let (solved, settings) = (&self.problems[run.problem], run.usage.settings);
        let (problem, stopped_by) = (&solved.problem, monitor.stopped_by.unwrap_or(StoppedBy::Iterations));
        let ending = Ending {
            point,
            start: &resolved.start,
            stopped_by,
            iterations: monitor.spent.iterations,
            stop: settings.stop.unwrap_or_default(),
            dtype: run.dtype,
            fixed_step: resolved.step_size,
            stable_limit: resolved.stable_limit,
            decay: resolved.decay,
            last_step: monitor.step_size,
            batch: run.batches.map(|batches| batches.size),
        };
        let verdict = problem.judge(&ending)?;
        let has_diverged = verdict.outcome == Outcome::Diverged;
        if let Some(gap) = verdict.measure.gap.filter(|_| !has_diverged) {
            monitor.cross_milestones(gap);
        }

        // The factorisation is part of these runs' work, though it is done once for all.
        let fit = problem.statement.fit();
        let factored = fit.filter(|_| stopped_by == StoppedBy::ClosedForm || settings.precompute == Some(true));
        let factored = factored.map(|fit| fit.least_squares()).transpose()?;
        let setup = factored.map_or(0.0, |(_, seconds)| *seconds);
        let parameters = match factored {
            Some((solution, _)) if stopped_by == StoppedBy::ClosedForm => solution.original.clone(),
            _ => problem.statement.to_original(point),
        };
        let test = fit.filter(|_| !has_diverged).map(|fit| fit.test(&parameters)).transpose()?.flatten();

        let mut samples = std::mem::take(&mut monitor.trace.samples);
        if settings.trace.is_none() {
            thin(&mut samples, problem, monitor.spent, self.run_count);
        }
        let mut trace = measured(samples, problem, &verdict)?;
        trace.iter_mut().for_each(|point| point.seconds += setup);
        let milestone = |(gap, spent): (&f64, &Spent)| Milestone {
            gap: *gap,
            iteration: spent.iterations,
            epochs: spent.epochs,
            seconds: spent.seconds + setup,
        };
        Ok(RunResult {
            outcome: verdict.outcome,
            stopped_by: stopped_by.name().into(),
            iterations: monitor.spent.iterations,
            evaluations: monitor.spent.evaluations,
            epochs: monitor.spent.epochs,
            loss: verdict.measure.loss,
            gap: verdict.measure.gap,
            gradient_norm: verdict.measure.gradient_norm,
            distance: verdict.distance,
            parameters,
            parameter_names: solved.names.clone(),
            test_loss: test.map(|(loss, _)| loss),
            test_accuracy: test.and_then(|(_, accuracy)| accuracy),
            seconds: monitor.spent.seconds + setup,
            seconds_shared: false,
            note: note(problem, &ending, &verdict)?,
            trace,
            milestones: monitor.milestones.iter().zip(&monitor.crossings).map(milestone).collect(),
        })
    }
}

/// Drops samples until measuring the rest costs little, or little beside the run.
fn thin(samples: &mut Vec<Sample>, problem: &Problem, spent: Spent, run_count: usize) {
    let (dimension, entries) =
        (problem.statement.names.len(), problem.statement.fit().map_or(1, |fit| fit.design.scaled.raw.entries()));
    let cost = if problem.quadratic().is_some() { dimension * dimension } else { entries + 10 * problem.rows() };
    let little = 5e8 / run_count.max(10) as f64;
    let affordable = ((little + 0.25 * spent.epochs * entries as f64) / cost as f64).max(40.0) as usize;
    let unmeasured = samples.iter().filter(|sample| sample.measured.is_none()).count();
    let (stride, last) = (unmeasured.div_ceil(affordable).max(1), samples.len().saturating_sub(1));
    let mut positions = 0..;
    samples.retain(|sample| {
        positions.next().is_some_and(|at| sample.measured.is_some() || at % stride == 0 || at == last)
    });
}

fn measured(mut samples: Vec<Sample>, problem: &Problem, verdict: &Verdict) -> Result<Vec<TracePoint>> {
    if let Some(last) = samples.last_mut() {
        last.measured = Some(verdict.measure);
    }
    let points: Vec<_> = samples
        .iter()
        .filter(|sample| sample.measured.is_none())
        .flat_map(|sample| sample.point.iter().copied())
        .collect();
    let mut measures = problem.measure(&mut *problem.statement.objective()?, &points)?.into_iter();
    // On a function, the gap is to the minimum that this run was heading for.
    let own_best = verdict.best_loss.filter(|_| problem.statement.fit().is_none());
    let point = |sample: Sample| {
        let measure = sample.measured.or_else(|| measures.next())?;
        Some(TracePoint {
            iteration: sample.spent.iterations,
            epochs: sample.spent.epochs,
            seconds: sample.spent.seconds,
            loss: measure.loss,
            gap: own_best.map(|best| (measure.loss - best).max(0.0)).or(measure.gap.map(|gap| problem.floored(gap))),
            gradient_norm: measure.gradient_norm,
            step_size: sample.step_size,
            parameters: (problem.statement.names.len() <= SMALL_MODEL)
                .then(|| problem.statement.to_original(&sample.point)),
        })
    };
    Ok(samples.into_iter().filter_map(point).collect())
}
