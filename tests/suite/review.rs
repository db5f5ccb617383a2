//! `oca check`, `diff`, `plan` and `schema`.

use crate::support::*;

fn two_runs(step: f64) -> String {
    format!(
        "method = 'gd'\n{LINE}[[run]]\nname = 'a|*b*'\nstep_size = {step}\n[[run]]\nname = 'other'\nstep_size = 0.1\n"
    )
}

fn changed_lines(diff: &str) -> Vec<&str> {
    diff.lines().filter(|line| line.starts_with(['+', '-']) && line.len() > 1).collect()
}

#[test]
fn a_change_to_one_run_fails_the_check_on_its_lines_alone_until_it_is_accepted() {
    let scratch = Scratch::new();
    scratch
        .write("Cargo.toml", "[package]")
        .write("x/e.toml", two_runs(0.5))
        .oca(&["check", "."])
        .exits(1)
        .says("missing");
    assert!(!scratch.path("x/snapshots/e.snap").exists());
    scratch.oca(&["check", ".", "--accept"]).exits(0);
    let accepted = scratch.read("x/snapshots/e.snap");

    let diff =
        scratch.write("x/e.toml", two_runs(5.0)).oca(&["check", "."]).exits(1).says("converged → diverged").stdout;
    assert!(changed_lines(&diff).iter().all(|line| line.contains("a|*b*")), "{diff}");
    scratch
        .oca(&["check", "x", "--markdown"])
        .exits(1)
        .says(r"| a\|\*b\* | **converged → diverged** | step_size 0.5 → 5");
    assert_eq!(accepted, scratch.read("x/snapshots/e.snap"));
    scratch.oca(&["check", "x/e.toml", "--accept"]).exits(0);
    scratch.oca(&["check", ".", "--threads", "1"]).exits(0);
    assert!(!scratch.path("x/snapshots/e.snap.new").exists() && !scratch.path("x/results").exists());

    for file in ["x/e.toml", "x/snapshots/e.snap"] {
        scratch.write(file, scratch.read(file).replace('\n', "\r\n")).oca(&["check", "."]).exits(0);
    }
    scratch.write("x/e.toml", two_runs(5.0) + "[[run]]\nname = 'a new run with a long name'\n");
    let diff = scratch.oca(&["check", "."]).exits(1).says(": added").stdout;
    assert_eq!(changed_lines(&diff).len(), 1, "{diff}");
}

#[test]
fn orphans_and_broken_files_fail_without_hiding_the_rest() {
    let scratch = Scratch::new();
    scratch.write("a.toml", two_runs(0.5)).write("b.toml", two_runs(0.4)).oca(&["check", ".", "--accept"]).exits(0);
    scratch.write("a.toml", "method = ").oca(&["check", "."]).exits(2).says("a.toml:1").says("1 failed, 1 ok");
    std::fs::remove_file(scratch.path("a.toml")).unwrap();
    scratch.oca(&["check", "."]).exits(1).says("orphaned");
    scratch.oca(&["check", ".", "--accept"]).exits(0);
    scratch.oca(&["check", "."]).exits(0).says("1 snapshot: 1 ok");
    scratch.oca(&["check", ".", "--accept", "--backend", "gpu"]).exits(2);
    scratch.write("b.toml", format!("stop.seconds = 1\n{}", two_runs(0.4))).oca(&["check", "."]).exits(2).says("clock");
}

#[test]
fn the_gpu_is_checked_by_outcome_and_loss() {
    if !has_gpu() {
        return;
    }
    let (scratch, text) =
        (Scratch::new(), format!("sweep.method = ['lbfgs', 'adam', 'gd']\nstop.iterations = 5\n{LINE}"));
    scratch.write("e.toml", &text).oca(&["check", ".", "--accept"]).exits(0);
    scratch.oca(&["check", ".", "--backend", "gpu"]).exits(0).says("device: ");
    scratch.write("e.toml", text.replace("= 5", "= 4")).oca(&["check", ".", "--backend", "gpu"]).exits(1);
}

#[test]
fn diff_finds_a_small_change_of_step_and_none_between_the_backends() {
    let scratch = Scratch::new();
    scratch.oca(&["new", "d.toml", "--like", "part2d"]).exits(0);
    scratch.oca(&["run", "d.toml"]).exits(0);
    scratch.oca(&["run", "d.toml", "--set", "step_size=0.000505"]).exits(0);
    scratch.oca(&["diff", "results/d", "results/d-step_size=0.000505"]).exits(1).says("step_size 0.0005 → 0.000505");
    scratch
        .oca(&["run", "d.toml", "--only", "sgd[data=mini]", "--set", "dataset.full.generate.seed=1", "--out", "o"])
        .exits(0);
    scratch.oca(&["diff", "results/d", "o"]).exits(1).says("sgd[data=full]: removed").says("the data differs");
    if has_gpu() {
        let said = scratch.oca(&["run", "d.toml", "--backend", "gpu"]).exits(0).stderr;
        scratch.oca(&["diff", "results/d", "results/d-gpu"]).exits(0).says("no difference in 2 runs");
        let submits = said.split(" GPU submits").next().unwrap().rsplit(' ').next().unwrap();
        assert!(submits.parse::<u32>().unwrap() <= 2 * 30_000 / 100, "{said}");
    }
}

#[test]
fn plan_foresees_what_running_shows() {
    let scratch = Scratch::new();
    let text = format!("method = 'gd'\nsweep.step_size = [1e-5, 0.5, 3]\nstop.iterations = 100\n{LINE}");
    let plan = scratch.write("e.toml", &text).oca(&["plan", "e.toml"]).exits(0).says("condition number");
    plan.says("gd[step_size=3]  will diverge").says("gd[step_size=1e-5]  cannot converge").says("with 2 warnings");
    assert!(!scratch.path("results").exists());
    let outcomes: Vec<_> = scratch.run(&text).iter().map(|run| run["outcome"].clone()).collect();
    assert_eq!(outcomes, ["budget", "converged", "diverged"]);
}

#[test]
fn the_schema_accepts_every_shipped_experiment_and_refuses_a_typo() {
    let schema = serde_json::from_str(&Scratch::new().oca(&["schema"]).exits(0).stdout).unwrap();
    let validator = jsonschema::validator_for(&schema).unwrap();
    let errors = |text: &str| {
        let file: serde_json::Value = toml::from_str(text).unwrap();
        validator.iter_errors(&file).map(|error| error.to_string()).collect::<Vec<_>>()
    };
    for entry in std::fs::read_dir(repository("experiments")).unwrap().flatten().filter(|entry| entry.path().is_file())
    {
        assert_eq!(errors(&read(entry.path())), [""; 0], "{entry:?}");
    }
    for text in ["step_sise = 1", "method = 'sdg'", "[[run]]\nsweep.scale = ['big']", "[dataset.a]\nrows = 1"] {
        assert_eq!(errors(text).len(), 1, "{text}");
    }
    Scratch::new().oca(&["completions", "bash"]).exits(0).says("--resume");
}

#[test]
fn diff_sees_an_optimum_change_where_there_are_no_runs() {
    let scratch = Scratch::new();
    scratch.write("e.toml", LINE).oca(&["run", "e.toml", "--out", "a"]).exits(0);
    scratch.write("e.toml", LINE.replace("[2]", "[3]")).oca(&["run", "e.toml", "--out", "b"]).exits(0);
    scratch.oca(&["diff", "a", "a"]).exits(0);
    scratch.oca(&["diff", "a", "b"]).exits(1).says("problem line: changed");
}
