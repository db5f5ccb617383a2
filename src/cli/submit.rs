//! `oca submit`: a Slurm job array of shards, and a job that follows it and assembles them.

use std::io::Write;
use std::path::{Path, PathBuf, absolute};
use std::process::{Command, Stdio};

use super::console;
use super::selection::Selection;
use crate::error::{Error, Result};
use crate::experiment::methods::Methods;
use crate::math::digits::counted;

#[derive(clap::Args)]
pub struct Submit {
    #[command(flatten)]
    selection: Selection,
    /// Where the results go. Every node must see it [default: results/NAME, beside the file]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// How many array tasks share the runs. The cluster's MaxArraySize must be larger
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = clap::value_parser!(u32).range(1..))]
    shards: u32,
    /// Run and time each run alone
    #[arg(long)]
    isolate: bool,
    /// Print the scripts and their sbatch commands, and submit nothing
    #[arg(long)]
    dry_run: bool,
    /// sbatch's --partition
    #[arg(long, short)]
    partition: Option<String>,
    /// sbatch's --time, for each job
    #[arg(long, short)]
    time: Option<String>,
    /// sbatch's --gpus, for each job
    #[arg(long)]
    gpus: Option<String>,
    /// sbatch's --cpus-per-task, which oca uses as threads
    #[arg(long, short)]
    cpus_per_task: Option<String>,
    /// More options for sbatch, after --
    #[arg(last = true, value_name = "SBATCH_OPTION")]
    sbatch: Vec<String>,
}

struct Job {
    options: Vec<String>,
    script: String,
}

impl Submit {
    pub fn execute(self, methods: &Methods) -> Result<()> {
        let runs = self.selection.open(methods)?.runs.len();
        let is_ours = |option: &&String| {
            ["--array", "--dependency", "--wrap", "-a", "-d"].iter().any(|own| option.starts_with(own))
        };
        if let Some(option) = self.sbatch.iter().find(is_ours) {
            return Err(Error::new(format!("oca sets sbatch's `{option}` itself")).help("`--shards` sizes the array"));
        }
        let out = self.out.clone().unwrap_or_else(|| self.selection.results_folder());
        let (shards, logs) = (runs.min(self.shards as usize), out.join("logs"));
        let command = self.command(&out)?;
        // In a log's path, Slurm expands % and drops backslashes.
        let escaped = text(&logs)?.replace('%', "%%");
        if escaped.contains('\\') {
            return Err(Error::file("have Slurm write to", &logs, "it has a backslash").help("choose another `--out`"));
        }
        let job = |own: String, log: &str, shard: &str| {
            let name = slug::slugify(self.selection.file.file_stem().unwrap_or_default().to_string_lossy());
            let common =
                ["--parsable".into(), format!("--job-name=oca-{name}"), format!("--output={escaped}/{log}.log"), own];
            let threads = "${SLURM_CPUS_PER_TASK:+--threads \"$SLURM_CPUS_PER_TASK\"}";
            Job {
                options: common.into_iter().chain(self.options()).collect(),
                script: format!("#!/bin/sh\nexec {command} {threads}{shard}\n"),
            }
        };
        let array =
            job(format!("--array=1-{shards}"), "shard-%A_%a", &format!(" --shard \"$SLURM_ARRAY_TASK_ID/{shards}\""));
        let assembly = |array: &str| job(format!("--dependency=afterany:{array}"), "assemble-%j", "");
        if self.dry_run {
            return console::print(&format!("{}\n{}", array.shown()?, assembly("ARRAY_JOB_ID").shown()?));
        }
        std::fs::create_dir_all(&logs).map_err(|cause| Error::file("create", &logs, cause))?;
        let first = array.submit()?;
        let second = assembly(&first).submit().map_err(|error| error.context(format!("job {first} is queued, but")))?;
        let [runs, shards] = [(runs, "run"), (shards, "shard")].map(|(count, noun)| counted(count as u64, noun));
        console::print(&format!(
            "job {first}: {runs} in {shards}\njob {second}: assembles them in {}\n",
            out.display()
        ))?;
        console::say(format!("logs: {}. If a job fails, submit again: finished runs are kept.", logs.display()));
        Ok(())
    }

    /// The `oca run` that every job starts with, quoted for the shell.
    fn command(&self, out: &Path) -> Result<String> {
        let program =
            std::env::current_exe().map_err(|cause| Error::new(format!("cannot find oca itself: {cause}")))?;
        let mut words = vec![text(&program)?, "run".into(), text(&self.selection.file)?, "--out".into(), text(out)?];
        words.extend(self.selection.options());
        words.extend(["--resume"].into_iter().chain(self.isolate.then_some("--isolate")).map(String::from));
        quoted(&words)
    }

    fn options(&self) -> impl Iterator<Item = String> {
        let named = [
            ("partition", &self.partition),
            ("time", &self.time),
            ("gpus", &self.gpus),
            ("cpus-per-task", &self.cpus_per_task),
        ];
        named
            .into_iter()
            .filter_map(|(name, value)| Some(format!("--{name}={}", value.as_ref()?)))
            .chain(self.sbatch.clone())
    }
}

fn text(path: &Path) -> Result<String> {
    let whole = absolute(path).map_err(|cause| Error::file("find", path, cause))?;
    whole.into_os_string().into_string().map_err(|_| Error::file("submit", path, "its path is not Unicode"))
}

fn quoted(words: &[String]) -> Result<String> {
    shlex::try_join(words.iter().map(String::as_str)).map_err(Error::new)
}

impl Job {
    fn shown(&self) -> Result<String> {
        Ok(format!("{}# Submitted by: sbatch {}\n", self.script, quoted(&self.options)?.replace('\n', "\n# ")))
    }

    /// Gives the job's id.
    fn submit(&self) -> Result<String> {
        let run = || {
            let mut sbatch =
                Command::new("sbatch").args(&self.options).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
            // An sbatch that refuses its options may not read the script. Its status tells.
            let _ = sbatch.stdin.take().map(|mut stdin| stdin.write_all(self.script.as_bytes()));
            sbatch.wait_with_output()
        };
        let output = run().map_err(|cause| {
            Error::new(format!("cannot run sbatch: {cause}")).help("submit from a Slurm login node, or try `--dry-run`")
        })?;
        // With several clusters, the id is followed by `;cluster`.
        let printed = String::from_utf8_lossy(&output.stdout);
        let id = printed.lines().last().and_then(|line| line.split(';').next()?.trim().parse::<u64>().ok());
        let id = id.filter(|_| output.status.success()).map(|id| id.to_string());
        id.ok_or_else(|| Error::new(format!("sbatch queued no job ({})", output.status)))
    }
}
