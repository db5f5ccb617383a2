//! Experiment files: their datasets and runs, checked and multiplied out.

pub mod datasets;
mod expand;
pub mod methods;
pub mod overrides;
pub mod schema;
pub mod settings;
mod source;
mod sweep;
pub mod usage;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;
use toml::{Table, Value};

use crate::data::Dataset;
use crate::error::{Error, Result, require};
use datasets::{Described, Loader};
use expand::{Expansion, Layer};
use methods::Methods;
use overrides::Override;
use settings::{Settings, require_plain};
use source::{Origin, Source};
use usage::Usage;

pub const MAX_RUNS: usize = 100_000;

pub struct Experiment {
    pub title: String,
    pub runs: Vec<Run>,
    pub overrides: Vec<Override>,
    source: Source,
    /// That paths are relative to.
    folder: PathBuf,
    datasets: IndexMap<String, Described>,
}

/// One combination of settings. Without a method, it only states a problem or inspects it.
pub struct Run {
    pub id: String,
    pub name: String,
    /// `key=value` for each swept field, sorted.
    pub swept: Vec<String>,
    /// Only those that the run uses.
    pub settings: Settings,
    origins: Vec<(&'static str, Arc<Origin>)>,
    block: Arc<Origin>,
}

/// `name[a=1,b=2]`
pub fn id<S: AsRef<str>>(name: &str, swept: &[S]) -> String {
    if swept.is_empty() {
        name.into()
    } else {
        format!("{name}[{}]", swept.iter().map(S::as_ref).collect::<Vec<_>>().join(","))
    }
}

/// Whether a swept `key=value` is of `setting` or of a field of it.
pub fn sweeps(label: &str, setting: &str) -> bool {
    label.strip_prefix(setting).is_some_and(|rest| rest.starts_with(['=', '.']))
}

impl Run {
    /// A run that no file describes.
    pub fn of(settings: Settings) -> Self {
        let name = settings.name.clone().or(settings.method.clone()).unwrap_or_default();
        Self {
            id: name.clone(),
            name,
            swept: Vec::new(),
            settings,
            origins: Vec::new(),
            block: Origin::File(String::new()).into(),
        }
    }
}

/// Points an error in a setting, or in a field of it, at the place where that setting's value is.
fn blame_setting(source: &Source, error: Error, origin: &Origin) -> Error {
    let field = error.key().and_then(|key| key.split_once('.')).map(|(_, field)| origin.join(field));
    source.blame(error, field.as_ref().unwrap_or(origin))
}

impl Experiment {
    pub fn open(path: &Path, overrides: &[Override], methods: &Methods) -> Result<Self> {
        if path.is_dir() {
            return Err(Error::new(format!("{} is a folder, where an experiment file is needed", path.display())));
        }
        const LARGEST: u64 = 16 << 20;
        if path.metadata().is_ok_and(|file| file.len() > LARGEST) {
            return Err(Error::new(format!("{} is too large to be an experiment file", path.display())));
        }
        Self::parse(crate::load::text(path)?, path, overrides, methods)
    }

    pub fn parse(text: String, path: &Path, overrides: &[Override], methods: &Methods) -> Result<Self> {
        let source = Source { name: path.display().to_string(), text };
        let mut file = source.parse()?;
        let mut edits = Vec::new();
        for edit in overrides {
            if !edit.apply_to_file(&mut file)? {
                edits.push(edit.clone());
            }
        }
        let mut experiment = Self {
            title: path.file_stem().unwrap_or_default().to_string_lossy().into(),
            runs: Vec::new(),
            overrides: overrides.into(),
            folder: path.parent().unwrap_or(path).into(),
            datasets: IndexMap::new(),
            source,
        };
        experiment.read_head(&file).map_err(|error| experiment.blame_file(error, ""))?;
        experiment.read_runs(&file, &edits, methods)?;
        Ok(experiment)
    }

