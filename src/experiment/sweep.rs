//! One setting of the top level or of a run, with its sweeps: the values that it stands for.

use schemars::JsonSchema;
use serde::Deserialize;
use toml::{Table, Value};

use super::MAX_RUNS;
use super::source::{Origin, decode};
use crate::error::{Error, Result, require};
use crate::math::digits::{counted, rounded, shortest, significant};

/// A swept field and its value, as a run's id shows them.
pub type Label = (String, String);

#[derive(Clone)]
pub struct Entry {
    pub key: String,
    pub origin: Origin,
    pub value: Option<Value>,
    pub sweeps: Vec<Sweep>,
    /// Fields that options set, in every value.
    pub edits: Vec<(Vec<String>, Value)>,
}

#[derive(Clone)]
pub struct Sweep {
    /// The field within the setting. Empty for all of it.
    pub field: Vec<String>,
    values: Vec<Value>,
    /// Enough to tell the values apart in ids.
    digits: usize,
}

/// Evenly spaced values, both ends included.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Spaced {
    /// The first and last of values with a constant ratio.
    log: Option<[f64; 2]>,
    /// The first and last of values with a constant difference.
    linear: Option<[f64; 2]>,
    /// How many values.
    #[serde(deserialize_with = "crate::math::digits::whole")]
    count: usize,
}

pub fn too_many_runs() -> Error {
    Error::new(format!("the sweeps make more than the limit of {}", counted(MAX_RUNS as u64, "run")))
}

impl Spaced {
    fn values(&self) -> Result<Vec<f64>> {
        let ([first, last], key) = match (self.log, self.linear) {
            (Some(ends), None) => (ends, "log"),
            (None, Some(ends)) => (ends, "linear"),
            _ => return Err(Error::new("a sweep has one of `log` and `linear`")),
        };
        require!(first.is_finite() && last.is_finite(), key, "a sweep's ends must be finite");
        require!(key == "linear" || (first > 0.0 && last > 0.0), key, "a `log` sweep's ends must be above 0");
        require!(self.count > 0, "count", "`count` must be at least 1");
        if self.count > MAX_RUNS {
            return Err(too_many_runs().or_key("count"));
        }
        let between = |a: f64, b: f64, k: usize| {
            let steps = (self.count - 1).max(1) as f64;
            (a * (steps - k as f64) + b * k as f64) / steps
        };
        let value = |k: usize| match key {
            _ if k == 0 => first,
            _ if k + 1 == self.count => last,
            // Rounded, so that the middle of 0.001 and 0.1 is 0.01.
            "log" => rounded(libm::exp10(between(libm::log10(first), libm::log10(last), k)), 14),
            _ => rounded(between(first, last, k), 14),
        };
        Ok((0..self.count).map(value).collect())
    }
}

impl Sweep {
    /// The sweeps that `given`, the value of `sweep.KEY`, holds.
    pub fn all(key: &str, field: Vec<String>, given: &Value) -> Result<Vec<Self>> {
        let path = || [key].into_iter().chain(field.iter().map(String::as_str)).collect::<Vec<_>>().join(".");
        let within = |error: Error| {
            let key = field.iter().map(String::as_str).chain(error.key()).collect::<Vec<_>>().join(".");
            error.with_key(&key)
        };
        match given {
            Value::Array(values) if values.is_empty() => {
                Err(within(Error::new(format!("the sweep of `{}` is empty", path()))))
            }
            Value::Array(values) => Ok(vec![Self { field, values: values.clone(), digits: 17 }]),
            Value::Table(table) if ["log", "linear", "count"].iter().any(|key| table.contains_key(*key)) => {
                let mut numbers = decode::<Spaced>(table.clone()).and_then(|spaced| spaced.values()).map_err(within)?;
                let is_whole = ["batch", "seed", "memory", "inner", "trace", "stop.iterations", "decay.cosine"]
                    .contains(&&*path());
                numbers.iter_mut().filter(|_| is_whole).for_each(|number| *number = number.round());
                numbers.dedup();
                let tells_apart = |digits: &usize| {
                    numbers.windows(2).all(|pair| rounded(pair[0], *digits) != rounded(pair[1], *digits))
                };
                let digits = (6..17).find(tells_apart).unwrap_or(17);
                let value =
                    |number: &f64| if is_whole { Value::Integer(*number as i64) } else { Value::Float(*number) };
                Ok(vec![Self { field, values: numbers.iter().map(value).collect(), digits }])
            }
            Value::Table(table) => {
                let inner = table
                    .iter()
                    .map(|(name, given)| Self::all(key, [&field[..], std::slice::from_ref(name)].concat(), given));
                Ok(inner.collect::<Result<Vec<_>>>()?.concat())
            }
            _ => Err(within(Error::new(format!("the sweep of `{}` is a single value", path())))
                .help("a sweep is a list, `{ log = [a, b], count = n }` or `{ linear = [a, b], count = n }`")),
        }
    }
}

