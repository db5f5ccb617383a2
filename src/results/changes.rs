//! How runs changed between two versions, as text or as Markdown.

use std::fmt::Write;

pub struct Change {
    pub run: String,
    pub kind: Kind,
    /// Such as "step_size 0.0005 → 0.001".
    pub details: Vec<String>,
}

/// In the order that a reviewer should read them.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Outcome { from: String, to: String },
    Values,
    Added,
    Removed,
}

/// "name before → after"
pub fn became(name: &str, before: &str, after: &str) -> String {
    format!("{name} {before} → {after}")
}

impl Change {
    pub fn between(run: &str, [from, to]: [&str; 2], details: Vec<String>) -> Self {
        let kind = if from == to { Kind::Values } else { Kind::Outcome { from: from.into(), to: to.into() } };
        Self { run: run.into(), kind, details }
    }

    fn headline(&self) -> String {
        match &self.kind {
            Kind::Outcome { from, to } => format!("{from} → {to}"),
            Kind::Values => "changed".into(),
            Kind::Added => "added".into(),
            Kind::Removed => "removed".into(),
        }
    }
}

fn sorted(changes: &[Change]) -> Vec<&Change> {
    let mut sorted: Vec<_> = changes.iter().collect();
    sorted.sort_by_key(|change| &change.kind);
    sorted
}

pub fn as_text(changes: &[Change]) -> String {
    let line = |change: &Change| {
        format!("{}: {}\n", change.run, [&[change.headline()], &change.details[..]].concat().join("; "))
    };
    sorted(changes).into_iter().map(line).collect()
}

pub fn as_markdown(changes: &[Change]) -> String {
    let mut text = String::from(if changes.is_empty() { "" } else { "| run | change | details |\n|---|---|---|\n" });
    for change in sorted(changes) {
        let strong = if matches!(change.kind, Kind::Outcome { .. }) { "**" } else { "" };
        let [run, headline, details] =
            [change.run.clone(), change.headline(), change.details.join("; ")].map(|cell| escaped(&cell));
        let _ = writeln!(text, "| {run} | {strong}{headline}{strong} | {details} |");
    }
    text
}

/// Text that Markdown shows as it is, on one line.
pub fn escaped(text: &str) -> String {
    let characters: Vec<_> = text.chars().collect();
    let is_in_word = |at: usize| {
        at > 0 && [at - 1, at + 1].iter().all(|at| characters.get(*at).is_some_and(|c| c.is_alphanumeric()))
    };
    let escape = |(at, c): (usize, &char)| match c {
        '<' => "&lt;".into(),
        '>' => "&gt;".into(),
        '&' => "&amp;".into(),
        '_' if is_in_word(at) => c.to_string(),
        '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' | '$' | '!' => format!("\\{c}"),
        _ if c.is_control() => " ".into(),
        _ => c.to_string(),
    };
    characters.iter().enumerate().map(escape).collect()
}