    fn read_head(&mut self, file: &Table) -> Result<()> {
        if let Some(title) = file.get("title") {
            let title = title.as_str().ok_or(Error::setting("title", "`title` is text, in quotes"))?;
            self.title = title.split_whitespace().collect::<Vec<_>>().join(" ");
        }
        let unnamed = || Error::setting("dataset", "each dataset is a table with a name, as in `[dataset.train]`");
        let Some(tables) = file.get("dataset") else { return Ok(()) };
        let tables = tables
            .as_table()
            .filter(|tables| !tables.contains_key("generate") || tables["generate"].get("rows").is_none())
            .ok_or_else(unnamed)?;
        let names: Vec<_> = tables.keys().collect();
        for (name, table) in tables {
            let within = |error: Error| {
                let key = format!("dataset.{name}.{}", error.key().unwrap_or_default());
                error.with_key(&key)
            };
            require_plain(name, "").map_err(within)?;
            self.datasets
                .insert(name.clone(), Described::new(table.as_table().ok_or_else(unnamed)?, &names).map_err(within)?);
        }
        Ok(())
    }

    fn read_runs(&mut self, file: &Table, edits: &[Override], methods: &Methods) -> Result<()> {
        let (source, root) = (&self.source, Origin::File(String::new()));
        let mut top = Layer::new(source, file, root.clone(), &["title", "dataset", "run"])?;
        let blocks = match file.get("run") {
            None => vec![Layer { origin: root.clone(), entries: Vec::new() }],
            Some(Value::Array(tables)) if !tables.is_empty() && tables.iter().all(Value::is_table) => {
                let layer = |(index, table)| Layer::new(source, table, root.join("run").join(index), &[]);
                tables.iter().filter_map(Value::as_table).enumerate().map(layer).collect::<Result<_>>()?
            }
            Some(_) => {
                return Err(source.blame(
                    Error::new("each run is a table under `[[run]]`, with double brackets"),
                    &root.join("run"),
                ));
            }
        };
        if self.datasets.len() > 1
            && !file.contains_key("run")
            && !["method", "data", "formula"].iter().any(|key| top.has(key))
        {
            top.sweep("data", &self.datasets.keys().map(String::as_str).collect::<Vec<_>>().into(), root)?;
        }
        let mut runs = Expansion { source, methods }.runs(&top, &blocks, edits)?;
        let mut ids = HashSet::new();
        for run in &mut runs {
            self.complete(run, file.contains_key("run"), methods).map_err(|error| self.blame(run, error))?;
            if run.settings.method.is_some() && !ids.insert(run.id.clone()) {
                let error = Error::setting("name", format!("two runs are called `{}`", run.id));
                return Err(
                    self.blame(run, error.help("give each `[[run]]` its own `name`, and list each swept value once"))
                );
            }
        }
        self.require_tunable(&runs)?;
        self.runs = runs;
        Ok(())
    }

    fn complete(&self, Run { settings, .. }: &mut Run, is_listed: bool, methods: &Methods) -> Result<()> {
        require!(
            !is_listed || settings.method.is_some() || settings.inspect.is_some(),
            "method",
            "this run has no `method`"
        );
        let names: Vec<_> = self.datasets.keys().collect();
        match (&settings.formula, &settings.data, &names[..]) {
            (Some(_), ..) => {}
            (_, Some(name), _) if names.contains(&name) => {}
            (_, Some(name), _) => {
                return Err(Error::setting("data", format!("there is no dataset `{name}`")).suggest(name, &names));
            }
            (_, None, [only]) => settings.data = Some(only.to_string()),
            (_, None, []) => {
                return Err(
                    Error::new("there is nothing to minimise").help("add a `formula`, or a `[dataset.NAME]` table")
                );
            }
            (_, None, _) => {
                return Err(Error::new("there are several datasets, so `data` must name one")
                    .help(format!("they are {}", crate::error::list(names))));
            }
        }
        Usage::of(settings, methods)?.require_solvable(methods)
    }

