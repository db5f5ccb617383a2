//! Runs tasks on the cores or the GPU, and hands over each run as it ends.

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::Plan;
use super::posing::Posed;
use super::resolve::Resolved;
use super::tasks::{Task, cohorts};
use crate::cpu::lazy::LazyDescent;
use crate::error::{Error, Result};
use crate::experiment::methods::Family;
use crate::gpu::cohort::Resident;
use crate::gpu::data::GpuData;
use crate::gpu::objective::GpuObjective;
use crate::objective::Objective;
use crate::optimizer::cohort::{self, Member, Recipe};
use crate::optimizer::method;
use crate::optimizer::monitor::Monitor;
use crate::optimizer::stop::StoppedBy;
use crate::optimizer::trace::{Thinning, Trace};
use crate::results::records::RunResult;

/// How far the work has come, for another thread to show.
#[derive(Default)]
pub struct Status {
    pub runs: AtomicUsize,
    pub finished: AtomicUsize,
    /// The run that last reported, and its iteration.
    pub current: Mutex<String>,
    pub iteration: AtomicU64,
}

pub struct Executor<'a> {
    pub plan: &'a Plan<'a>,
    /// Whether each run has the machine to itself.
    pub isolates: bool,
    pub status: &'a Status,
    pub deliver: &'a (dyn Fn(usize, RunResult) -> Result<()> + Sync),
}

