//! `oca run`

use std::path::PathBuf;
use std::time::Instant;

use super::selection::{Selection, lock, prepare};
use super::{Exit, console};
use crate::error::Result;
use crate::experiment::methods::Methods;
use crate::math::digits::{counted, significant};
use crate::pipeline::Options;
use crate::pipeline::tasks::Shard;
use crate::report::{self, Format};
use crate::results::folder::{REPORT, SUMMARY};
use crate::results::journal::Journal;

#[derive(clap::Args)]
pub struct Run {
    #[command(flatten)]
    selection: Selection,
    /// Where the results go [default: results/NAME, beside the file]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Run and time each run alone, sharing no passes and no cores
    #[arg(long)]
    isolate: bool,
    /// Keep the runs that an earlier command finished, and do only the rest
    #[arg(long)]
    resume: bool,
    /// Do and save only part I of N, counted from 1. A last command with --resume assembles the parts
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
}

impl Run {
    pub fn execute(self, methods: &Methods) -> Result<Exit> {
        let started = Instant::now();
        let experiment = self.selection.open(methods)?;
        let plan = prepare(&experiment, methods, self.shard)?;
        plan.notices().iter().for_each(console::say);
        let prepared = started.elapsed();

        let folder = lock(&self.out.unwrap_or_else(|| self.selection.results_folder()), self.shard.is_some())?;
        let journal = Journal::new(&folder);
        let options = Options { isolates: self.isolate, journal: Some(&journal), resumes: self.resume };
        let (finished, restored) = console::with_progress("running", |status| plan.execute(options, status))?;
        let ran = started.elapsed();
        let mut runs = counted(finished.len() as u64, "run");
        if self.resume {
            runs += &format!(" ({restored} restored)");
        }
        if let Some(submits) = plan.gpu_submits() {
            runs += &format!(" in {}", counted(submits, "GPU submit"));
        }
        if let Some(Shard { index, count }) = self.shard {
            let path = folder.path.display();
            console::say(format!("shard {index}/{count}: {runs} saved in {path}; `--resume` assembles the shards"));
            return Ok(Exit::Done);
        }

        let mut results = plan.assemble(&experiment, finished)?;
        let summary = results.summary();
        let published = console::with_progress("writing the results", |_| {
            plan.illustrate(&mut results)?;
            let (tables, report) = rayon::join(|| results.tables(), || report::files(&results, Format::Svg));
            let files = tables?.into_iter().chain(report?).chain([(SUMMARY.into(), summary.clone().into())]);
            folder.publish(&files.collect::<Vec<_>>(), true)
        });
        console::print_tagged(&summary)?;
        published?;
        if !self.resume {
            journal.forget_others();
        }
        let [total, preparing, running, writing] =
            [started.elapsed(), prepared, ran - prepared, started.elapsed() - ran]
                .map(|time| significant(time.as_secs_f64(), 2));
        console::say(format!("\n{runs}: {total} s (data and optima {preparing}, runs {running}, results {writing})"));
        console::say(format!("report: {}", folder.path.join(REPORT).display()));
        Ok(Exit::differs_if(results.has_failed_inspection()))
    }
}