/// One of an entry's values.
pub struct Choice {
    pub value: Value,
    pub labels: Vec<Label>,
    pub origin: Origin,
}

impl Entry {
    /// Every combination of the entry's sweeps, the first varying slowest.
    pub fn choices(&self) -> Result<Vec<Choice>> {
        if self.sweeps.iter().fold(1, |count: usize, sweep| count.saturating_mul(sweep.values.len())) > MAX_RUNS {
            return Err(too_many_runs());
        }
        let value = self.value.clone().unwrap_or(Value::Table(Table::new()));
        let mut choices = vec![Choice { value, labels: Vec::new(), origin: self.origin.clone() }];
        for sweep in &self.sweeps {
            let vary = |choice: &Choice, index: usize| {
                let (mut value, mut labels) = (choice.value.clone(), choice.labels.clone());
                self.set(&mut value, &sweep.field, &sweep.values[index]);
                label(&self.path(&sweep.field), &sweep.values[index], sweep.digits, &mut labels);
                Choice {
                    value,
                    labels,
                    origin: if sweep.field.is_empty() { self.origin.join(index) } else { self.origin.clone() },
                }
            };
            choices =
                choices.iter().flat_map(|choice| (0..sweep.values.len()).map(|index| vary(choice, index))).collect();
        }
        for choice in &mut choices {
            for (field, value) in &self.edits {
                self.set(&mut choice.value, field, value);
                let path = self.path(field);
                choice
                    .labels
                    .iter_mut()
                    .filter(|(key, _)| *key == path)
                    .for_each(|(_, shown)| *shown = text(value, 17));
            }
        }
        Ok(choices)
    }

    fn path(&self, field: &[String]) -> String {
        [std::slice::from_ref(&self.key), field].concat().join(".")
    }

    fn set(&self, setting: &mut Value, field: &[String], value: &Value) {
        // These tables hold one of several forms, so a field replaces the form.
        if ["decay", "loss"].contains(&&*self.key) {
            *setting = Value::Table(Table::new());
        }
        set_field(setting, field, value.clone());
    }
}

pub fn set_field(mut within: &mut Value, field: &[String], value: Value) {
    for name in field {
        if !within.is_table() {
            *within = Value::Table(Table::new());
        }
        let Value::Table(table) = within else { return };
        within = table.entry(name).or_insert(Value::Table(Table::new()));
    }
    *within = value;
}

fn label(path: &str, value: &Value, digits: usize, labels: &mut Vec<Label>) {
    match value {
        Value::Table(table) if !table.is_empty() => {
            table.iter().for_each(|(key, value)| label(&format!("{path}.{key}"), value, digits, labels))
        }
        _ => labels.push((path.into(), text(value, digits))),
    }
}

fn text(value: &Value, digits: usize) -> String {
    match value {
        Value::String(text) => text.split_whitespace().collect::<Vec<_>>().join(" "),
        Value::Float(number) if digits == 17 => shortest(*number),
        Value::Float(number) => significant(*number, digits),
        Value::Array(items) => {
            format!("[{}]", items.iter().map(|item| text(item, digits)).collect::<Vec<_>>().join(","))
        }
        other => other.to_string(),
    }
}
