//! From an experiment to its results: pose, solve the references, group, run, judge and save.

mod conclude;
mod describe;
pub mod execute;
mod forecast;
pub mod library;
mod pictures;
mod posing;
mod resolve;
pub mod tasks;
pub mod used;

use std::collections::{BTreeMap, HashSet};
use std::sync::Mutex;

use crate::error::{Error, Result};
use crate::experiment::Experiment;
use crate::experiment::methods::{Family, Methods};
use crate::experiment::settings::{Backend, Settings};
use crate::gpu::device::Gpu;
use crate::results::journal::{Journal, Key};
use crate::results::records::{Head, PICTURED_PROBLEMS, Record, RunResult, Used};
use crate::results::{Provenance, Results};
use execute::{Executor, Status};
use forecast::Forecast;
use posing::{Inputs, Posed, Solved};
use tasks::Shard;

/// A pool of `threads`, or with 0 of one for each core.
pub fn thread_pool(threads: usize) -> Result<rayon::ThreadPool> {
    let builder = rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(8 << 20);
    builder.build().map_err(|cause| Error::new(format!("cannot start threads: {cause}")))
}

/// Runs that are known to be valid, with their problems solved.
pub struct Plan<'a> {
    methods: &'a Methods,
    runs: Vec<Posed<'a>>,
    /// Of the whole experiment, where `runs` are one shard's.
    run_count: usize,
    problems: Vec<Solved<'a>>,
    data_hashes: BTreeMap<String, String>,
    gpu: Option<Gpu>,
}

#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    pub isolates: bool,
    pub journal: Option<&'a Journal<'a>>,
    pub resumes: bool,
}

/// A run as `oca plan` lists it.
pub struct Foreseen {
    pub head: Head,
    pub used: Used,
    /// The most that it will take, unless only epochs or seconds limit it.
    pub iterations: Option<u64>,
    pub warning: Option<String>,
}

impl<'a> Plan<'a> {
    pub fn new(experiment: &'a Experiment, methods: &'a Methods, shard: Option<Shard>) -> Result<Self> {
        let datasets = experiment.datasets(experiment.runs.iter().filter_map(|run| run.settings.data.as_deref()))?;
        let data_hashes = datasets.iter().map(|(name, dataset)| (name.to_string(), dataset.fingerprint())).collect();
        let mut inputs = Inputs::new(methods, datasets, None);
        let pose = |run| inputs.pose(run).map_err(|error| experiment.blame(run, error));
        let mut runs = experiment.runs.iter().map(pose).collect::<Result<Vec<_>>>()?;
        if let Some(shard) = shard {
            let (own, mut positions) = (shard.share(&runs), 0..);
            runs.retain(|_| positions.next().is_some_and(|position| own.binary_search(&position).is_ok()));
        }
        let problems = inputs.solve(&mut runs)?;
        Ok(Self { methods, runs, run_count: experiment.runs.len(), problems, data_hashes, gpu: inputs.gpu })
    }

    /// What a user should know of where the runs take place.
    pub fn notices(&self) -> Vec<String> {
        let on_host = |run: &&Posed| run.usage.settings.backend == Some(Backend::Gpu) && !run.is_on_gpu;
        let kind = |run: &Posed| match run.usage.family {
            _ if run.usage.is_function => Some("formulas run on the host, under either backend"),
            Some(Family::ClosedForm) => Some("the closed form is solved on the host, under either backend"),
            Some(_) => Some("runs with `precompute` read no rows, and so run on the host"),
            None => None,
        };
        let kinds: std::collections::BTreeSet<_> = self.runs.iter().filter(on_host).filter_map(kind).collect();
        self.gpu
            .iter()
            .map(|gpu| format!("device: {}", gpu.adapter))
            .chain(kinds.into_iter().map(String::from))
            .collect()
    }

    pub fn gpu_submits(&self) -> Option<u64> {
        self.gpu.as_ref().map(Gpu::submits)
    }

    /// The positions of the runs that have a method.
    fn iterated(&self) -> impl Iterator<Item = usize> {
        (0..self.runs.len()).filter(|position| self.runs[*position].usage.family.is_some())
    }

    fn data_hash(&self, run: &Posed) -> Option<&String> {
        self.data_hashes.get(run.usage.settings.data.as_ref()?)
    }

