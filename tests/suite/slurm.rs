//! `oca submit`. The cluster that `SLURM_CONF` names is a private one, which `.ci/run` starts.

use std::process::Command;
use std::time::{Duration, Instant};

use crate::studies::{STUDY, contents};
use crate::support::*;

const FILE: &str = "it's 100%j $(here)/a study.toml";

#[cfg(unix)]
#[test]
fn the_dry_runs_scripts_keep_names_as_text() {
    let scratch = Scratch::new();
    let arguments =
        ["submit", FILE, "--dry-run", "--shards", "2", "--set", "title=`a` \"b\"", "--time", "5", "--", "--mem=1G"];
    let shown =
        scratch.write(FILE, STUDY).oca(&arguments).exits(0).says("--array=1-2").says("--time=5").says("--mem=1G");
    let scripts: Vec<_> = shown.stdout.split("#!/bin/sh").skip(1).collect();
    let run =
        |script: &str, task: &str| Output::of(Command::new("sh").args(["-c", script]).env("SLURM_ARRAY_TASK_ID", task));
    for task in ["1", "2"] {
        run(scripts[0], task).exits(0);
    }
    run(scripts[1], "").exits(0).says("60 restored").says("`a` \"b\"");
}

#[test]
fn a_study_whose_array_task_fails_is_completed_by_submitting_again() {
    let Some(_) = provided("OCA_TEST_SLURM") else { return };
    let scratch = Scratch::new();
    scratch.write(FILE, STUDY).oca(&["run", FILE, "--out", "direct"]).exits(0);
    let slurm = |words: &[&str]| Output::of(Command::new(words[0]).args(&words[1..])).exits(0).stdout;
    let submit = |options: &[&str]| {
        let said = scratch
            .oca(&[&["submit", FILE, "--shards", "3", "-p", "main", "-t", "5"], options].concat())
            .exits(0)
            .stdout;
        said.lines().map(|line| line[4..line.find(':').unwrap()].to_owned()).collect::<Vec<_>>()
    };
    let wait = || {
        let started = Instant::now();
        while !slurm(&["squeue", "--noheader"]).is_empty() {
            assert!(started.elapsed() < Duration::from_secs(300), "{}", slurm(&["squeue"]));
            std::thread::sleep(Duration::from_millis(200));
        }
    };
    let folder = "it's 100%j $(here)/results/a study";
    let log = |name: String| scratch.read(&format!("{folder}/logs/{name}.log"));

    // The assembling job would make up for the lost task by itself, so it is lost too.
    let jobs = submit(&["--", "--hold"]);
    slurm(&["scancel", &format!("{}_2", jobs[0]), &jobs[1]]);
    slurm(&["scontrol", "release", &format!("{}_[1,3]", jobs[0])]);
    wait();
    assert!(!scratch.path(&format!("{folder}/runs.parquet")).exists());

    let jobs = submit(&[]);
    wait();
    for (task, restored) in [(1, 20), (2, 0), (3, 20)] {
        assert!(log(format!("shard-{}_{task}", jobs[0])).contains(&format!("({restored} restored)")));
    }
    assert!(log(format!("assemble-{}", jobs[1])).contains("(60 restored)"));
    assert!(contents(&scratch, folder) == contents(&scratch, "direct"));
    scratch.oca(&["submit", FILE, "--partition", "absent"]).exits(2).says("sbatch queued no job");
}
