//! The top level and the `[[run]]` tables, multiplied out into runs.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::rc::Rc;
use std::sync::Arc;

use toml::{Table, Value};

use super::methods::Methods;
use super::overrides::Override;
use super::settings::Settings;
use super::source::{Origin, Source, decode, unknown_key};
use super::sweep::{Entry, Label, Sweep, too_many_runs};
use super::usage::Usage;
use super::{MAX_RUNS, Run};
use crate::error::{Error, Result};

/// The settings of the top level or of one `[[run]]`, in the file's order.
pub struct Layer {
    pub origin: Origin,
    pub entries: Vec<Entry>,
}

impl Layer {
    /// `others` are the keys beside the settings that this table may have.
    pub fn new(source: &Source, table: &Table, origin: Origin, others: &[&str]) -> Result<Self> {
        let mut layer = Self { origin, entries: Vec::new() };
        let known = [Settings::KEYS, &["sweep"], others].concat();
        for (key, value) in table.iter().filter(|(key, _)| *key != "sweep" && !others.contains(&key.as_str())) {
            if !known.contains(&key.as_str()) {
                return Err(source.blame_within(unknown_key(key, &known), &layer.origin));
            }
            let origin = layer.origin.join(key);
            layer.entries.push(Entry {
                key: key.clone(),
                origin,
                value: Some(value.clone()),
                sweeps: Vec::new(),
                edits: Vec::new(),
            });
        }
        let within = layer.origin.join("sweep");
        match table.get("sweep") {
            None => {}
            Some(Value::Table(sweeps)) => {
                for (path, given) in sweeps {
                    layer
                        .sweep(path, given, within.join(path))
                        .map_err(|error| source.blame_within(error, &within.join(path)))?;
                }
            }
            Some(_) => {
                return Err(
                    source.blame(Error::new("`sweep` is a table, as in `sweep.step_size = [0.1, 0.01]`"), &within)
                );
            }
        }
        Ok(layer)
    }

    /// Adds the sweep of a setting, or of the field that a dotted `path` names.
    pub fn sweep(&mut self, path: &str, given: &Value, origin: Origin) -> Result<()> {
        let (key, field) = path.split_once('.').map_or((path, Vec::new()), |(key, field)| (key, vec![field.into()]));
        if !Settings::KEYS.contains(&key) {
            return Err(unknown_key(key, Settings::KEYS).with_key(""));
        }
        let earlier = self.entries.iter().position(|entry| entry.key == key).map(|index| self.entries.remove(index));
        let mut entry = earlier.unwrap_or(Entry {
            key: key.into(),
            origin: origin.clone(),
            value: None,
            sweeps: Vec::new(),
            edits: Vec::new(),
        });
        for sweep in Sweep::all(key, field, given)? {
            if entry
                .value
                .as_ref()
                .is_some_and(|value| sweep.field.iter().try_fold(value, |value, name| value.get(name)).is_some())
            {
                return Err(Error::new(format!("`{path}` is both set and swept here")).help("remove one of the two"));
            }
            entry.sweeps.push(sweep);
        }
        self.entries.push(Entry { origin, ..entry });
        Ok(())
    }

    pub fn has(&self, key: &str) -> bool {
        self.entries.iter().any(|entry| entry.key == key)
    }

    /// These settings, after those of `top` that they do not replace.
    fn inheriting(&self, top: &Self) -> Self {
        let replaces = |key: &str| self.has(key) || (key == "formula" && self.has("data"));
        let inherited = top.entries.iter().filter(|entry| !replaces(&entry.key));
        Self { origin: self.origin.clone(), entries: inherited.chain(&self.entries).cloned().collect() }
    }
}

/// One value of one setting.
struct Variant {
    settings: Settings,
    labels: Vec<Label>,
    origin: Arc<Origin>,
    is_used: Cell<bool>,
    /// Why the first run that could not use it could not.
    misfit: RefCell<Option<Error>>,
}

struct Axis {
    key: &'static str,
    /// Among the layer's entries.
    position: usize,
    variants: Rc<Vec<Variant>>,
}

pub struct Expansion<'a> {
    pub source: &'a Source,
    pub methods: &'a Methods,
}

/// A run's settings, and which variant of each axis it took.
type Partial = (Settings, Vec<Option<usize>>);

