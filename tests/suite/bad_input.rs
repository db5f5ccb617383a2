//! Bad input gets exit 2 and a message that points at it, and earlier results stay.

use crate::support::*;

#[test]
fn a_mistake_in_the_file_is_pointed_at_and_changes_no_results() {
    let scratch = Scratch::new();
    scratch.run(&format!("method = 'gd'\n{LINE}"));
    let before = std::fs::read(scratch.path("results/e/runs.parquet")).unwrap();
    for (line, message) in [
        ("step_sise = 0.1", "did you mean `step_size`?"),
        ("step_size = [0.1]", "step_size"),
        ("step_size = -1", "must be a finite number above 0"),
        ("step_size = nan", "must be a finite number above 0"),
        ("start = [1, 2, 3]", "3 values for 2 parameters"),
        ("stop = { gradeint = 1 }", "did you mean `gradient`?"),
        ("data = 'lin'", "did you mean `line`?"),
        ("formula = 'x^^2'", "formula"),
        ("momentum = 0.5", "it works with `momentum`, `nesterov`"),
        ("loss = 'logistic'", "needs two labels"),
        ("sweep.step_size = { log = [1e-3, 1], count = 100_001 }", "limit of 100,000 runs"),
        ("title = “curly”", "straight quotes"),
    ] {
        scratch.write("e.toml", format!("method = 'gd'\n{line}\n{LINE}"));
        scratch.oca(&["run", "e.toml"]).exits(2).says("e.toml:2:").says(message);
    }
    for (text, message) in [
        ("method = 'lbfgs'\nl1 = 0.1\n".to_owned() + LINE, "`fista`"),
        ("[dataset.d]\npath = 'absent.csv'\ntarget = 'y'".into(), "absent.csv"),
        ("[dataset.d]\ngenerate = { rows = 5e9 }".into(), "4,294,967,295 rows"),
        ("[dataset.d]\ngenerate = { rows = 4e9, columns = 100_000 }".into(), "is available"),
        (format!("\nformula = '{}x{}'", "(".repeat(201), ")".repeat(201)), "200"),
    ] {
        scratch.write("e.toml", text).oca(&["run", "e.toml"]).exits(2).says("e.toml:2:").says(message);
    }
    assert_eq!(before, std::fs::read(scratch.path("results/e/runs.parquet")).unwrap());
}

#[test]
fn a_bad_option_is_named() {
    let scratch = Scratch::new();
    scratch.write("e.toml", format!("method = 'gd'\n{LINE}"));
    for (options, message) in [
        (["--set", "stepsize=1"], "did you mean `step_size`?"),
        (["--set", "stop.iterations=-1"], "--set stop.iterations=-1"),
        (["--only", "sgd"], "no run has that name"),
        (["--shard", "0/2"], "I from 1 to N"),
        (["--threads", "0"], "--threads"),
    ] {
        scratch.oca(&[&["run", "e.toml"], &options[..]].concat()).exits(2).says(message);
    }
    assert!(!scratch.path("results").exists());
}

#[test]
fn without_an_adapter_a_gpu_run_fails_and_a_cpu_run_does_not_notice() {
    let scratch = Scratch::new();
    scratch.write("e.toml", format!("method = 'gd'\n{LINE}"));
    let without = |arguments: &[&str]| Output::of(scratch.command(arguments).env("WGPU_BACKEND", "gl"));
    without(&["run", "e.toml", "--backend", "gpu"]).exits(2).says("no GPU adapter").says("install");
    without(&["devices"]).exits(2).says("install");
    without(&["run", "e.toml"]).exits(0);
}
