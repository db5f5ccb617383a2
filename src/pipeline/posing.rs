//! Runs to the problems that they pose. Everything that can be refused is refused here, before any solving.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexMap;
use rayon::prelude::*;

use crate::cpu::lazy;
use crate::data::Dataset;
use crate::data::scaling::Scale;
use crate::error::{Error, Result, require};
use crate::experiment::methods::{Family, Methods};
use crate::experiment::settings::{Backend, MAX_BATCH, Settings};
use crate::experiment::usage::Usage;
use crate::experiment::{Run, id};
use crate::gpu::device::Gpu;
use crate::math::batches::Batches;
use crate::math::digits::{counted, significant};
use crate::math::simd::Dtype;
use crate::names::Taken;
use crate::objective::closure::Function;
use crate::objective::formula::Formula;
use crate::objective::loss::Loss;
use crate::reference::design::{Analysed, Design, MAX_FACTORED};
use crate::reference::fit::Fit;
use crate::reference::inspect::Inspect;
use crate::reference::problem::{Kind, Problem, Start, Statement};

/// A run, with what its settings imply before its problem is solved.
pub struct Posed<'a> {
    pub run: &'a Run,
    pub usage: Usage<'a>,
    pub problem: usize,
    pub dtype: Dtype,
    pub batches: Option<Batches>,
    /// The same, if it is plain descent on sparse data that need visit only each batch's features.
    pub lazy_batches: Option<Batches>,
    /// Whether its passes run in shaders. Functions, `precompute` and the closed form have none.
    pub is_on_gpu: bool,
}

/// What the runs draw on, each piece made once.
pub struct Inputs<'a> {
    pub methods: &'a Methods,
    pub datasets: HashMap<&'a str, Dataset>,
    /// Minimised by runs that have neither data nor a formula.
    pub closure: Option<Function<'a>>,
    pub gpu: Option<Gpu>,
    analysed: HashMap<&'a str, Arc<Analysed>>,
    designs: HashMap<(&'a str, Scale, bool), Arc<Design>>,
    /// By the settings that make up the problem.
    stated: IndexMap<String, (Statement<'a>, &'a Settings)>,
}

pub struct Solved<'a> {
    pub id: String,
    pub problem: Problem<'a>,
    pub names: Arc<[String]>,
    /// Those of its first run.
    pub settings: &'a Settings,
}

impl<'a> Inputs<'a> {
    pub fn new(methods: &'a Methods, datasets: HashMap<&'a str, Dataset>, closure: Option<Function<'a>>) -> Self {
        let (analysed, designs, stated) = Default::default();
        Self { methods, datasets, closure, gpu: None, analysed, designs, stated }
    }