impl Executor<'_> {
    /// Does the plan's runs at `positions`.
    pub fn run(&self, positions: Vec<usize>) -> Result<()> {
        let (runs, threads) = (&self.plan.runs, rayon::current_num_threads());
        self.status.runs.store(positions.len(), Relaxed);
        let count = positions.len();
        let most = |run: &Posed| match run {
            _ if self.isolates => 1,
            Posed { is_on_gpu: true, .. } => 4096,
            // Rows that one thread reads gain little from more sharing, and the other threads need work.
            _ if !self.fills_all_threads(run) => count.div_ceil(threads).min(32),
            _ => 256,
        };
        let tasks = cohorts(runs, positions.into_iter(), most);
        let (on_gpu, on_cpu): (Vec<_>, Vec<_>) = tasks.into_iter().partition(|task| runs[task[0]].is_on_gpu);
        let (large, small): (Vec<_>, Vec<_>) =
            on_cpu.into_iter().partition(|task| self.isolates || self.fills_all_threads(&runs[task[0]]));
        self.spread(&small)?;
        large.iter().try_for_each(|task| self.task(task, None, &AtomicBool::new(false)))?;
        self.on_gpu(on_gpu)
    }

    /// Whether one step of the run is enough work to share among the threads.
    fn fills_all_threads(&self, run: &Posed) -> bool {
        let fit = self.plan.problems[run.problem]
            .problem
            .statement
            .fit()
            .filter(|_| run.usage.settings.precompute != Some(true));
        fit.is_some_and(|fit| {
            let matrix = &fit.design.scaled.raw;
            let rows = run.batches.map_or(matrix.rows(), |batches| batches.size as usize);
            rows * (matrix.entries() / matrix.rows() + 1) >= 200_000 * rayon::current_num_threads()
        })
    }

    /// Gives each worker a pool of its own. In a shared one, a thread that waits would start another
    /// task in the middle of this one, on this one's clock.
    fn spread(&self, tasks: &[Task]) -> Result<()> {
        let (threads, next, has_failed) = (rayon::current_num_threads(), AtomicUsize::new(0), AtomicBool::new(false));
        let work = || {
            let mut claimed =
                std::iter::from_fn(|| tasks.get(next.fetch_add(1, Relaxed)).filter(|_| !has_failed.load(Relaxed)));
            claimed
                .try_for_each(|task| self.task(task, None, &has_failed))
                .inspect_err(|_| has_failed.store(true, Relaxed))
        };
        let workers = threads.min(tasks.len());
        if workers <= 1 {
            return work();
        }
        let pools = (0..workers).map(|_| super::thread_pool(threads / workers)).collect::<Result<Vec<_>>>()?;
        std::thread::scope(|scope| {
            let workers: Vec<_> = pools.iter().map(|pool| scope.spawn(|| pool.install(work))).collect();
            workers
                .into_iter()
                .try_for_each(|worker| worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    }

    /// Uploads each matrix once, and keeps one on the device at a time.
    fn on_gpu(&self, tasks: Vec<Task>) -> Result<()> {
        let mut by_matrix = indexmap::IndexMap::<_, Vec<_>>::new();
        for task in tasks {
            let run = &self.plan.runs[task[0]];
            let design = self.plan.problems[run.problem].problem.statement.fit().map(|fit| Arc::as_ptr(&fit.design));
            by_matrix.entry((design, run.dtype)).or_default().push(task);
        }
        by_matrix.values().try_for_each(|tasks| {
            let data = self.plan.upload(&self.plan.runs[tasks[0][0]])?;
            tasks.iter().try_for_each(|task| self.task(task, data.as_ref(), &AtomicBool::new(false)))
        })
    }

    fn monitor(&self, run: &Posed, resolved: &Resolved) -> Monitor {
        let (problem, dimension) = (&self.plan.problems[run.problem].problem, resolved.start.len() as u64);
        let measures_now = !run.is_on_gpu && (problem.quadratic().is_none() || dimension > 64);
        // Half a million rows in all, and some tens of megabytes for the points that are kept until they are measured.
        let keeps_points = !measures_now || run.batches.is_some();
        let most = (600_000 / self.plan.run_count as u64).clamp(24, 1200).min(if keeps_points {
            (1_000_000 / dimension).max(24)
        } else {
            u64::MAX
        });
        let thinning = run.usage.settings.trace.map_or(Thinning::AtMost(most), Thinning::Every);
        let mut milestones = run.usage.settings.milestones.clone().unwrap_or_default();
        milestones.sort_by(|a, b| b.total_cmp(a));
        milestones.dedup();
        Monitor::new(resolved.limits, Trace { thinning, measures_now, samples: Vec::new() }, milestones)
    }

    fn task(&self, task: &Task, data: Option<&GpuData>, is_abandoned: &AtomicBool) -> Result<()> {
        let (plan, first) = (self.plan, &self.plan.runs[task[0]]);
        let problem = &plan.problems[first.problem].problem;
        if let Ok(mut current) = self.status.current.lock() {
            current.clone_from(&first.run.id);
        }
        let progress = &|iteration: u64| {
            // Rarely, since the threads would fight over the counter's cache line.
            if iteration < 64 || iteration.is_multiple_of(64) || data.is_some() {
                self.status.iteration.store(iteration, Relaxed);
            }
            !is_abandoned.load(Relaxed)
        };
        let resolved = task.iter().map(|position| plan.runs[*position].resolve(problem)).collect::<Result<Vec<_>>>()?;
        let finish = |tag: usize, point: &[f64], monitor: &mut Monitor| {
            let mut result = plan.conclude(&plan.runs[task[tag]], &resolved[tag], point, monitor)?;
            result.seconds_shared = task.len() > 1;
            self.status.finished.fetch_add(1, Relaxed);
            (self.deliver)(task[tag], result)
        };
        let landscape = &problem.landscape(first.dtype);

        if let (Some(Family::ClosedForm), Some(fit)) = (first.usage.family, problem.statement.fit()) {
            let (mut monitor, (solution, _)) = (self.monitor(first, &resolved[0]), fit.least_squares()?);
            monitor.spent.epochs = solution.passes.into();
            monitor.finish(StoppedBy::ClosedForm, &solution.quadratic.center);
            return finish(0, &solution.quadratic.center, &mut monitor);
        }
        if resolved[0].rule.is_none() {
            let (mut method, mut monitor) =
                (first.method(&resolved[0], landscape, plan.methods), self.monitor(first, &resolved[0]));
            let (mut objective, start) = (plan.objective(first, data)?, resolved[0].start.clone());
            let point = method::run(&mut *method, &mut *objective, landscape, start, &mut monitor, progress)
                .map_err(|error| error.context(format!("run `{}`", first.run.id)))?;
            return if monitor.stopped_by.is_some() { finish(0, &point, &mut monitor) } else { Ok(()) };
        }
        let member = |(tag, resolved): (usize, &Resolved)| {
            let run = &plan.runs[task[tag]];
            let recipe = Recipe {
                rule: resolved.rule?,
                step_size: resolved.step_size?,
                decay: resolved.decay,
                batches: run.batches,
            };
            Some(Member { tag, recipe, point: resolved.start.clone(), monitor: self.monitor(run, resolved) })
        };
        let mut members: Vec<_> = resolved.iter().enumerate().filter_map(member).collect();
        let ended = &mut |member: &mut Member| finish(member.tag, &member.point, &mut member.monitor);
        match (data, problem.statement.fit()) {
            (Some(data), Some(fit)) => {
                Resident { data, model: fit.model, l2: fit.design.on_weights(fit.l2), landscape }.run(
                    &mut members,
                    progress,
                    ended,
                )
            }
            (_, Some(fit)) if let Some(batches) = first.lazy_batches => members.iter_mut().try_for_each(|member| {
                let descent = LazyDescent::new(&fit.design.scaled, fit.model, fit.l2, &member.point)?;
                descent.run(&mut *plan.objective(first, None)?, landscape, batches, member, progress)?;
                if member.monitor.stopped_by.is_some() { ended(member) } else { Ok(()) }
            }),
            _ => cohort::run(&mut *plan.objective(first, None)?, landscape, &mut members, progress, ended),
        }
    }
}

impl Plan<'_> {
    /// The run's data on the device, if its passes run there.
    pub(super) fn upload(&self, run: &Posed) -> Result<Option<GpuData<'_>>> {
        let fit = self.problems[run.problem].problem.statement.fit().filter(|_| run.is_on_gpu);
        fit.map(|fit| self.gpu.as_ref().ok_or(Error::new("no GPU is open"))?.upload(&fit.design.scaled, run.dtype))
            .transpose()
    }

    /// What the run's method evaluates.
    pub(super) fn objective<'a>(&'a self, run: &Posed, data: Option<&'a GpuData>) -> Result<Box<dyn Objective + 'a>> {
        let statement = &self.problems[run.problem].problem.statement;
        match (statement.fit(), data) {
            (None, _) => statement.objective(),
            (Some(fit), Some(data)) => Ok(fit.penalised(GpuObjective::new(data, fit.model)?)),
            (Some(fit), None) if run.usage.settings.precompute == Some(true) => {
                Ok(Box::new(&fit.least_squares()?.0.quadratic))
            }
            (Some(fit), None) => fit.on_cpu(run.dtype),
        }
    }
}
