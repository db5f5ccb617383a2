//! Rule runs that advance in lockstep, so that one pass over the rows serves them all.

use super::Landscape;
use super::monitor::{Clock, Monitor};
use super::rule::{Memory, Rule};
use super::schedule::{Decay, Factors};
use super::stop::StoppedBy;
use super::trace::Spent;
use crate::error::Result;
use crate::math::batches::Batches;
use crate::math::vector::within;
use crate::objective::{Evaluations, Objective, Rows, Want};

/// A rule and its schedule.
#[derive(Clone, Copy, Debug)]
pub struct Recipe {
    pub rule: Rule,
    pub step_size: f64,
    pub decay: Option<Decay>,
    /// None for all rows.
    pub batches: Option<Batches>,
}

impl Recipe {
    /// The cost of `evaluations` gradients, on a dataset of `rows`.
    pub fn spent(&self, iterations: u64, evaluations: u64, seconds: f64, rows: usize) -> Spent {
        let epochs = self
            .batches
            .map_or(evaluations as f64, |batches| evaluations as f64 * f64::from(batches.size) / rows as f64);
        Spent { iterations, evaluations, epochs, seconds }
    }
}

pub struct Member {
    /// The caller's number for this run.
    pub tag: usize,
    pub recipe: Recipe,
    pub point: Vec<f64>,
    pub monitor: Monitor,
}

/// Hears how many iterations are done, and returns false to abandon the work.
pub type Progress<'a> = &'a (dyn Fn(u64) -> bool + Sync);

/// Takes each member as soon as it has stopped. The time that this takes is no run's.
pub type Ended<'a> = &'a mut dyn FnMut(&mut Member) -> Result<()>;

struct Active<'a> {
    member: &'a mut Member,
    memory: Memory,
    factors: Factors,
    /// The point at the last test on all rows, for a mini-batch run.
    tested: Vec<f64>,
}

/// Runs members that have the same batches and thinning until each has stopped.
pub fn run(
    objective: &mut dyn Objective,
    landscape: &Landscape,
    members: &mut [Member],
    progress: Progress,
    ended: Ended,
) -> Result<()> {
    let (dimension, batches) = (objective.dimension(), members[0].recipe.batches);
    let period = batches.map_or(1, |batches| batches.test_period(landscape.rows));
    let is_timed = members.iter().any(|member| member.monitor.limits.seconds.is_finite());
    let gap_needs_loss = landscape.optimum.as_ref().is_some_and(|optimum| optimum.gradient.is_none());
    let activate = |member: &Member| (Memory::new(dimension), Factors::new(member.recipe.decay), member.point.clone());
    let mut active: Vec<_> = members
        .iter_mut()
        .map(|member| {
            let (memory, factors, tested) = activate(member);
            Active { member, memory, factors, tested }
        })
        .collect();
    let (mut clock, mut points, mut sampled, mut whole) =
        (Clock::start(), Vec::new(), Evaluations::default(), Evaluations::default());
    retire(&mut active, &mut clock, ended, |run| run.member.monitor.exhausted())?;

    for iteration in 0u64.. {
        let Some(first) = active.first() else { break };
        if (iteration < 1024 || iteration.is_multiple_of(64)) && !progress(iteration) {
            break;
        }
        let is_traced = first.member.monitor.is_traced();
        let measures = is_traced && batches.is_none() && first.member.monitor.trace.measures_now;
        let seconds = (is_traced || is_timed || active.iter().any(|run| run.member.monitor.watches_gap()))
            .then(|| clock.read(active.len()));

        points.clear();
        active.iter().for_each(|run| points.extend_from_slice(&run.member.point));
        let tests = batches.is_none()
            || (iteration.is_multiple_of(period) && active.iter().any(|run| run.member.monitor.has_test()));
        if tests {
            let with_loss = measures || (gap_needs_loss && active.iter().any(|run| run.member.monitor.watches_gap()));
            objective.evaluate(&points, Rows::All, if with_loss { Want::Both } else { Want::Gradient }, &mut whole)?;
        }
        if let Some(batches) = batches {
            objective.evaluate(&points, Rows::Batch(batches, iteration), Want::Gradient, &mut sampled)?;
        }

        let mut index = 0;
        retire(&mut active, &mut clock, ended, |Active { member, memory, factors, tested }| {
            let Member { recipe, point, monitor, .. } = &mut **member;
            let own = index * dimension..(index + 1) * dimension;
            let known = tests.then(|| (whole.losses[index], &whole.gradients[own.clone()]));
            index += 1;
            monitor.spent.seconds = seconds.unwrap_or(monitor.spent.seconds);
            if is_traced {
                monitor.record(point, known.filter(|_| measures), landscape);
            }
            // Another member's test must not show in this one's result.
            let known = known.filter(|_| batches.is_none() || monitor.has_test());
            let verdict = known.and_then(|(loss, gradient)| monitor.test(point, loss, gradient, landscape));
            let gradient = if batches.is_some() { &sampled.gradients[own] } else { &whole.gradients[own] };
            if batches.is_none() || verdict.is_none() {
                monitor.spent = recipe.spent(iteration, iteration + 1, monitor.spent.seconds, landscape.rows);
            }
            if verdict.is_some() || !within(gradient, landscape.dtype.divergence_limit()) {
                return verdict.or(Some(StoppedBy::Overflow));
            }
            let step_size = recipe.step_size * factors.advance();
            let mut moved = recipe.rule.update(step_size, gradient, point, memory, landscape);
            let is_due = batches.is_none() || (iteration + 1).is_multiple_of(period);
            if is_due && batches.is_some() {
                moved.is_alive = point != tested;
                tested.copy_from_slice(point);
            }
            monitor.after_update(point, step_size, is_due.then_some(moved), landscape)
        })?;
    }
    Ok(())
}

/// Applies `advance` to each run, and finishes those that it stops.
fn retire(
    active: &mut Vec<Active>,
    clock: &mut Clock,
    ended: Ended,
    mut advance: impl FnMut(&mut Active) -> Option<StoppedBy>,
) -> Result<()> {
    let (sharing, mut result) = (active.len(), Ok(()));
    active.retain_mut(|run| {
        let Some(stopped_by) = advance(run) else { return true };
        let Member { point, monitor, .. } = run.member;
        monitor.spent.seconds = clock.read(sharing);
        monitor.finish(stopped_by, point);
        if result.is_ok() {
            result = ended(run.member);
        }
        clock.skip();
        false
    });
    result
}