    pub fn pose(&mut self, run: &'a Run) -> Result<Posed<'a>> {
        let settings = &run.settings;
        let usage = Usage { is_function: settings.data.is_none(), ..Usage::of(settings, self.methods)? };
        let Settings { data, formula, loss, intercept, scale, l1, l2, bounds, start, .. } = settings;
        // A function's reference is the minimum that its start leads to.
        let key = format!(
            "{:?}",
            (
                (data, formula, loss.unwrap_or_default(), intercept.unwrap_or(true), scale.unwrap_or_default()),
                (
                    l1.unwrap_or(0.0),
                    l2.unwrap_or(0.0),
                    bounds.clone().unwrap_or_default(),
                    start.as_ref().filter(|_| usage.is_function)
                )
            )
        );
        let problem = match self.stated.get_index_of(&key) {
            Some(known) => known,
            None => {
                let statement = self.state(settings)?;
                self.stated.insert_full(key, (statement, settings)).0
            }
        };
        let statement = &self.stated[problem].0;
        statement.start(settings.start.as_ref())?;
        require_feasible(statement, usage)?;

        let wants_gpu = settings.backend == Some(Backend::Gpu) && !usage.is_function;
        if wants_gpu && self.gpu.is_none() {
            self.gpu = Some(Gpu::open().map_err(|error| error.or_key("backend"))?);
        }
        let has_passes = match usage.family {
            None => settings.inspect.is_some(),
            Some(family) => family != Family::ClosedForm && settings.precompute != Some(true),
        };
        let gpu = self.gpu.as_ref().filter(|_| wants_gpu && has_passes);
        let dtype = settings.dtype.unwrap_or(if gpu.is_some_and(|gpu| !gpu.adapter.has_f64()) {
            Dtype::F32
        } else {
            Dtype::F64
        });
        if let (Some(gpu), Some(fit)) = (gpu, statement.fit()) {
            gpu.admit(&fit.design.scaled, dtype)?;
        }
        let batches = statement.fit().filter(|_| usage.has_batches()).map(|fit| Batches {
            size: settings.batch.unwrap_or(fit.design.rows().min(32) as u32),
            sampling: settings.sampling.unwrap_or_default(),
            seed: settings.seed.unwrap_or(0),
        });
        let is_plain = matches!(usage.family, Some(Family::Gd | Family::Sgd)) && !statement.prox.is_active();
        let lazy_batches = batches.filter(|batches| {
            let pays = statement.fit().is_some_and(|fit| lazy::pays(&fit.design.scaled.raw, *batches));
            pays && is_plain && dtype == Dtype::F64 && gpu.is_none()
        });
        Ok(Posed { run, usage, problem, dtype, batches, lazy_batches, is_on_gpu: gpu.is_some() })
    }

    fn state(&mut self, settings: &'a Settings) -> Result<Statement<'a>> {
        let (kind, names) = match (&settings.data, &settings.formula, self.closure) {
            (Some(data), ..) => {
                let design =
                    self.design(data, settings.scale.unwrap_or_default(), settings.intercept.unwrap_or(true))?;
                let intercept = design.scaling().intercept.then(|| "intercept".to_owned());
                let names = intercept.into_iter().chain(design.data.dataset.features.iter().cloned()).collect();
                (Kind::Fit(Fit::new(design, settings.loss.unwrap_or_default(), settings.l2.unwrap_or(0.0))?), names)
            }
            (None, Some(text), _) => {
                let formula = Formula::parse(text).map_err(|error| error.or_key("formula"))?;
                let names = formula.names().to_vec();
                (Kind::Formula(formula), names)
            }
            (None, None, Some(closure)) => match &settings.start {
                Some(Start::List(start)) if !start.is_empty() => {
                    (Kind::Closure(closure), (1..=start.len()).map(|j| format!("x{j}")).collect())
                }
                _ => {
                    return Err(Error::setting(
                        "start",
                        "a closure needs a `start`, as a list that says how many parameters it has",
                    ));
                }
            },
            (None, None, None) => return Err(Error::new("there is nothing to minimise")),
        };
        Statement::new(kind, names, settings.l1.unwrap_or(0.0), &settings.bounds.clone().unwrap_or_default())
    }

    fn design(&mut self, data: &'a str, scale: Scale, intercept: bool) -> Result<Arc<Design>> {
        if !self.analysed.contains_key(data) {
            let analysed = Analysed::new(self.datasets[data].clone())
                .map_err(|error| error.context(format!("dataset `{data}`")).or_key("data"))?;
            self.analysed.insert(data, analysed);
        }
        let design = || Arc::new(Design::new(self.analysed[data].clone(), scale, intercept));
        Ok(self.designs.entry((data, scale, intercept)).or_insert_with(design).clone())
    }

    /// Finds the references of the problems that `runs` pose, and renumbers those problems from 0.
    pub fn solve(&mut self, runs: &mut [Posed]) -> Result<Vec<Solved<'a>>> {
        let mut needed = indexmap::IndexSet::new();
        runs.iter_mut().for_each(|run| run.problem = needed.insert_full(run.problem).0);
        let mut stated: Vec<_> = self.stated.drain(..).map(|(_, stated)| Some(stated)).collect();
        let stated: Vec<_> = needed.iter().filter_map(|index| stated[*index].take()).collect();
        // What problems share comes first, so that no two threads compute it.
        let designs = || stated.iter().filter_map(|(statement, _)| Some(&statement.fit()?.design));
        designs().try_for_each(|design| design.largest_curvature().map(drop))?;
        let solve = |(statement, settings): (Statement<'a>, &'a Settings)| {
            let start = statement.start(settings.start.as_ref())?;
            let (id, names) = (problem_id(&statement, settings, &start), statement.names.clone().into());
            Ok(Solved { id, names, settings, problem: Problem::new(statement, &start)? })
        };
        // A large problem keeps every thread busy by itself.
        let together = if designs().any(|design| design.scaled.raw.entries() > 1 << 18) { usize::MAX } else { 1 };
        let mut solved = stated.into_par_iter().with_min_len(together).map(solve).collect::<Result<Vec<_>>>()?;
        let mut taken = Taken::default();
        solved.iter_mut().for_each(|Solved { id, .. }| *id = taken.claim(id, |id, copy| format!("{id} ({copy})")));
        Ok(solved)
    }
}

fn require_feasible(statement: &Statement, Usage { settings, family, .. }: Usage) -> Result<()> {
    let (dimension, rows) = (statement.names.len(), statement.fit().map_or(0, |fit| fit.design.rows()));
    let (key, factors) = match family {
        Some(Family::ClosedForm | Family::Newton) => ("method", true),
        _ => ("precompute", settings.precompute == Some(true)),
    };
    if factors && dimension > MAX_FACTORED {
        let [most, size] = [MAX_FACTORED, dimension].map(|count| counted(count as u64, "parameter"));
        let cause =
            format!("this needs a dense matrix over the parameters, for at most {most}, and the model has {size}");
        return Err(
            Error::setting(key, cause).help("`lbfgs`, `cg` and `fista` work at any size, and keep sparse data sparse")
        );
    }
    let most = rows.max(MAX_BATCH as usize);
    require!(
        settings.batch.is_none_or(|batch| batch as usize <= most),
        "batch",
        "`batch` can be at most {most} on this data"
    );
    if settings.inspect.iter().flatten().any(|inspect| *inspect == Inspect::Stationary) {
        let width = statement.prox.upper[0] - statement.prox.lower[0];
        require!(
            dimension == 1 && width > 0.0 && width.is_finite(),
            "inspect",
            "\"stationary\" needs a formula of one parameter, with finite `bounds` to search between"
        );
    }
    Ok(())
}

/// `x=[0,2.5]` for each bound.
pub fn bounds_text(settings: &Settings) -> Vec<String> {
    let text = |(name, range): (&String, &[f64; 2])| {
        format!("{name}=[{},{}]", significant(range[0], 15), significant(range[1], 15))
    };
    settings.bounds.iter().flatten().map(text).collect()
}

/// The dataset or formula, and what is not the default about the problem on it.
fn problem_id(statement: &Statement, settings: &Settings, start: &[f64]) -> String {
    let Some(fit) = statement.fit() else {
        let formula = settings.formula.as_deref().unwrap_or("f").split_whitespace().collect::<Vec<_>>().join(" ");
        let within = bounds_text(settings)
            .iter()
            .map(|bound| format!(", with {}", bound.replace("=[", " in [").replace(',', ", ")))
            .collect::<String>();
        return format!("{formula}, from {}{within}", statement.describe(start, 6));
    };
    let penalty = |key: &str, value: Option<f64>| {
        value.filter(|value| *value > 0.0).map(|value| format!("{key}={}", significant(value, 6)))
    };
    let others = [
        (!fit.model.intercept).then(|| "intercept=false".into()),
        penalty("l1", settings.l1),
        penalty("l2", settings.l2),
        (fit.loss != Loss::default()).then(|| format!("loss={}", fit.loss)),
        (fit.design.scale != Scale::None).then(|| format!("scale={}", super::used::word(fit.design.scale))),
    ];
    let bounds = bounds_text(settings).into_iter().map(|bound| format!("bounds.{bound}"));
    id(settings.data.as_deref().unwrap_or_default(), &bounds.chain(others.into_iter().flatten()).collect::<Vec<_>>())
}
