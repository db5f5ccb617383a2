//! The summary: each problem, a line a run, and the notes. Two or more spaces part a line's cells.

use std::fmt::Write;

use super::Results;
use super::groups::{Contest, Group, tally};
use super::records::{ProblemRecord, Record, RunResult, Used};
use crate::math::digits::{counted, significant};
use crate::reference::verdict::Outcome;

/// A line about a problem or a run, under a tag such as `optimum` or `note`.
pub fn tagged(tag: &str, text: impl std::fmt::Display) -> String {
    format!("  {tag:<10}  {text}")
}

/// `value` to `digits` digits, or that it is below the noise `floor`.
pub fn floored(value: f64, digits: usize, floor: f64) -> String {
    match value {
        _ if !value.is_finite() => "-".into(),
        _ if value.abs() < floor => format!("<{}", significant(floor, 1)),
        _ => significant(value, digits),
    }
}

impl Used {
    /// The step's size, or else its rule.
    pub fn step(&self) -> String {
        self.step_size.map(|size| significant(size, 4)).or(self.step_rule.clone()).unwrap_or("-".into())
    }
}

impl ProblemRecord {
    pub fn lines(&self) -> Vec<String> {
        [format!("problem  {}", self.problem)].into_iter().chain(self.about.iter().cloned()).collect()
    }

    pub fn gap_text(&self, gap: f64) -> String {
        floored(gap, 2, self.gap_floor)
    }

    /// A function's parameters have no units, so one below the noise is zero.
    pub fn parameter_text(&self, value: f64) -> String {
        significant(if self.rows.is_none() && value.abs() < self.distance_floor { 0.0 } else { value }, 6)
    }
}

impl Results {
    pub fn summary(&self) -> String {
        let mut text = format!("{}\n", self.provenance.title);
        for (problem, runs) in self.by_problem() {
            let groups = Group::all(&runs);
            let notes =
                groups.iter().filter_map(|group| Some(tagged("note", format!("{}  {}", group.id, group_note(group)?))));
            for block in [problem.lines(), winners(problem, &groups), table(problem, &groups), notes.collect()] {
                if !block.is_empty() {
                    let _ = writeln!(text, "\n{}", block.join("\n"));
                }
            }
        }
        text
    }
}

/// The note of the middle run, or else of the worst that has one.
pub fn group_note(group: &Group) -> Option<String> {
    let run =
        [group.typical()].into_iter().chain(group.runs.iter().rev().copied()).find(|run| run.result.note.is_some())?;
    let seed = run.used.seed.filter(|_| group.runs.len() > 1).map(|seed| format!("with seed {seed}, "));
    Some(seed.unwrap_or_default() + run.result.note.as_ref()?)
}

/// The winner's id, or the contest's where none won, and why.
pub fn verdict(problem: &ProblemRecord, contest: &Contest) -> (String, String) {
    let Some(winner) = contest.winner else { return (contest.id.clone(), "no winner: every setting diverged".into()) };
    let (epochs, median) =
        (winner.median(RunResult::epochs_to_tolerance), if winner.runs.len() > 1 { "median " } else { "" });
    let measure = if problem.best_loss.is_some() { "gap" } else { "loss" };
    let merit = match epochs {
        f64::INFINITY => format!("{median}{measure} {}", problem.gap_text(winner.median(RunResult::badness))),
        _ => format!("{median}{} epochs to its tolerance", significant(epochs, 4)),
    };
    let field = format!(", the best of {}", counted(contest.entrants.len() as u64, "setting"));
    let parts = [merit + if contest.entrants.len() > 1 { &field } else { "" }].into_iter().chain(contest.edges());
    (winner.id.clone(), parts.collect::<Vec<_>>().join("; "))
}

fn winners(problem: &ProblemRecord, groups: &[Group]) -> Vec<String> {
    let line = |contest: &Contest| {
        let (id, why) = verdict(problem, contest);
        tagged("best", format!("{id}  {why}"))
    };
    Contest::all(groups).iter().map(line).collect()
}

