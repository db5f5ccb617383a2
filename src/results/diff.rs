//! Two sets of results, compared run by run.

use std::collections::HashMap;

use serde_json::Value;

use super::Results;
use super::changes::{Change, Kind, became};
use super::records::{ProblemRecord, Record};
use crate::math::digits::{shortest, significant};
use crate::math::vector::{distance, norm};
use crate::reference::verdict::Outcome;

#[derive(Clone, Copy)]
pub struct Tolerance {
    /// By default, one that suits the runs' dtype.
    pub rtol: Option<f64>,
    pub atol: f64,
}

impl Tolerance {
    pub fn allows(self, difference: f64, size: f64, runs: &[&Record]) -> bool {
        let is_single = runs.iter().any(|run| run.used.dtype == "f32");
        difference <= self.atol + self.rtol.unwrap_or(if is_single { 1e-3 } else { 1e-6 }) * size
    }
}

impl ProblemRecord {
    /// Whether the best loss is zero, so that two good losses may be any ratio apart.
    pub fn fits_exactly(&self) -> bool {
        self.best_loss.is_some_and(|best| best.abs() <= self.gap_floor.max(self.good_gap.unwrap_or(0.0)))
    }
}

pub fn changes(before: &Results, after: &Results, tolerance: Tolerance) -> Vec<Change> {
    let mut earlier: HashMap<_, _> = before.runs.iter().map(|run| (&run.head.run, run)).collect();
    let alone = |run: &Record, kind| Change {
        run: run.head.run.clone(),
        kind,
        details: vec![run.result.outcome.name().into()],
    };
    let mut changes = Vec::new();
    for (problem, runs) in after.by_problem() {
        for run in runs {
            match earlier.remove(&run.head.run) {
                Some(old) => changes.extend(change([old, run], problem, tolerance)),
                None => changes.push(alone(run, Kind::Added)),
            }
        }
    }
    changes.extend(
        before.runs.iter().filter(|run| earlier.contains_key(&run.head.run)).map(|run| alone(run, Kind::Removed)),
    );
    changes.extend(problem_changes(before, after));
    changes
}

/// A problem without runs has only its description, with its optimum and inspections, to show.
fn problem_changes(before: &Results, after: &Results) -> Vec<Change> {
    let [mut earlier, later] = [before, after].map(|results| {
        let alone = results.by_problem().into_iter().filter(|(_, runs)| runs.is_empty());
        alone.map(|(problem, _)| (&problem.problem, &problem.about)).collect::<indexmap::IndexMap<_, _>>()
    });
    let change = |name: &String, kind, details| Change { run: format!("problem {name}"), kind, details };
    let mut changes = Vec::new();
    for (name, about) in later {
        let old = earlier.swap_remove(name);
        let new_lines =
            |old: &[String]| about.iter().filter(|line| !old.contains(line)).map(|line| line.trim().into()).collect();
        changes.extend(match old {
            None => Some(change(name, Kind::Added, Vec::new())),
            Some(old) => (old != about).then(|| change(name, Kind::Values, new_lines(old))),
        });
    }
    changes.into_iter().chain(earlier.keys().map(|name| change(name, Kind::Removed, Vec::new()))).collect()
}

/// Both numbers, with the digits that it takes to tell them apart.
fn apart(name: &str, before: f64, after: f64) -> String {
    let digits = (4..17).find(|digits| significant(before, *digits) != significant(after, *digits)).unwrap_or(17);
    became(name, &significant(before, digits), &significant(after, digits))
}

fn text(value: &Value) -> String {
    match value {
        Value::Null => "unset".into(),
        Value::String(text) => text.clone(),
        Value::Number(number) if number.is_f64() => shortest(number.as_f64().unwrap_or_default()),
        Value::Array(items) if items.len() > 8 => format!("{} values", items.len()),
        Value::Array(items) => format!("[{}]", items.iter().map(text).collect::<Vec<_>>().join(", ")),
        other => other.to_string(),
    }
}

/// Each setting that differs, and whether that changes what the run computes.
fn settings(runs: [&Record; 2]) -> Vec<(String, bool)> {
    let [Ok(Value::Object(before)), Ok(after)] = runs.map(|run| serde_json::to_value(&run.used)) else {
        return Vec::new();
    };
    let describe = |(key, before): (&String, &Value)| {
        let detail = match (before.as_f64(), after[key].as_f64()) {
            _ if key == "data_hash" => "the data differs".into(),
            (Some(old), Some(new)) if before.is_f64() => apart(key, old, new),
            _ => became(key, &text(before), &text(&after[key])),
        };
        (detail, !["backend", "dtype", "trace", "milestones"].contains(&key.as_str()))
    };
    before.iter().filter(|(key, before)| **before != after[*key]).map(describe).collect()
}

fn change(runs @ [old, new]: [&Record; 2], problem: &ProblemRecord, tolerance: Tolerance) -> Option<Change> {
    let (settings, before, after) = (settings(runs), &old.result, &new.result);
    // Another order of summation moves iteration counts, and so does a clock.
    let is_repeatable =
        (&old.used.backend, &old.used.dtype) == (&new.used.backend, &new.used.dtype) && before.stopped_by != "seconds";
    let mut numbers = Vec::new();
    let outcomes = [before.outcome, after.outcome];
    let are_both_exact = outcomes == [Outcome::Converged; 2] && problem.fits_exactly();
    if !outcomes.contains(&Outcome::Diverged) {
        let pairs = [("loss", Some(before.loss), Some(after.loss)), ("test_loss", before.test_loss, after.test_loss)];
        for (name, a, b) in
            pairs.into_iter().filter_map(|(name, a, b)| Some((name, a?, b?))).filter(|_| !are_both_exact)
        {
            if !tolerance.allows((a - b).abs() - problem.gap_floor, a.abs().max(b.abs()), &runs) {
                numbers.push(apart(name, a, b));
            }
        }
        let (moved, size) =
            (distance(&before.parameters, &after.parameters), norm(&before.parameters).max(norm(&after.parameters)));
        if before.parameter_names != after.parameter_names {
            numbers.push("other parameters".into());
        } else if is_repeatable && !tolerance.allows(moved, size, &runs) {
            numbers.push(format!("parameters moved by {}", significant(moved, 2)));
        }
    }
    let [a, b] = [before.iterations, after.iterations];
    let has_changed = outcomes[0] != outcomes[1]
        || !numbers.is_empty()
        || settings.iter().any(|(_, matters)| *matters)
        || (is_repeatable && !tolerance.allows(a.abs_diff(b) as f64, a.max(b) as f64, &runs));
    let iterations = (a != b).then(|| became("iterations", &a.to_string(), &b.to_string()));
    let seconds = became("seconds", &significant(before.seconds, 2), &significant(after.seconds, 2));
    let details = settings.into_iter().map(|(detail, _)| detail).chain(iterations).chain(numbers).chain([seconds]);
    has_changed.then(|| Change::between(&new.head.run, outcomes.map(Outcome::name), details.collect()))
}
