//! Plans a resident cohort's work a round at a time, so that each submit takes about a tenth of a second.

use std::time::Duration;

use super::workspace::{Dispatch, Tick, Workspace};
use crate::error::Result;
use crate::math::batches::Batches;
use crate::optimizer::schedule::Factors;
use crate::optimizer::trace::Thinning;

/// Well under the two seconds after which Windows resets a device.
const TARGET: Duration = Duration::from_millis(100);

pub struct Planner {
    batches: Option<Batches>,
    rows: usize,
    thinning: Thinning,
    decays: Vec<Factors>,
    most_ticks: usize,
    most_samples: usize,
    whole: Vec<Dispatch>,
    sampled: Vec<Dispatch>,
    /// The most ticks that a dispatch of `sampled` may take.
    most_span: usize,
    /// The work that this device does in the target time, as far as is known.
    pub budget: u64,
    /// Rounds start short, since many runs end within a few iterations.
    most_updates: u64,
    pub iteration: u64,
}

/// What some member still needs.
pub struct Needs {
    pub tests: bool,
    pub loss: bool,
    pub until: u64,
}

#[derive(Default)]
pub struct Round {
    pub ticks: Vec<Tick>,
    /// Each tick's iteration.
    pub iterations: Vec<u64>,
    /// Each tick's factor for each decay.
    pub factors: Vec<f64>,
    /// The ticks that record a sample.
    pub traced: Vec<usize>,
    work: u64,
}

impl Planner {
    pub fn new(
        workspace: &Workspace,
        batches: Option<Batches>,
        thinning: Thinning,
        decays: Vec<Factors>,
        most: (usize, usize),
        tests: bool,
    ) -> Result<Self> {
        let (sampled, most_span) = match batches.map(|batches| workspace.looping(batches)).transpose()? {
            None => (Vec::new(), 1),
            Some(Some((dispatch, most_span))) => (vec![dispatch], most_span),
            Some(None) => (workspace.pass(batches, true)?, 1),
        };
        let whole = if tests || batches.is_none() { workspace.pass(None, true)? } else { Vec::new() };
        let (rows, budget, (most_ticks, most_samples)) = (workspace.data.rows, workspace.data.gpu.max_work / 2, most);
        Ok(Self {
            batches,
            rows,
            thinning,
            decays,
            most_ticks,
            most_samples,
            whole,
            sampled,
            most_span,
            budget,
            most_updates: 128,
            iteration: 0,
        })
    }

    pub fn is_full_batch(&self) -> bool {
        self.batches.is_none()
    }

    fn route(&self, tick: &Tick) -> &[Dispatch] {
        if tick.has(Tick::SAMPLED) { &self.sampled } else { &self.whole }
    }

    pub fn plan(&mut self, needs: &Needs) -> Round {
        let period = self.batches.map_or(1, |batches| batches.test_period(self.rows));
        let test = Tick::TEST | if needs.loss { Tick::WITH_LOSS } else { 0 };
        let (mut round, mut span_start) = (Round::default(), 0);
        let end = needs.until.min(self.iteration + self.most_updates);
        while self.iteration < end
            && round.work < self.budget
            && round.ticks.len() + 2 <= self.most_ticks
            && round.traced.len() < self.most_samples
        {
            let iteration = self.iteration;
            let due = if (iteration + 1).is_multiple_of(period) { Tick::DUE } else { 0 };
            let own_test = (self.batches.is_some() && needs.tests && iteration.is_multiple_of(period))
                .then(|| Tick::new(test, None, 0, self.rows));
            let update = Tick::new(
                Tick::UPDATE | due | if self.batches.is_none() { test } else { 0 },
                self.batches,
                iteration,
                self.rows,
            );
            let (first, factors): (_, Vec<_>) =
                (round.ticks.len(), self.decays.iter_mut().map(Factors::advance).collect());
            for mut tick in own_test.into_iter().chain([update]) {
                match round.ticks.get_mut(span_start) {
                    Some(open)
                        if open.has(Tick::SAMPLED)
                            && tick.has(Tick::SAMPLED)
                            && (open.span as usize) < self.most_span =>
                    {
                        (open.span, tick.span) = (open.span + 1, 0);
                    }
                    _ => span_start = round.ticks.len(),
                }
                round.work += self.route(&tick).iter().map(|dispatch| dispatch.work).sum::<u64>();
                round.ticks.push(tick);
                round.iterations.push(iteration);
                round.factors.extend(&factors);
            }
            if self.thinning.keeps(iteration, iteration) {
                round.ticks[first].trace_slot = round.traced.len() as u32;
                round.traced.push(first);
            }
            self.iteration += 1;
        }
        round
    }

    pub fn dispatches<'a>(&'a self, round: &'a Round) -> impl Iterator<Item = &'a Dispatch> {
        round.ticks.iter().filter(|tick| tick.span > 0).flat_map(|tick| self.route(tick))
    }

    /// Learns the device's speed from a round.
    pub fn adapt(&mut self, round: &Round, took: Duration) {
        let affordable = round.work as f64 * TARGET.div_duration_f64(took);
        self.budget = (affordable as u64).clamp(self.budget / 4, self.budget.max(round.work.saturating_mul(4))).max(1);
        self.most_updates = (4 * self.most_updates).min(self.most_ticks as u64);
    }
}
