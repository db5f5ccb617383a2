//! The commands that read results folders: `oca diff` and `oca report`.

use std::path::PathBuf;

use super::selection::lock;
use super::{Exit, console, non_negative};
use crate::error::Result;
use crate::experiment::keep_named;
use crate::math::digits::{counted, significant};
use crate::report::{self, Format};
use crate::results::Results;
use crate::results::changes::{as_markdown, as_text};
use crate::results::diff::{Tolerance, changes};
use crate::results::folder::{FIGURES, REPORT};

#[derive(clap::Args)]
pub struct Diff {
    /// The earlier results folder
    before: PathBuf,
    /// The later one
    after: PathBuf,
    /// The relative difference to allow [default: 1e-6, or 1e-3 for runs in f32]
    #[arg(long, value_parser = non_negative)]
    rtol: Option<f64>,
    /// The absolute difference to allow
    #[arg(long, value_parser = non_negative, default_value_t = 0.0)]
    atol: f64,
    /// Print a Markdown table, for a pull request or a job summary
    #[arg(long)]
    markdown: bool,
}

impl Diff {
    pub fn execute(self) -> Result<Exit> {
        let (before, after) = (Results::open(&self.before)?, Results::open(&self.after)?);
        let changes = changes(&before, &after, Tolerance { rtol: self.rtol, atol: self.atol });
        let [earlier, later] =
            [&before, &after].map(|results| significant(results.runs.iter().map(|run| run.result.seconds).sum(), 2));
        let count = match changes.len() {
            0 => format!("no difference in {}", counted(after.runs.len() as u64, "run")),
            count => counted(count as u64, "difference"),
        };
        let table = if self.markdown { as_markdown(&changes) } else { as_text(&changes) };
        console::print(format!("{table}\n{count}; solve time {earlier} s → {later} s\n").trim_start())?;
        Ok(Exit::differs_if(!changes.is_empty()))
    }
}

#[derive(clap::Args)]
pub struct Report {
    /// A results folder
    folder: PathBuf,
    /// Draw only the runs with this name or id
    #[arg(long, value_name = "NAME")]
    only: Vec<String>,
    /// The figures' format
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

impl Report {
    pub fn execute(self) -> Result<()> {
        let mut results = Results::open(&self.folder)?;
        keep_named(&mut results.runs, &self.only, |run| [&run.head.name, &run.head.run])?;
        if !self.only.is_empty() {
            results.problems.retain(|problem| results.runs.iter().any(|run| run.head.problem == problem.problem));
        }
        let files = console::with_progress("drawing", |_| report::files(&results, self.format))?;
        lock(&self.folder, false)?.publish(&files, false)?;
        let (page, figures) = (self.folder.join(REPORT), self.folder.join(FIGURES));
        let count = counted(files.len() as u64 - 1, "figure");
        console::say(format!("report: {}, with {count} in {}", page.display(), figures.display()));
        Ok(())
    }
}