    fn require_tunable(&self, runs: &[Run]) -> Result<()> {
        let mut tuned = IndexMap::new();
        for run in runs {
            for setting in run.settings.best.iter().flat_map(|names| names.all()) {
                let (_, is_swept) = tuned.entry((setting, run.origin("best"))).or_insert((run, false));
                *is_swept |= run.swept.iter().any(|label| sweeps(label, setting));
            }
        }
        let of_problem = ["data", "formula", "loss", "intercept", "scale", "l1", "l2", "bounds"];
        for ((setting, _), (run, is_swept)) in tuned {
            let cause = match setting.split('.').next().unwrap_or_default() {
                "seed" => "which is chance, and nothing to tune",
                key if of_problem.contains(&key) => "which changes the problem, so its runs' gaps do not compare",
                // An option may have pinned it.
                _ if !is_swept && self.overrides.is_empty() => "which is not swept",
                _ => continue,
            };
            return Err(self.blame(run, Error::setting("best", format!("`best` names `{setting}`, {cause}"))));
        }
        Ok(())
    }

    /// Keeps the runs that have one of these names or ids.
    pub fn keep_only(&mut self, names: &[String]) -> Result<()> {
        keep_named(&mut self.runs, names, |run| [&run.name, &run.id])
    }

    /// Whether a dataset comes from this file.
    pub fn reads(&self, file: &Path) -> bool {
        let mut paths = self.datasets.values().filter_map(|dataset| dataset.recipe.path.as_ref());
        paths.any(|path| same_file::is_same_file(self.folder.join(path), file).unwrap_or(false))
    }

    pub fn text(&self) -> &str {
        &self.source.text
    }

    /// Makes the datasets that have these names, and no others but those that they come from.
    pub fn datasets<'a>(&'a self, names: impl IntoIterator<Item = &'a str>) -> Result<HashMap<&'a str, Dataset>> {
        let mut loader = Loader { described: &self.datasets, folder: &self.folder, loaded: HashMap::new() };
        let load = |name: &'a str| {
            if !self.datasets.contains_key(name) {
                let known: Vec<_> = self.datasets.keys().collect();
                return Err(Error::new(format!("{} has no dataset `{name}`", self.source.name)).suggest(name, &known));
            }
            Ok((name, loader.load(name).map_err(|error| self.blame_file(error, "dataset"))?))
        };
        names.into_iter().map(load).collect()
    }

    fn blame_file(&self, error: Error, table: &str) -> Error {
        let origin = Origin::File(table.into()).join(error.key().unwrap_or_default());
        self.source.blame(error, &self.overrides.iter().find_map(|edit| edit.covers(&origin)).unwrap_or(origin))
    }

    /// Points an error of `run` at the setting that it blames, or else at the run.
    pub fn blame(&self, run: &Run, error: Error) -> Error {
        match error.key().and_then(|key| run.origin(key.split('.').next()?)) {
            Some(origin) => blame_setting(&self.source, error, origin),
            None => self.source.blame(error, &run.block),
        }
    }
}

impl Run {
    fn origin(&self, setting: &str) -> Option<&Origin> {
        self.origins.iter().find(|(key, _)| *key == setting).map(|(_, origin)| &**origin)
    }
}

/// Keeps the runs whose name or id is `wanted`, or all if none is. Fails if one that is wanted is not there.
pub fn keep_named<T>(runs: &mut Vec<T>, wanted: &[String], name_and_id: fn(&T) -> [&String; 2]) -> Result<()> {
    if let Some(unknown) = wanted.iter().find(|wanted| !runs.iter().any(|run| name_and_id(run).contains(wanted))) {
        let names: indexmap::IndexSet<_> = runs.iter().map(|run| name_and_id(run)[0]).collect();
        let error = Error::new(format!("--only {unknown}: no run has that name"));
        return Err(error.suggest(unknown, &Vec::from_iter(names)));
    }
    runs.retain(|run| wanted.is_empty() || name_and_id(run).iter().any(|name| wanted.contains(name)));
    Ok(())
}