struct Field {
    name: &'static str,
    width: usize,
    value: fn(&RunResult) -> Option<f64>,
    digits: usize,
    floor: f64,
}

fn fields(problem: &ProblemRecord, runs: &[&Record]) -> Vec<Field> {
    let field = |name, width, value, digits, floor| Field { name, width, value, digits, floor };
    let mut fields = vec![
        match problem.rows {
            Some(_) => field("epochs", 7, |run| Some(run.epochs), 6, 0.0),
            None => field("evaluations", 11, |run| Some(run.evaluations as f64), 12, 0.0),
        },
        field("loss", 12, |run| Some(run.loss), 6, problem.gap_floor),
        field("gap", 7, |run| run.gap, 2, problem.gap_floor),
        field("gradient", 8, |run| Some(run.gradient_norm), 2, problem.gradient_floor),
        field("distance", 8, |run| run.distance, 2, problem.distance_floor),
    ];
    if runs.iter().any(|run| run.result.test_loss.is_some()) {
        fields.push(field("test_loss", 11, |run| run.test_loss, 6, problem.gap_floor));
    }
    if runs.iter().any(|run| run.result.test_accuracy.is_some()) {
        fields.push(field("accuracy", 8, |run| run.test_accuracy, 4, 0.0));
    }
    fields
}

fn table(problem: &ProblemRecord, groups: &[Group]) -> Vec<String> {
    let Some(first) = groups.first() else { return Vec::new() };
    let fields = fields(problem, &first.runs);
    // The id comes late, so that a long one moves only what follows it.
    let line = |[outcome, step, iterations]: [&str; 3], cells: Vec<String>, id: &str, tail: &str| {
        let cells: String =
            fields.iter().zip(cells).map(|(field, cell)| format!("  {cell:<0$}", field.width)).collect();
        let width = id.chars().count().next_multiple_of(8).max(16);
        format!("  {outcome:<10}  {step:<9}  {iterations:<10}{cells}  {id:<width$}  {tail}").trim_end().to_owned()
    };
    let row = |group: &Group| {
        let Record { used, result, .. } = group.typical();
        let cell = |field: &Field| {
            floored(group.median(|run| (field.value)(run).unwrap_or(f64::NAN)), field.digits, field.floor)
        };
        let iterations = Some(group.median(|run| run.iterations as f64)).filter(|median| median.is_finite());
        let iterations = iterations.map_or(result.iterations, |median| median.round() as u64).to_string();
        line(
            [result.outcome.name(), &used.step(), &iterations],
            fields.iter().map(cell).collect(),
            &group.id,
            &tail(problem, group),
        )
    };
    let head = line(
        ["outcome", "step", "iterations"],
        fields.iter().map(|field| field.name.into()).collect(),
        "run",
        "parameters",
    );
    [head].into_iter().chain(groups.iter().map(row)).collect()
}

fn tail(problem: &ProblemRecord, group: &Group) -> String {
    const MOST: usize = 6;
    match group.runs[..] {
        [only] if only.result.outcome == Outcome::Diverged => String::new(),
        [only] => {
            let shown = only.result.parameters.iter().take(MOST).map(|value| problem.parameter_text(*value));
            shown.chain((only.result.parameters.len() > MOST).then(|| "…".into())).collect::<Vec<_>>().join(", ")
        }
        _ => {
            let end = |run: &Record| {
                if run.result.outcome == Outcome::Diverged {
                    "∞".into()
                } else {
                    problem.gap_text(run.result.badness())
                }
            };
            let measure = if problem.best_loss.is_some() { "gap" } else { "loss" };
            let (count, counts) = (group.runs.len(), tally(group.runs.iter().copied()));
            format!(
                "median of {count} seeds: {counts}; {measure} {} to {}",
                end(group.runs[0]),
                end(group.runs[count - 1])
            )
        }
    }
}
