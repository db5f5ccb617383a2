//! Sweeps, seeds, tuning, milestones, resuming and shards.

use std::process::Stdio;
use std::time::Instant;

use serde_json::{Value, json};

use crate::support::*;

pub const STUDY: &str =
    "loss = 'logistic'\nl2 = 0.001\nmilestones = [0.01]\nbatch = 16\nstop = { gap = 1e-7, epochs = 8 }
sweep.method = ['sgd', 'adam', 'svrg']\nsweep.step_size = { log = [0.01, 100], count = 5 }\nsweep.seed = [1, 2, 3, 4]
best = 'step_size'\n[dataset.d]\ngenerate = { rows = 3000, columns = 6, noise = 2, labels = true }\n";

/// All that a results folder holds but times.
pub fn contents(scratch: &Scratch, folder: &str) -> (String, [Vec<Value>; 3]) {
    let tables =
        ["runs", "trace", "milestones"].map(|name| untimed(scratch.table(&format!("{folder}/{name}.parquet"))));
    (scratch.read(&format!("{folder}/summary.txt")), tables)
}

#[test]
fn a_study_is_the_same_bits_however_it_is_killed_split_or_scheduled() {
    let (scratch, started) = (Scratch::new(), Instant::now());
    scratch.write("e.toml", STUDY).oca(&["run", "e.toml"]).exits(0);
    let (whole, expected) = (started.elapsed(), contents(&scratch, "results/e"));
    for kill in 0..20u32 {
        let mut command = scratch.command(&["run", "e.toml", "--out", "killed", "--resume"]);
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        std::thread::sleep(whole * (kill * 37 % 20 + 1) / 100);
        child.kill().and_then(|()| child.wait()).unwrap();
    }
    for shard in ["1/3", "2/3", "3/3"] {
        scratch.oca(&["run", "e.toml", "--out", "shards", "--shard", shard]).exits(0).says("20 runs saved");
    }
    scratch.oca(&["run", "e.toml", "--out", "shards", "--resume"]).exits(0).says("60 restored");
    scratch.oca(&["run", "e.toml", "--out", "killed", "--resume"]).exits(0);
    scratch.oca(&["run", "e.toml", "--out", "alone", "--isolate", "--threads", "3"]).exits(0);
    assert!(scratch.table("alone/runs.parquet").iter().all(|run| run["seconds_shared"] == false));
    for folder in ["killed", "shards", "alone"] {
        assert!(contents(&scratch, folder) == expected, "{folder}");
    }
}

#[test]
fn resuming_never_brings_back_a_stale_run() {
    let scratch = Scratch::new();
    let text = |steps| format!("method = 'gd'\nsweep.step_size = {steps}\n[dataset.d]\npath = 'd.csv'\ntarget = 'y'");
    let resume = || scratch.oca(&["run", "e.toml", "--resume"]).exits(0);
    scratch.write("d.csv", "x,y\n0,1\n1,3\n2,4\n").run(&text("[0.1, 0.2]"));
    scratch.write("e.toml", text("[0.1, 0.3, 0.2]"));
    resume().says("3 runs (2 restored)");
    scratch.write("e.toml", format!("l2 = 1\n{}", text("[0.1, 0.2]")));
    resume().says("(0 restored)");
    scratch.write("d.csv", "x,y\n0,1\n1,3\n2,5\n");
    resume().says("(0 restored)");
    resume().says("(2 restored)");
}

#[test]
fn the_winner_has_the_fewest_epochs_and_an_edge_is_noted() {
    let scratch = Scratch::new();
    // The gap is (1 − η)^2k / 2, so it shrinks fastest at the step nearest to 1.
    let text = |sweep| {
        format!(
            "method = 'gd'\nintercept = false\nbest = 'step_size'\nmilestones = [1e-3]\nsweep.step_size = {sweep}\n[dataset.d]\npath = 'd.csv'\ntarget = 'y'"
        )
    };
    let runs = scratch.write("d.csv", "x,y\n1,1\n-1,-1\n").run(&text("{ linear = [0.1, 2.5], count = 7 }"));
    assert_eq!(
        runs.iter().map(|run| run["best"] == true).collect::<Vec<_>>(),
        [0, 0, 1, 0, 0, 0, 0].map(|won| won == 1)
    );
    assert!(!scratch.read("results/e/summary.txt").contains("edge"));
    let crossing = ((2e-3f64).ln() / (2.0 * 0.9f64.ln())).ceil();
    assert_close(&scratch.table("results/e/milestones.parquet")[0]["iteration"], &json!(crossing), 0.0);
    scratch.run(&text("{ log = [0.001, 0.1], count = 3 }"));
    assert!(scratch.read("results/e/summary.txt").contains("step_size = 0.1 is on the edge of its grid"));
}

#[test]
fn seeds_form_one_line_that_keeps_those_that_diverged() {
    let scratch = Scratch::new();
    let runs = scratch.run(&format!("method = 'sgd'\nbatch = 1\nstep_size = 1.75\nstart = [20, 2]\nstop.iterations = 1\nsweep.seed = {{ linear = [1, 21], count = 21 }}\n{LINE}"));
    let badness = |run: &Value| if run["outcome"] == "diverged" { f64::INFINITY } else { number(&run["gap"]) };
    let diverged = runs.iter().filter(|run| badness(run).is_infinite()).count();
    assert!((11..21).contains(&diverged), "{diverged}");
    let summary = scratch.read("results/e/summary.txt");
    let line = summary.lines().find(|line| line.contains("median of 21 seeds")).unwrap();
    assert!(
        line.starts_with("  diverged") && line.contains(&format!("{diverged} diverged")) && line.ends_with("to ∞"),
        "{line}"
    );
}
