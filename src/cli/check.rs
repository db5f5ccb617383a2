//! `oca check`

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::selection::{Selection, beside, prepare};
use super::{Exit, console, non_negative};
use crate::error::{Error, Result};
use crate::experiment::methods::Methods;
use crate::experiment::settings::Backend;
use crate::math::digits::counted;
use crate::pipeline::Options;
use crate::results::Results;
use crate::results::changes::{as_markdown, as_text, escaped};
use crate::results::folder::write_whole;
use crate::results::snapshot::{self, Comparison};

const SNAPSHOTS: &str = "snapshots";

#[derive(clap::Args)]
pub struct Check {
    /// Experiment files, or folders to search for them
    #[arg(required = true)]
    paths: Vec<PathBuf>,
    /// Make the fresh summaries the snapshots, and remove orphaned ones
    #[arg(long, conflicts_with = "backend")]
    accept: bool,
    /// Run on this backend, and compare by outcome and loss
    #[arg(long)]
    backend: Option<Backend>,
    /// The relative difference in the loss that GPU runs may have [default: 1e-6, or 1e-3 in f32]
    #[arg(long, value_parser = non_negative)]
    rtol: Option<f64>,
    /// Print Markdown, for a pull request or a job summary
    #[arg(long)]
    markdown: bool,
}

enum Finding {
    Agrees,
    Accepted,
    Removed,
    Changed(Comparison),
    /// There is no snapshot to hold this against.
    Missing(Comparison),
    Orphaned,
    FailedInspection(String),
    Broken(Error),
}

impl Finding {
    fn status(&self) -> (&'static str, Exit) {
        match self {
            Self::Agrees => ("ok", Exit::Done),
            Self::Accepted => ("accepted", Exit::Done),
            Self::Removed => ("removed", Exit::Done),
            Self::Changed(_) => ("changed", Exit::Differs),
            Self::Missing(_) => ("missing", Exit::Differs),
            Self::Orphaned => ("orphaned", Exit::Differs),
            Self::FailedInspection(_) => ("failed", Exit::Differs),
            Self::Broken(_) => ("failed", Exit::Failed),
        }
    }

    fn text(&self, path: &str) -> String {
        let details = match self {
            Self::Changed(comparison) => {
                format!("\n{}\n{}", comparison.unified_diff(), as_text(&comparison.changes()))
            }
            Self::Missing(_) => ": it has no snapshot".into(),
            Self::Orphaned => ": no experiment has this snapshot's name".into(),
            Self::FailedInspection(summary) => format!(": a gradient failed its inspection\n{summary}"),
            _ => String::new(),
        };
        format!("{:<8}  {path}{details}\n", self.status().0)
    }

    fn markdown(&self, path: &str) -> String {
        // Indented, so that nothing in it can end the block.
        let code = |text: &str| text.lines().map(|line| format!("    {line}\n")).collect::<String>();
        let details = match self {
            Self::Changed(comparison) | Self::Missing(comparison) => format!(
                "{}\n<details><summary>The summary's diff</summary>\n\n{}\n</details>\n",
                as_markdown(&comparison.changes()),
                code(&comparison.unified_diff())
            ),
            Self::Orphaned => "No experiment has this snapshot's name.\n".into(),
            Self::FailedInspection(summary) => format!("A gradient failed its inspection.\n\n{}", code(summary)),
            Self::Broken(error) => format!("{}\n", escaped(&error.to_string())),
            Self::Agrees | Self::Accepted | Self::Removed => return String::new(),
        };
        format!("### {}: {}\n\n{details}\n", escaped(path), self.status().0)
    }
}

impl Check {
    pub fn execute(self, methods: &Methods) -> Result<Exit> {
        let (experiments, orphans) = search(&self.paths)?;
        let (mut exit, mut counts, mut notices) = (Exit::Done, indexmap::IndexMap::new(), BTreeSet::new());
        let experiments = experiments.iter().map(|file| (file, self.experiment(file, methods, &mut notices)));
        for (path, finding) in experiments.chain(orphans.iter().map(|file| (file, self.orphan(file)))) {
            let (finding, path) = (finding.unwrap_or_else(Finding::Broken), path.display().to_string());
            match self.markdown {
                true => console::print(&finding.markdown(&path))?,
                false => console::print_tagged(&finding.text(&path))?,
            }
            if let Finding::Broken(error) = &finding {
                console::error(error);
            }
            exit = exit.max(finding.status().1);
            *counts.entry(finding.status().0).or_insert(0) += 1;
        }
        let tally: Vec<_> = counts.iter().map(|(status, count)| format!("{count} {status}")).collect();
        let is_acceptable = ["changed", "missing", "orphaned"].iter().any(|status| counts.contains_key(status));
        let advice = match is_acceptable && self.backend.is_none() && !self.accept {
            true => " If that is as intended, run `oca check --accept` on the same paths.",
            false => "",
        };
        console::print(&format!("{}: {}.{advice}\n", counted(counts.values().sum(), "snapshot"), tally.join(", ")))?;
        Ok(exit)
    }

