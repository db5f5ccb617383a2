//! `--set KEY=VALUE`: an edit of an experiment from the command line.

use toml::{Table, Value};

use super::expand::Layer;
use super::settings::Settings;
use super::source::{Origin, unknown_key};
use super::sweep::{Entry, set_field};
use crate::error::{Error, Result};

#[derive(Clone, Debug)]
pub struct Override {
    /// As typed, without the option's name.
    pub text: String,
    path: Vec<String>,
    value: Value,
}

impl std::str::FromStr for Override {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let malformed = || Error::new("expected KEY=VALUE, such as stop.iterations=10");
        let (key, value) = text.split_once('=').ok_or_else(malformed)?;
        let (mut path, mut table) = (Vec::new(), format!("{key} = 0").parse::<Table>().map_err(|_| malformed())?);
        while let Some((name, inner)) = table.into_iter().next() {
            path.push(name);
            table = if let Value::Table(inner) = inner { inner } else { Table::new() };
        }
        // The shell has taken the quotes off a string.
        let value = value.trim().parse().unwrap_or_else(|_| Value::String(value.trim().into()));
        if path.is_empty() { Err(malformed()) } else { Ok(Self { text: text.into(), path, value }) }
    }
}

impl Override {
    fn origin(&self) -> Origin {
        Origin::Flag(format!("--set {}", self.text))
    }

    /// Edits the title or a dataset, and says whether it is such an edit.
    pub fn apply_to_file(&self, file: &mut Table) -> Result<bool> {
        let within = |error: Error| error.context(format!("--set {}", self.text));
        match (&*self.path[0], self.path.get(1)) {
            ("title", _) => {}
            ("dataset", Some(name)) => {
                let known: Vec<_> =
                    file.get("dataset").and_then(Value::as_table).into_iter().flat_map(Table::keys).collect();
                if !known.contains(&name) {
                    return Err(within(Error::new(format!("there is no dataset `{name}`")).suggest(name, &known)));
                }
            }
            ("sweep", Some(_)) => return Ok(false),
            (key, _) if Settings::KEYS.contains(&key) => return Ok(false),
            (key, _) => return Err(within(unknown_key(key, Settings::KEYS))),
        }
        set_field(file.entry(&self.path[0]).or_insert(Value::Boolean(false)), &self.path[1..], self.value.clone());
        Ok(true)
    }

    /// The option that set this place in the file, if this is it.
    pub fn covers(&self, origin: &Origin) -> Option<Origin> {
        matches!(origin, Origin::File(path) if path.starts_with(&self.path.join("."))).then(|| self.origin())
    }

    /// Sets or sweeps the field in one `[[run]]`, in place of its value or sweep there.
    pub fn apply(&self, layer: &mut Layer) -> Result<()> {
        let is_sweep = self.path[0] == "sweep";
        let (key, field) = (&self.path[usize::from(is_sweep)], &self.path[usize::from(is_sweep) + 1..]);
        if !layer.has(key) {
            layer.entries.push(Entry {
                key: key.clone(),
                origin: self.origin(),
                value: None,
                sweeps: Vec::new(),
                edits: Vec::new(),
            });
        }
        for entry in layer.entries.iter_mut().filter(|entry| entry.key == *key) {
            entry.origin = self.origin();
            entry.sweeps.retain(|sweep| !sweep.field.starts_with(field));
            match (field, &mut entry.value) {
                _ if !is_sweep => entry.edits.push((field.into(), self.value.clone())),
                ([name], Some(Value::Table(table))) => drop(table.remove(name)),
                _ => entry.value = None,
            }
        }
        if is_sweep {
            layer
                .sweep(&self.path[1..].join("."), &self.value, self.origin())
                .map_err(|error| error.context(format!("--set {}", self.text)))?;
        }
        Ok(())
    }
}
