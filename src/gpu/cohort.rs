//! Rule runs that stay on the device. The host plans rounds of steps, and checks and records what comes back.

use std::time::Instant;

use super::data::{GpuData, decode};
use super::rounds::{Needs, Planner, Round};
use super::shader::encode_term;
use super::workspace::{COORDINATE, Capacity, Job, PROBLEM, Status, Tick, Workspace, most_runs};
use crate::error::Result;
use crate::math::vector::within;
use crate::objective::loss::Model;
use crate::optimizer::Landscape;
use crate::optimizer::cohort::{Ended, Member, Progress};
use crate::optimizer::monitor::Clock;
use crate::optimizer::rule::Rule;
use crate::optimizer::schedule::{Decay, Factors};
use crate::optimizer::stop::StoppedBy;

/// The `stopped` of a run that the host has finished.
const FINISHED: u32 = 4;

/// A problem whose data is on the device.
pub struct Resident<'a> {
    pub data: &'a GpuData<'a>,
    pub model: Model,
    /// For each parameter.
    pub l2: Vec<f64>,
    pub landscape: &'a Landscape,
}

impl Resident<'_> {
    /// Runs members that have the same batch size, sampling, thinning and milestones until each has stopped.
    pub fn run(&self, members: &mut [Member], progress: Progress, ended: Ended) -> Result<()> {
        let batches = members[0].recipe.batches;
        // Each mini-batch run draws its own rows, so it has a workgroup to itself.
        let shape = self.data.shape(self.model, if batches.is_some() { 1 } else { members.len() }, false);
        for members in members.chunks_mut(most_runs(self.data, shape, batches)) {
            let mut decays: Vec<Option<Decay>> = Vec::new();
            let mut statuses: Vec<_> = members.iter().map(|member| status(member, &mut decays)).collect();
            let (runs, plane, milestones) =
                (members.len(), members.len() * shape.dimension(), members[0].monitor.milestones.len());
            let gap =
                self.landscape.optimum.as_ref().map_or(0, |optimum| if optimum.gradient.is_some() { 1 } else { 2 });
            let [has_prox, decay_count, milestone_count] =
                [self.landscape.prox.is_active().into(), decays.len() as u32, milestones as u32];
            let job = Job {
                runs: runs as u32,
                decays: decay_count,
                milestones: milestone_count,
                has_prox,
                gap,
                ..Job::default()
            };
            let room = self.data.gpu.max_binding.min(16 << 20) as usize / 32;
            let (most_ticks, most_samples) = ((room / decays.len()).clamp(2, 8192), (4 * room / plane).clamp(1, 1024));
            let capacity =
                Capacity { ticks: most_ticks, state: 4 * plane + runs * (2 + milestones), trace: most_samples * plane };
            let workspace = Workspace::new(self.data, shape, job, batches, &capacity)?;
            self.load(&workspace, members);
            let tests = members.iter().any(|member| member.monitor.has_test());
            let (thinning, factors) =
                (members[0].monitor.trace.thinning, decays.into_iter().map(Factors::new).collect());
            let mut planner = Planner::new(&workspace, batches, thinning, factors, (most_ticks, most_samples), tests)?;
            self.advance(&workspace, &mut planner, members, &mut statuses, progress, ended)?;
        }
        Ok(())
    }

    fn load(&self, workspace: &Workspace, members: &[Member]) {
        let Landscape { prox, optimum, lipschitz, rows, dtype, .. } = self.landscape;
        let batch = members[0].recipe.batches.map_or(1, |batches| batches.size);
        let weights = [*rows as f64, batch.into()].map(|count| self.model.weight / count);
        let head = [
            encode_term(self.model.term).1,
            weights[0],
            weights[1],
            *lipschitz,
            optimum.as_ref().map_or(0.0, |optimum| optimum.loss),
        ];
        // WGSL may assume that nothing is infinite.
        let finite = |value: f64| value.clamp(-4.0 * dtype.divergence_limit(), 4.0 * dtype.divergence_limit());
        let coordinate = |j: usize| {
            let (point, slope) = optimum
                .as_ref()
                .map_or((0.0, 0.0), |at| (at.point[j], at.gradient.as_ref().map_or(0.0, |gradient| gradient[j])));
            [prox.l1[j], self.l2[j], finite(prox.lower[j]), finite(prox.upper[j]), point, slope]
        };
        let milestones = members[0].monitor.milestones.iter().copied();
        workspace.write_reals(
            &workspace.problem,
            0,
            head.into_iter().chain((0..self.l2.len()).flat_map(coordinate)).chain(milestones),
        );
        workspace.write_reals(
            &workspace.recipes,
            0,
            members.iter().flat_map(|Member { recipe, monitor, .. }| {
                let (_, [beta1, beta2, epsilon]) = encode_rule(recipe.rule);
                let limits = monitor.limits;
                [
                    recipe.step_size,
                    beta1,
                    beta2,
                    1.0 - beta1,
                    1.0 - beta2,
                    epsilon,
                    limits.step,
                    limits.gradient,
                    limits.rounding,
                    limits.gap,
                ]
            }),
        );
        // The point, and the point at the last test.
        for plane in [0, 3] {
            let points = members.iter().flat_map(|member| member.point.iter().copied());
            workspace.write_reals(&workspace.state, plane * members.len() * self.l2.len(), points);
        }
    }

    fn advance(
        &self,
        workspace: &Workspace,
        planner: &mut Planner,
        members: &mut [Member],
        statuses: &mut [Status],
        progress: Progress,
        ended: Ended,
    ) -> Result<()> {
        let (dimension, milestones) = (self.l2.len(), workspace.job.milestones as usize);
        let (plane, mut clock, mut seconds) = (members.len() * dimension, Clock::start(), 0.0);
        loop {
            for (member, status) in members.iter_mut().zip(&mut *statuses) {
                let Member { monitor, point, .. } = member;
                if let (None, Some(stopped_by)) = (monitor.stopped_by, monitor.exhausted()) {
                    monitor.finish(stopped_by, point);
                }
                let budget = (monitor.limits.iterations - monitor.spent.iterations).min(u32::MAX.into()) as u32;
                let stopped = if monitor.stopped_by.is_some() { FINISHED } else { 0 };
                let was_finished = status.stopped == FINISHED;
                let is_tested = (planner.is_full_batch() || monitor.has_test()).into();
                *status = Status { budget, stopped, is_tested, crossed: monitor.crossings.len() as u32, ..*status };
                if stopped == FINISHED && !was_finished {
                    ended(member)?;
                    clock.skip();
                }
            }
            let active = || members.iter().map(|member| &member.monitor).filter(|monitor| monitor.stopped_by.is_none());
            let Some(until) = active().map(|monitor| monitor.limits.iterations).max() else { return Ok(()) };
            if !progress(planner.iteration) {
                return Ok(());
            }
            let (tests, loss) = (
                active().any(|monitor| monitor.has_test()),
                workspace.job.gap == 2 && active().any(|monitor| monitor.watches_gap()),
            );
            let (round, began) = (planner.plan(&Needs { tests, loss, until }), Instant::now());
            workspace.write(&workspace.status, statuses);
            workspace.write(&workspace.ticks, &round.ticks);
            workspace.write_reals(
                &workspace.problem,
                PROBLEM + COORDINATE * dimension + milestones,
                round.factors.iter().copied(),
            );
            let reads = [
                workspace.status_range(),
                (&workspace.state, workspace.reals(0..plane)),
                (&workspace.state, workspace.reals(4 * plane..4 * plane + members.len() * (2 + milestones))),
                (&workspace.trace, workspace.reals(0..round.traced.len() * plane)),
            ];
            let read = workspace.execute(planner.dispatches(&round), planner.budget.saturating_mul(2), &reads)?;
            planner.adapt(&round, began.elapsed());
            let (reported, times) =
                (bytemuck::pod_collect_to_vec::<u8, Status>(&read[0]), [seconds, clock.read(active().count())]);
            seconds = times[1];
            let [points, extras, trace] = [1, 2, 3].map(|index| decode(workspace.shape.dtype, &read[index]));
            let longest = reported.iter().map(|status| status.ticks_taken).max().unwrap_or(0).max(1);
            let outcome = Returned { workspace, round: &round, times, longest, trace: &trace };
            for (run, member) in
                members.iter_mut().enumerate().filter(|(_, member)| member.monitor.stopped_by.is_none())
            {
                member.point.copy_from_slice(&points[run * dimension..][..dimension]);
                outcome.verify(member, &reported[run])?;
                outcome.record(run, member, &reported[run], &extras[run * (2 + milestones) + 2..], self.landscape);
            }
        }
    }
}