    fn run(&self, file: &Path, methods: &Methods, notices: &mut BTreeSet<String>) -> Result<Results> {
        let experiment =
            Selection { file: file.into(), backend: self.backend, ..Selection::default() }.open(methods)?;
        if let Some(run) =
            experiment.runs.iter().find(|run| run.settings.stop.is_some_and(|stop| stop.seconds.is_some()))
        {
            let error = Error::setting("stop.seconds", "a run that stops on the clock cannot match a snapshot");
            return Err(experiment.blame(run, error.help("use `iterations` or `epochs`")));
        }
        let plan = prepare(&experiment, methods, None)?;
        plan.notices().into_iter().filter(|notice| notices.insert(notice.clone())).for_each(console::say);
        let (finished, _) = console::with_progress("running", |status| plan.execute(Options::default(), status))?;
        plan.assemble(&experiment, finished)
    }

    fn experiment(&self, file: &Path, methods: &Methods, notices: &mut BTreeSet<String>) -> Result<Finding> {
        let results = self.run(file, methods, notices)?;
        if results.has_failed_inspection() {
            return Ok(Finding::FailedInspection(results.summary()));
        }
        let [path, pending] = [".snap", ".snap.new"].map(|suffix| beside(file, SNAPSHOTS, suffix));
        let stored = path.exists().then(|| crate::load::text(&path)).transpose()?;
        let summary = snapshot::summary_in(stored.as_deref().unwrap_or_default());
        let comparison = Comparison::new(&summary, &results, self.backend.is_some(), self.rtol);
        let fresh = snapshot::file(&file.file_name().unwrap_or_default().to_string_lossy(), &results.summary());
        if self.backend.is_none() {
            let _ = fs::remove_file(&pending);
        }
        if comparison.agrees() {
            return Ok(Finding::Agrees);
        }
        if self.accept {
            return write_whole(&path, fresh.as_bytes()).map(|()| Finding::Accepted);
        }
        if self.backend.is_none() && std::env::var_os("CI").is_none() {
            // For `cargo insta review`. A checkout that cannot be written to can still be checked.
            let _ = write_whole(&pending, fresh.as_bytes());
        }
        Ok(if stored.is_some() { Finding::Changed(comparison) } else { Finding::Missing(comparison) })
    }

    fn orphan(&self, file: &Path) -> Result<Finding> {
        if !(self.accept && is_summary(file)) {
            return Ok(Finding::Orphaned);
        }
        fs::remove_file(file).map(|()| Finding::Removed).map_err(|cause| Error::file("remove", file, cause))
    }
}

fn is_summary(snapshot: &Path) -> bool {
    crate::load::text(snapshot).is_ok_and(|text| text.contains(snapshot::EXPRESSION))
}

/// A folder may hold other TOML files, such as `Cargo.toml`.
fn is_experiment(file: &Path) -> bool {
    let table = crate::load::text(file).ok().and_then(|text| text.parse::<toml::Table>().ok());
    beside(file, SNAPSHOTS, ".snap").exists()
        || table.is_none_or(|table| {
            ["dataset", "formula", "method", "run", "sweep"].iter().any(|key| table.contains_key(*key))
        })
}

/// The experiments at or under `paths`, and the snapshots there that have none.
fn search(paths: &[PathBuf]) -> Result<(BTreeSet<PathBuf>, Vec<PathBuf>)> {
    let (mut experiments, mut snapshots) = (BTreeSet::new(), BTreeSet::new());
    let is_searched = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !(name.starts_with('.') || ["results", "target", "node_modules"].contains(&&*name))
    };
    for path in paths {
        if !path.is_dir() {
            experiments.insert(path.clone());
            continue;
        }
        for entry in walkdir::WalkDir::new(path).into_iter().filter_entry(is_searched) {
            let file = entry.map_err(|cause| Error::file("search", path, cause))?.into_path();
            match file.extension().and_then(|extension| extension.to_str()) {
                Some("toml") if is_experiment(&file) => experiments.insert(file),
                Some("snap") if file.parent().is_some_and(|folder| folder.ends_with(SNAPSHOTS)) => {
                    snapshots.insert(file)
                }
                _ => false,
            };
        }
    }
    let owned: BTreeSet<_> = experiments.iter().map(|file| beside(file, SNAPSHOTS, ".snap")).collect();
    // Elsewhere, a snapshot may be that of a Rust test.
    let is_ours = |file: &&PathBuf| is_summary(file) || owned.iter().any(|other| other.parent() == file.parent());
    let orphans: Vec<_> = snapshots.difference(&owned).filter(is_ours).cloned().collect();
    if experiments.is_empty() && orphans.is_empty() {
        let paths = crate::error::list(paths.iter().map(|path| path.display()));
        return Err(Error::new(format!("there is no experiment in {paths}")));
    }
    Ok((experiments, orphans))
}