    /// Covers all that a result depends on, and no name.
    fn key(&self, run: &Posed, isolates: bool) -> Key {
        let settings = Settings { name: None, data: None, best: None, inspect: None, ..run.usage.settings.clone() };
        // A registered method's code can change while oca's version stays.
        let is_custom = matches!(run.usage.family, Some(Family::Custom(..)));
        let program = is_custom.then(|| std::env::current_exe().and_then(|path| path.metadata()?.modified()).ok());
        let inputs = (env!("CARGO_PKG_VERSION"), settings, self.data_hash(run), run.dtype, isolates, program);
        xxhash_rust::xxh3::xxh3_128(format!("{inputs:?}").as_bytes())
    }

    /// Does the runs that are not saved already. Gives each run's result by position, and how many were restored.
    pub fn execute(&self, options: Options, status: &Status) -> Result<(BTreeMap<usize, RunResult>, usize)> {
        let key = |position: usize| self.key(&self.runs[position], options.isolates);
        let mut results = BTreeMap::new();
        if let Some(journal) = options.journal.filter(|_| options.resumes) {
            let keys: Vec<_> = self.iterated().map(|position| (position, key(position))).collect();
            let saved = journal.restore(&keys.iter().map(|(_, key)| *key).collect::<HashSet<_>>())?;
            results.extend(keys.iter().filter_map(|(position, key)| {
                let parameter_names = self.problems[self.runs[*position].problem].names.clone();
                Some((*position, RunResult { parameter_names, ..saved.get(key)?.clone() }))
            }));
        }
        let (restored, pending) =
            (results.len(), self.iterated().filter(|position| !results.contains_key(position)).collect());
        let results = Mutex::new(results);
        let deliver = &|position, result| {
            options.journal.map_or(Ok(()), |journal| journal.save(key(position), &result))?;
            results.lock().map_err(Error::new)?.insert(position, result);
            Ok(())
        };
        Executor { plan: self, isolates: options.isolates, status, deliver }.run(pending)?;
        Ok((results.into_inner().map_err(Error::new)?, restored))
    }

    pub fn assemble(&self, experiment: &Experiment, finished: BTreeMap<usize, RunResult>) -> Result<Results> {
        let record = |(position, result): (usize, RunResult)| {
            let (run, solved) = (&self.runs[position], &self.problems[self.runs[position].problem]);
            let used = run.used(solved, &run.resolve(&solved.problem)?, self.data_hash(run), self.methods);
            Ok(Record { head: run.head(solved), used, result })
        };
        let cpu = || format!("CPU, {}", crate::math::digits::counted(rayon::current_num_threads() as u64, "thread"));
        let provenance = Provenance {
            oca_version: env!("CARGO_PKG_VERSION").into(),
            title: experiment.title.clone(),
            experiment: experiment.text().into(),
            overrides: experiment.overrides.iter().map(|edit| edit.text.clone()).collect(),
            data_hashes: self.data_hashes.clone(),
            device: self.gpu.as_ref().map_or_else(cpu, |gpu| gpu.adapter.to_string()),
        };
        let runs = finished.into_iter().map(record).collect::<Result<_>>()?;
        let mut results = Results { provenance, problems: self.describe()?, runs };
        results.mark_winners();
        Ok(results)
    }

    /// Adds what the figures need.
    pub fn illustrate(&self, results: &mut Results) -> Result<()> {
        results.problems.iter_mut().zip(&self.problems).take(PICTURED_PROBLEMS).try_for_each(|(record, solved)| {
            pictures::add(
                record,
                solved,
                &results.runs.iter().filter(|run| run.head.problem == solved.id).collect::<Vec<_>>(),
            )
        })
    }

    pub fn foresee(&self) -> Result<Vec<Foreseen>> {
        let forecasts =
            self.problems.iter().map(|solved| Forecast::new(&solved.problem)).collect::<Result<Vec<_>>>()?;
        let foresee = |position: usize| {
            let (run, solved) = (&self.runs[position], &self.problems[self.runs[position].problem]);
            let resolved = run.resolve(&solved.problem)?;
            Ok(Foreseen {
                head: run.head(solved),
                used: run.used(solved, &resolved, self.data_hash(run), self.methods),
                iterations: Some(resolved.limits.iterations)
                    .filter(|most| *most < u64::MAX && run.usage.family != Some(Family::ClosedForm)),
                warning: forecasts[run.problem].warning(run, &resolved)?,
            })
        };
        self.iterated().map(foresee).collect()
    }
}
