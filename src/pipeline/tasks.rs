//! Which runs share their passes, and which shard does which.

use indexmap::IndexMap;

use super::posing::Posed;
use crate::error::{Error, Result};
use crate::math::batches::Batches;

/// The positions of runs that advance together.
pub type Task = Vec<usize>;

/// Groups the runs at `positions` into cohorts of at most `most(run)`.
pub fn cohorts(runs: &[Posed], positions: impl Iterator<Item = usize>, most: impl Fn(&Posed) -> usize) -> Vec<Task> {
    let mut cohorts = IndexMap::<_, Task>::new();
    for position in positions {
        let (run, settings) = (&runs[position], runs[position].usage.settings);
        // A run with a time limit needs a clock of its own, and one that makes no passes has nothing to share.
        let shares = run.usage.is_rule()
            && !run.usage.is_function
            && run.lazy_batches.is_none()
            && settings.precompute != Some(true)
            && settings.stop.is_none_or(|stop| stop.seconds.is_none());
        let (batches, milestones) = match run.is_on_gpu {
            true => (run.batches.map(|batches| Batches { seed: 0, ..batches }), format!("{:?}", settings.milestones)),
            false => (run.batches, String::new()),
        };
        let key =
            ((!shares).then_some(position), run.problem, run.is_on_gpu, run.dtype, batches, settings.trace, milestones);
        cohorts.entry(key).or_default().push(position);
    }
    let evenly = |cohort: Task| {
        let parts = cohort.len().div_ceil(most(&runs[cohort[0]]).max(1));
        cohort.chunks(cohort.len().div_ceil(parts)).map(<[_]>::to_vec).collect::<Vec<_>>()
    };
    cohorts.into_values().flat_map(evenly).collect()
}

/// Part `index`, counted from 1, of `count`.
#[derive(Clone, Copy, Debug)]
pub struct Shard {
    pub index: usize,
    pub count: usize,
}

impl std::str::FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse = || {
            let (index, count) = text.split_once('/')?;
            Some(Self { index: index.parse().ok()?, count: count.parse().ok()? })
        };
        parse()
            .filter(|shard| (1..=shard.count).contains(&shard.index))
            .ok_or(Error::new("expected I/N, with I from 1 to N"))
    }
}

impl Shard {
    /// The positions of its runs, which depend on the experiment alone.
    pub fn share(self, runs: &[Posed]) -> Vec<usize> {
        let mut tasks = cohorts(runs, 0..runs.len(), |_| runs.len().div_ceil(self.count));
        tasks.sort_by_key(|task| std::cmp::Reverse(task.len()));
        // Each task, the largest first, goes to the shard that has the fewest runs.
        let mut loads: std::collections::BTreeSet<_> =
            (1..=self.count.min(tasks.len())).map(|index| (0, index)).collect();
        let mut own = Vec::new();
        for task in tasks {
            let Some((load, index)) = loads.pop_first() else { break };
            loads.insert((load + task.len(), index));
            own.extend(task.into_iter().filter(|_| index == self.index));
        }
        own.sort_unstable();
        own
    }
}
