//! Results folders: what survives in them, and what is refused.

use std::process::Stdio;

use crate::support::*;

fn scratch() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("e.toml", format!("sweep.method = ['gd', 'lbfgs']\n{LINE}"));
    scratch
}

#[test]
fn a_users_own_files_survive() {
    let scratch = scratch();
    scratch.write("mine/notes.txt", "mine").write("mine/figures/mine.svg", "mine").write("other/report.html", "mine");
    scratch.oca(&["run", "e.toml", "--out", "mine"]).exits(0);
    scratch.write("e.toml", "formula = 'x^2'").oca(&["run", "e.toml", "--out", "mine"]).exits(0);
    assert!(!scratch.path("mine/figures/gap-line.svg").exists());
    scratch.oca(&["run", "e.toml", "--out", "other"]).exits(2).says("is not oca's");
    scratch.oca(&["run", "e.toml", "--out", "mine/notes.txt"]).exits(2).says("cannot write");
    for file in ["mine/notes.txt", "mine/figures/mine.svg", "other/report.html"] {
        assert_eq!(scratch.read(file), "mine");
    }
}

#[test]
fn a_closed_pipe_loses_nothing() {
    let scratch = scratch();
    let mut child = scratch.command(&["run", "e.toml"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop((child.stdout.take(), child.stderr.take()));
    assert!(child.wait().unwrap().success());
    assert_eq!(scratch.table("results/e/runs.parquet").len(), 2);
}

#[cfg(unix)]
#[test]
fn a_failed_write_keeps_the_earlier_results_and_the_finished_runs() {
    let scratch = scratch();
    scratch.oca(&["run", "e.toml"]).exits(0);
    scratch.write("e.toml", format!("sweep.method = ['cg', 'newton', 'lbfgs']\n{LINE}"));
    // Past this file size, a write fails as it does on a full disk.
    let script = "trap '' XFSZ; ulimit -f 16; exec \"$0\" run e.toml";
    let mut limited = std::process::Command::new("sh");
    Output::of(limited.args(["-c", script, env!("CARGO_BIN_EXE_oca")]).current_dir(scratch.path("")))
        .exits(2)
        .says("cannot write");
    assert_eq!(scratch.table("results/e/runs.parquet").len(), 2);
    scratch.oca(&["report", "results/e"]).exits(0);
    scratch.oca(&["run", "e.toml", "--resume"]).exits(0).says("3 restored");
}

#[test]
fn commands_that_share_a_folder_leave_it_whole() {
    let scratch = scratch();
    std::thread::scope(|scope| {
        for l2 in ["l2=0", "l2=1", "l2=2", "l2=3"] {
            scope.spawn(|| scratch.oca(&["run", "e.toml", "--out", "out", "--set", l2]).exits(0));
        }
    });
    scratch.oca(&["diff", "out", "out"]).exits(0);
}

#[test]
fn a_damaged_or_newer_folder_is_refused() {
    let scratch = scratch();
    scratch.oca(&["run", "e.toml", "--out", "out"]).exits(0);
    let mut bytes = std::fs::read(scratch.path("out/runs.parquet")).unwrap();
    let key = b"\"format_version\":";
    let at = bytes.windows(key.len()).position(|window| window == key).unwrap();
    bytes[at + key.len()] = b'9';
    scratch.write("out/runs.parquet", &bytes).oca(&["report", "out"]).exits(2).says("format version 9").says("upgrade");
    scratch.write("out/runs.parquet", &bytes[..at]).oca(&["diff", "out", "out"]).exits(2).says("runs.parquet");
    scratch.oca(&["report", "."]).exits(2).says("no results folder");
}

/// Never regenerate the fixture: it stands for the results that users have stored.
#[test]
fn results_of_format_version_1_open_whole() {
    let (scratch, fixture) = (Scratch::new(), repository("tests/fixtures/format-1"));
    for table in ["runs", "trace", "milestones", "problems"].map(|name| format!("{name}.parquet")) {
        scratch.write(&format!("old/{table}"), std::fs::read(fixture.join(&table)).unwrap());
    }
    scratch.oca(&["report", "old"]).exits(0);
    let page = scratch.read("old/report.html");
    assert!(scratch.table("old/runs.parquet").iter().all(|run| page.contains(run["run"].as_str().unwrap())));
    scratch.oca(&["run", fixture.join("experiment.toml").to_str().unwrap(), "--out", "new"]).exits(0);
    scratch.oca(&["diff", "old", "new"]).exits(0).says("no difference in 10 runs");
}
