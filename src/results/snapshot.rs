//! Summaries as insta's `.snap` files, and a fresh summary held against a stored one.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::Results;
use super::changes::{Change, Kind, became};
use super::diff::Tolerance;
use super::groups::Group;
use crate::reference::verdict::Outcome;

/// Marks a snapshot as that of an experiment.
pub const EXPRESSION: &str = "oca summary";

pub fn file(experiment_name: &str, summary: &str) -> String {
    // A JSON string is a YAML one.
    format!("---\nsource: {}\nexpression: {EXPRESSION}\n---\n{summary}", serde_json::Value::from(experiment_name))
}

/// The summary in a snapshot, whatever its line ends.
pub fn summary_in(file: &str) -> String {
    let mut lines = file.trim_end().lines().peekable();
    if lines.next_if_eq(&"---").is_some() {
        lines.by_ref().find(|line| *line == "---");
    }
    lines.map(|line| format!("{line}\n")).collect()
}

fn cells(line: &str) -> Vec<&str> {
    line.split("  ").map(str::trim).filter(|cell| !cell.is_empty()).collect()
}

/// A run's line, with its cells by column.
struct Line<'a> {
    text: &'a str,
    cells: IndexMap<&'a str, &'a str>,
}

fn run_lines(summary: &str) -> IndexMap<&str, Line<'_>> {
    let (mut columns, mut lines) = (Vec::new(), IndexMap::new());
    for text in summary.lines().skip(1) {
        match cells(text) {
            head if head.first() == Some(&"outcome") => columns = head,
            row if row.first().is_some_and(|cell| Outcome::named(cell).is_some()) => {
                let cells: IndexMap<_, _> = columns.iter().copied().zip(row).collect();
                lines.insert(cells.get("run").copied().unwrap_or_default(), Line { text, cells });
            }
            _ => {}
        }
    }
    lines
}

impl Line<'_> {
    fn cell(&self, column: &str) -> &str {
        self.cells.get(column).copied().unwrap_or("-")
    }

    /// "median of 5 seeds: 3 converged, 2 budget", for a group.
    fn tally(&self) -> Option<&str> {
        self.cell("parameters").split_once("; ").map(|(tally, _)| tally)
    }
}

/// A stored summary and a fresh one, without the differences that are allowed.
pub struct Comparison {
    pub stored: String,
    pub fresh: String,
}

impl Comparison {
    /// GPU runs, or with `is_all_tolerant` all runs, need only the same outcome and nearly the same loss.
    pub fn new(stored: &str, results: &Results, is_all_tolerant: bool, rtol: Option<f64>) -> Self {
        let fresh = results.summary();
        let (old_lines, new_lines) = (run_lines(stored), run_lines(&fresh));
        let (mut tolerant, tolerance) = (HashMap::new(), Tolerance { rtol, atol: 0.0 });
        for (problem, runs) in results.by_problem() {
            for group in
                Group::all(&runs).into_iter().filter(|group| is_all_tolerant || group.typical().used.backend == "gpu")
            {
                let (Some(old), Some(new)) = (old_lines.get(&*group.id), new_lines.get(&*group.id)) else { continue };
                let loss = group.median(|run| run.loss);
                // The stored loss has six digits.
                let is_near = |stored: f64| {
                    tolerance.allows((stored - loss).abs() - 5e-6 * stored.abs(), stored.abs(), &group.runs)
                };
                let agrees = ["outcome", "step"].iter().all(|column| old.cell(column) == new.cell(column))
                    && old.tally() == new.tally()
                    && (old.cell("loss") == new.cell("loss")
                        || old.cell("loss").parse().is_ok_and(is_near)
                        || (old.cell("outcome") == "converged" && problem.fits_exactly()));
                tolerant.insert(group.id, agrees.then_some(old.text));
            }
        }
        let agreed = |id: &str| tolerant.get(id).copied().flatten();
        let substitutes: HashMap<_, _> =
            new_lines.iter().filter_map(|(id, line)| Some((line.text, agreed(id)?))).collect();
        // These hold digits that move with the order of summation.
        let is_kept = |line: &&str| match cells(line)[..] {
            ["note", id, ..] => agreed(id).is_none(),
            ["best", id, ..] => !tolerant.contains_key(id),
            _ => true,
        };
        let clean = |summary: &str| -> String {
            summary
                .lines()
                .filter(is_kept)
                .map(|line| format!("{}\n", substitutes.get(line).unwrap_or(&line)))
                .collect()
        };
        Self { stored: clean(stored), fresh: clean(&fresh) }
    }

    pub fn agrees(&self) -> bool {
        self.stored == self.fresh
    }

    pub fn unified_diff(&self) -> String {
        similar::TextDiff::from_lines(&self.stored, &self.fresh).unified_diff().context_radius(2).to_string()
    }

    pub fn changes(&self) -> Vec<Change> {
        let (mut old_lines, mut changes) = (run_lines(&self.stored), Vec::new());
        let alone =
            |run: &str, line: &Line, kind| Change { run: run.into(), kind, details: vec![line.cell("outcome").into()] };
        for (id, new) in run_lines(&self.fresh) {
            let Some(old) = old_lines.swap_remove(id) else {
                changes.push(alone(id, &new, Kind::Added));
                continue;
            };
            let has_diverged = [&old, &new].iter().any(|line| line.cell("outcome") == "diverged");
            let is_shown =
                |column: &&&str| **column != "outcome" && (!has_diverged || ["step", "iterations"].contains(column));
            let differing = new.cells.keys().filter(is_shown).filter(|column| old.cell(column) != new.cell(column));
            let details = differing.map(|column| {
                became(if *column == "step" { "step_size" } else { column }, old.cell(column), new.cell(column))
            });
            if old.text != new.text {
                changes.push(Change::between(id, [old.cell("outcome"), new.cell("outcome")], details.collect()));
            }
        }
        changes.extend(old_lines.iter().map(|(id, line)| alone(id, line, Kind::Removed)));
        changes
    }
}