impl Expansion<'_> {
    pub fn runs(&self, top: &Layer, blocks: &[Layer], overrides: &[Override]) -> Result<Vec<Run>> {
        // A default that every run replaces must still be well formed.
        top.entries.iter().try_for_each(|entry| self.variants(entry).map(drop))?;
        let (mut runs, mut all_variants) = (Vec::new(), Vec::new());
        for block in blocks {
            let mut layer = block.inheriting(top);
            overrides.iter().try_for_each(|edit| edit.apply(&mut layer))?;
            let mut axes = Vec::new();
            for key in Settings::KEYS {
                if let Some(position) = layer.entries.iter().position(|entry| entry.key == *key) {
                    axes.push(Axis { key, position, variants: Rc::new(self.variants(&layer.entries[position])?) });
                }
            }
            let mut partials = Vec::new();
            self.descend(&axes, (Settings::default(), Vec::new()), &mut |partial| {
                partials.push(partial);
                if runs.len() + partials.len() <= MAX_RUNS {
                    return Ok(());
                }
                let longest =
                    axes.iter().max_by_key(|axis| axis.variants.len()).map(|axis| &layer.entries[axis.position].origin);
                Err(self.source.blame(too_many_runs(), longest.unwrap_or(&layer.origin)))
            })?;
            let mut order: Vec<_> = (0..axes.len()).collect();
            order.sort_by_key(|index| axes[*index].position);
            partials.sort_by_cached_key(|(_, taken)| order.iter().map(|index| taken[*index]).collect::<Vec<_>>());
            let block = Arc::new(layer.origin);
            runs.extend(partials.into_iter().map(|partial| run(&axes, partial, &block)));
            all_variants.extend(axes.into_iter().map(|axis| axis.variants));
        }
        let variants = || all_variants.iter().flat_map(|variants| variants.iter());
        let used: HashSet<_> =
            variants().filter(|variant| variant.is_used.get()).map(|variant| &variant.origin).collect();
        match variants()
            .filter(|variant| !used.contains(&variant.origin))
            .find_map(|variant| Some((variant.misfit.take()?, variant)))
        {
            Some((misfit, variant)) => Err(self.source.blame(misfit, &variant.origin)),
            None => Ok(runs),
        }
    }

    fn variants(&self, entry: &Entry) -> Result<Vec<Variant>> {
        let choices = entry.choices().map_err(|error| self.source.blame(error, &entry.origin))?;
        let variant = |choice: super::sweep::Choice| {
            let settings = decode::<Settings>(Table::from_iter([(entry.key.clone(), choice.value)]))
                .and_then(|settings| {
                    settings.validate().and(Usage::of(&settings, self.methods).map(drop)).map(|()| settings)
                })
                .map_err(|error| super::blame_setting(self.source, error, &choice.origin))?;
            Ok(Variant {
                settings,
                labels: choice.labels,
                origin: choice.origin.into(),
                is_used: false.into(),
                misfit: None.into(),
            })
        };
        choices.into_iter().map(variant).collect()
    }

    /// Branches on each variant of the next axis that the run can use, and skips the axis if it can use none.
    fn descend(
        &self,
        axes: &[Axis],
        (settings, taken): Partial,
        emit: &mut dyn FnMut(Partial) -> Result<()>,
    ) -> Result<()> {
        let Some(axis) = axes.get(taken.len()) else { return emit((settings, taken)) };
        let mut has_branched = false;
        for (index, variant) in axis.variants.iter().enumerate() {
            let next = settings.overlaid(&variant.settings);
            if let Some(misfit) = Usage::of(&next, self.methods)?.misfit(axis.key, self.methods) {
                variant.misfit.borrow_mut().get_or_insert(misfit);
                continue;
            }
            variant.is_used.set(true);
            has_branched = true;
            self.descend(axes, (next, [&taken[..], &[Some(index)]].concat()), emit)?;
        }
        if has_branched { Ok(()) } else { self.descend(axes, (settings, [&taken[..], &[None]].concat()), emit) }
    }
}

fn run(axes: &[Axis], (settings, taken): Partial, block: &Arc<Origin>) -> Run {
    let chosen = || axes.iter().zip(&taken).filter_map(|(axis, index)| Some((axis.key, &axis.variants[(*index)?])));
    let mut swept: Vec<_> = chosen().flat_map(|(_, variant)| variant.labels.iter().cloned()).collect();
    swept.sort();
    let name = settings.name.as_ref().or(settings.method.as_ref()).map_or("inspect", String::as_str).to_owned();
    let swept: Vec<_> = swept.into_iter().map(|(key, value)| format!("{key}={value}")).collect();
    let origins = chosen().map(|(key, variant)| (key, variant.origin.clone())).collect();
    Run { id: super::id(&name, &swept), name, swept, settings, origins, block: block.clone() }
}
