//! The command line: its arguments, and the exit status.

mod check;
mod console;
mod data;
mod new;
mod plan;
mod run;
mod selection;
mod stored;
mod submit;

use std::panic::AssertUnwindSafe;
use std::process::ExitCode;
use std::sync::Mutex;

use clap::{CommandFactory, Parser, Subcommand};

use crate::error::{Error, Result};
use crate::experiment::methods::Methods;
use crate::gpu::adapter;

#[derive(Parser)]
#[command(name = "oca", version, about, max_term_width = 110)]
#[command(after_help = "Start with:  oca new fit.toml --data FILE --target COLUMN && oca run fit.toml\n\
    Exit status: 0 done, 1 a check, diff or gradient inspection failed, 2 bad input or a failure.")]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// How many threads to use [default: one for each core]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

#[derive(Subcommand)]
enum Command {
    /// Run an experiment, print its summary, and write its results and report
    Run(run::Run),
    /// Write a commented experiment file, for your data or like a shipped one
    New(new::New),
    /// List an experiment's runs and its problems' conditioning, without running them
    Plan(plan::Preview),
    /// Run experiments afresh, and compare each summary with its snapshot
    Check(check::Check),
    /// Compare two results folders, run by run
    Diff(stored::Diff),
    /// Draw the report again from a results folder
    Report(stored::Report),
    /// Export a dataset as CSV or Parquet: the features, then the target
    Data(data::Export),
    /// Run an experiment on a Slurm cluster
    Submit(submit::Submit),
    /// List the GPUs
    Devices,
    /// Print the JSON Schema of experiment files, for editors
    Schema,
    /// Print a shell's completions
    Completions { shell: clap_complete::Shell },
}

/// How a command ended, from best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Exit {
    Done = 0,
    Differs = 1,
    Failed = 2,
}

impl Exit {
    fn differs_if(differs: bool) -> Self {
        if differs { Self::Differs } else { Self::Done }
    }
}

/// Runs the `oca` command on the process's arguments, with these methods. It replaces the panic hook.
pub fn main(methods: &Methods) -> ExitCode {
    // Readers catch a library's panic on a damaged file, which must then print nothing.
    static LAST_PANIC: Mutex<String> = Mutex::new(String::new());
    std::panic::set_hook(Box::new(|panic| drop(LAST_PANIC.lock().map(|mut last| *last = panic.to_string()))));

    let Arguments { command, threads } = Arguments::parse();
    let execute = || crate::pipeline::thread_pool(threads.unwrap_or(0).into())?.install(|| command.execute(methods));
    let ended = std::panic::catch_unwind(AssertUnwindSafe(execute)).unwrap_or_else(|_| {
        let panic = LAST_PANIC.lock().map(|last| last.clone()).unwrap_or_default();
        Err(Error::new(format!("internal error: {panic}")).help("this is a bug; please report it with your file"))
    });
    ExitCode::from(ended.inspect_err(console::error).unwrap_or(Exit::Failed) as u8)
}

impl Command {
    fn execute(self, methods: &Methods) -> Result<Exit> {
        match self {
            Self::Run(run) => return run.execute(methods),
            Self::Check(check) => return check.execute(methods),
            Self::Diff(diff) => return diff.execute(),
            Self::New(new) => new.execute(),
            Self::Plan(preview) => preview.execute(methods),
            Self::Report(report) => report.execute(),
            Self::Data(export) => export.execute(methods),
            Self::Submit(submit) => submit.execute(methods),
            Self::Devices => devices(),
            Self::Schema => console::print(&format!("{:#}\n", crate::experiment::schema::schema(methods))),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Arguments::command(), "oca", &mut script);
                console::print(&String::from_utf8_lossy(&script))
            }
        }
        .map(|()| Exit::Done)
    }
}

fn devices() -> Result<()> {
    let adapters = adapter::all();
    let chosen = adapter::choose(&adapters)?;
    let line = |(index, adapter)| format!("{} {adapter}\n", if index == chosen { '*' } else { ' ' });
    console::print(&adapters.iter().enumerate().map(line).collect::<String>())?;
    console::say("* is the one that `backend = \"gpu\"` uses. WGPU_ADAPTER_NAME chooses another.");
    Ok(())
}

/// Reads a tolerance.
fn non_negative(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|value| (0.0..f64::INFINITY).contains(value)).ok_or("expected a number of 0 or more")
}