/// What the device made of a round.
struct Returned<'a> {
    workspace: &'a Workspace<'a>,
    round: &'a Round,
    /// Each run's seconds before and after.
    times: [f64; 2],
    /// The most ticks that any run took.
    longest: u32,
    trace: &'a [f64],
}

impl Returned<'_> {
    /// Fails unless the run took the ticks, rows and updates that were planned up to where it stopped.
    fn verify(&self, member: &Member, status: &Status) -> Result<()> {
        let (planned, gpu) = (&self.round.ticks, self.workspace.data.gpu);
        let taken = &planned[..planned.len().min(status.ticks_taken as usize)];
        let updates = taken.iter().filter(|tick| tick.has(Tick::UPDATE)).count() as u32;
        let is_whole = match status.stopped {
            0 => taken.len() == planned.len() && status.updates == updates,
            1..=6 => !taken.is_empty() && (status.updates..=status.updates + 1).contains(&updates),
            _ => false,
        };
        if !is_whole || status.tick as usize != planned.len() {
            return Err(gpu.failure(format!(
                "a shader took {} steps of {}, so its result was discarded",
                status.ticks_taken,
                planned.len()
            )));
        }
        let batch = member.recipe.batches.map_or(0, |batches| batches.size);
        let rows = |tick: &Tick| u64::from(if tick.has(Tick::SAMPLED) { batch } else { self.workspace.job.rows });
        self.workspace.require_rows(status, taken.iter().map(rows).sum())
    }

    fn record(
        &self,
        run: usize,
        Member { recipe, point, monitor, .. }: &mut Member,
        status: &Status,
        crossings: &[f64],
        landscape: &Landscape,
    ) {
        let (round, job, taken) = (self.round, self.workspace.job, status.ticks_taken as usize);
        let seconds =
            |tick: usize| self.times[0] + (self.times[1] - self.times[0]) * tick as f64 / f64::from(self.longest);
        let before =
            |tick: usize| recipe.spent(round.iterations[tick], round.iterations[tick], seconds(tick), landscape.rows);
        let (first, carried) = (round.iterations[0], monitor.step_size);
        let step_into = |iteration: u64| match round.iterations.partition_point(|other| *other < iteration) {
            0 => carried,
            tick => Some(recipe.step_size * round.factors[(tick - 1) * job.decays as usize + status.decay as usize]),
        };
        for (slot, &tick) in round.traced.iter().enumerate().filter(|(_, tick)| **tick < taken) {
            (monitor.spent, monitor.step_size) = (before(tick), step_into(round.iterations[tick]));
            monitor.record(
                &self.trace[(slot * job.runs as usize + run) * point.len()..][..point.len()],
                None,
                landscape,
            );
        }
        let crossed = &crossings
            [monitor.crossings.len()..(status.crossed.min(job.milestones) as usize).max(monitor.crossings.len())];
        monitor.crossings.extend(crossed.iter().map(|tick| before((*tick as usize).min(taken - 1))));

        let last = taken - 1;
        let evaluations = round.iterations[last] + u64::from(round.ticks[last].has(Tick::UPDATE));
        monitor.spent = recipe.spent(first + u64::from(status.updates), evaluations, seconds(taken), landscape.rows);
        monitor.step_size = step_into(monitor.spent.iterations);
        let stopped_by = match status.stopped {
            // A shader may miss a NaN.
            _ if !within(point, landscape.dtype.divergence_limit()) => StoppedBy::Overflow,
            0 => return,
            1 => StoppedBy::Step,
            2 => StoppedBy::Gradient,
            3 => StoppedBy::Gap,
            4 => monitor.limits.spent_by,
            5 => StoppedBy::Stall,
            _ => StoppedBy::Overflow,
        };
        monitor.finish(stopped_by, point);
    }
}

/// A rule's number in `rule.wgsl`, and its β₁, β₂ and ε.
fn encode_rule(rule: Rule) -> (u32, [f64; 3]) {
    match rule {
        Rule::Gd => (0, [0.0; 3]),
        Rule::Momentum { momentum } => (1, [momentum, 0.0, 0.0]),
        Rule::Nesterov { momentum } => (2, [momentum, 0.0, 0.0]),
        Rule::Adagrad { epsilon } => (3, [0.0, 0.0, epsilon]),
        Rule::RmsProp { beta2, epsilon } => (4, [0.0, beta2, epsilon]),
        Rule::Adam { beta1, beta2, epsilon } => (5, [beta1, beta2, epsilon]),
    }
}

/// The parts of a member's status that never change. Its decay joins `decays` if it is new.
fn status(Member { recipe, .. }: &Member, decays: &mut Vec<Option<Decay>>) -> Status {
    let decay = decays.iter().position(|decay| *decay == recipe.decay).unwrap_or_else(|| {
        decays.push(recipe.decay);
        decays.len() - 1
    });
    let key = recipe.batches.map_or(0, |batches| batches.key());
    Status { rule: encode_rule(recipe.rule).0, decay: decay as u32, key, ..Status::default() }
}
