//! The shipped experiments: their snapshots, and the answers that the exercises are known to have.

use serde_json::{Value, json};

use crate::support::*;

struct Ran {
    summary: String,
    runs: Vec<Value>,
    trace: Vec<Value>,
    problem: Value,
}

/// Runs a shipped experiment, and holds it against its snapshot.
fn shipped(name: &str) -> Ran {
    let (scratch, file) = (Scratch::new(), repository(&format!("experiments/{name}.toml")));
    let summary = scratch.oca(&["run", file.to_str().unwrap(), "--out", "out"]).exits(0).stdout;
    assert_eq!(summary, scratch.read("out/summary.txt"));
    assert!(scratch.read("out/report.html").len() < 2_000_000);
    insta::with_settings!({ snapshot_path => "../../experiments/snapshots", prepend_module_to_snapshot => false }, {
        insta::assert_snapshot!(name, summary, "oca summary");
    });
    let [runs, trace, problems] =
        ["runs", "trace", "problems"].map(|name| scratch.table(&format!("out/{name}.parquet")));
    Ran { summary, runs, trace, problem: problems[0].clone() }
}

impl Ran {
    #[track_caller]
    fn ends(&self, id: &str, outcome: &str, iterations: std::ops::RangeInclusive<u64>) -> &Value {
        let run = find(&self.runs, id);
        assert_eq!(run["outcome"], outcome, "{id}");
        assert!(iterations.contains(&run["iterations"].as_u64().unwrap()), "{id}: {}", run["iterations"]);
        assert_eq!(run["note"].is_null(), outcome == "converged", "{id}");
        &run["parameters"]
    }
}

#[test]
fn part1a() {
    let problem = shipped("part1a").problem;
    assert_eq!(problem["stationary_kind"], json!(["maximum", "minimum"]));
    assert_close(&problem["stationary_x"], &json!([0.0, 4.0 / 3.0]), 1e-12);
    assert_close(&problem["stationary_loss"], &json!([2.0, 22.0 / 27.0]), 1e-12);
}

#[test]
fn part1b() {
    let ran = shipped("part1b");
    assert_close(ran.ends("fixed[step_size=0.17]", "converged", 6..=6), &json!(1.3332871794429977), 1e-14);
    assert_close(ran.ends("fixed[step_size=0.1]", "converged", 16..=16), &json!(1.3334253508453249), 1e-14);
    assert_close(ran.ends("fixed[step_size=0.0001]", "premature", 2188..=2188), &json!(1.54838490635637), 1e-13);
    assert_eq!(ran.ends("projected", "premature", 2..=2), &json!([0.0]));
    ran.ends("fixed[step_size=0.6]", "diverged", 4..=20);
    let path = ran.trace.iter().filter(|point| point["run"] == "fixed[step_size=0.6]").take(4);
    assert_close(&path.map(|point| point["parameters"].clone()).collect(), &json!([2, -0.4, -1.648, -10.49]), 1e-3);
}

#[test]
fn part1c() {
    let ran = shipped("part1c");
    assert_close(ran.ends("optimal", "converged", 2..=2), &json!(4.0 / 3.0), 1e-9);
    let cost = |id| number(&find(&ran.runs, id)["evaluations"]) / number(&find(&ran.runs, id)["iterations"]);
    assert!(cost("optimal") > cost("fixed"));
}

#[test]
fn part1d() {
    assert_close(shipped("part1d").ends("decay", "converged", 5..=5), &json!(1.3308506740900836), 1e-14);
}

#[test]
fn part2a() {
    let ran = shipped("part2a");
    // Four standard errors of the intercept, which is 2σ/√rows.
    assert_close(ran.ends("closed-form[data=full]", "converged", 0..=0), &json!([17, 2]), 0.0034);
    assert_close(ran.ends("closed-form[data=mini]", "converged", 0..=0), &json!([17, 2]), 0.11);
    assert_close(&ran.runs[1]["loss"], &json!(12.5), 0.01);
    let curvatures = json!([ran.problem["smallest_curvature"], ran.problem["largest_curvature"]]);
    assert_close(&curvatures, &json!([0.25, 3334]), 0.1);
}

#[test]
fn part2b() {
    assert_eq!(shipped("part2b").summary.matches("agrees with central differences").count(), 10);
}

#[test]
fn part2c() {
    let ran = shipped("part2c");
    assert_eq!(ran.runs.len(), 12);
    for (data, few, many) in [("full", 9..=10, 18_200..=18_600), ("mini", 7..=18, 11_000..=22_000)] {
        let id = |name: &str, stop: &str| format!("{name}[data={data},stop.{stop}=0.05]");
        for name in ["fixed", "decay"] {
            assert_close(&ran.ends(&id(name, "step"), "premature", few.clone())[0], &json!(15.02), 1e-3);
        }
        ran.ends(&id("optimal", "step"), "converged", 2..=4);
        ran.ends(&id("optimal", "gradient"), "converged", 2..=4);
        ran.ends(&id("fixed", "gradient"), "converged", many);
        assert_close(&ran.ends(&id("decay", "gradient"), "stalled", 2200..=2400)[0], &json!(15.11), 3e-3);
    }
    assert_close(&find(&ran.runs, "fixed[data=full,stop.gradient=0.05]")["distance"], &json!(0.2), 0.01);
}

#[test]
fn part2d() {
    let ran = shipped("part2d");
    let full = find(&ran.runs, "sgd[data=full]");
    assert_eq!(full["iterations"], 30_000);
    assert_close(&full["parameters"], &json!([16.62, 2.0]), 0.01);
}

#[test]
fn multivariate() {
    let ran = shipped("multivariate");
    ran.ends("raw", "budget", 20_000..=20_000);
    assert!(find(&ran.runs, "raw")["note"].as_str().unwrap().contains("condition number"));
    assert_close(ran.ends("scaled", "converged", 1..=5000), ran.ends("closed-form", "converged", 0..=0), 1e-3);
    assert!(ran.trace.iter().all(|point| point["run"] != "raw" || number(&point["iteration"]) % 10.0 == 0.0));
}

#[test]
fn rosenbrock() {
    let ran = shipped("rosenbrock");
    ran.runs.iter().for_each(|run| assert_close(&run["parameters"], &json!([1, 1]), 1e-4));
    // SciPy 1.17's L-BFGS-B takes 45 evaluations to this gradient, with `ftol=0`.
    assert!(number(&find(&ran.runs, "lbfgs")["evaluations"]) <= 1.2 * 45.0);
}

#[test]
fn test_functions() {
    let minima = [[3.0, 0.5], [1.0, 3.0], [3.0, 2.0], [0.08984201, -0.71265640]];
    for (runs, minimum) in shipped("test-functions").runs.chunks(4).zip(minima) {
        runs.iter().for_each(|run| assert_close(&run["parameters"], &json!(minimum), 1e-5));
    }
}

#[test]
fn logistic() {
    let ran = shipped("logistic");
    assert!(ran.runs.iter().all(|run| run["outcome"] == "converged" && number(&run["test_accuracy"]) > 0.8));
}

#[test]
fn lasso() {
    let ran = shipped("lasso");
    let weights = numbers(&find(&ran.runs, "fista[l1=0.1]")["parameters"]);
    assert_eq!((1..weights.len()).filter(|j| weights[*j] != 0.0).collect::<Vec<_>>(), [1, 4, 8]);
}

#[test]
fn study() {
    assert!(read(repository("experiments/study.toml")).lines().count() < 30);
    assert_eq!(shipped("study").runs.iter().filter(|run| run["best"] == true).count(), 3 * 5 + 1);
}

#[test]
fn runs_computed_by_other_software_match_on_both_backends() {
    let reference: Value = serde_json::from_str(&read(repository("tests/fixtures/line500.json"))).unwrap();
    let expected = reference["runs"].as_array().unwrap();
    let named = expected.iter().enumerate().map(|(index, run)| {
        let mut settings = run["settings"].clone();
        settings["name"] = format!("run {index}").into();
        settings
    });
    let dataset = json!({ "line": { "path": repository("tests/fixtures/line500.csv"), "target": "y" } });
    for backend in backends() {
        let file = json!({ "backend": backend, "dataset": dataset, "run": named.clone().collect::<Value>() });
        let scratch = Scratch::new();
        let runs = scratch.run(&toml::to_string(&file).unwrap());
        assert_eq!(runs.len(), expected.len());
        for (run, expected) in runs.iter().zip(expected) {
            assert_eq!(run["iterations"], expected["iterations"], "{backend}: {expected}");
            assert_close(&run["parameters"], &expected["parameters"], 1e-9);
            assert_close(&run["loss"], &expected["loss"], 1e-9);
        }
        let problem = &scratch.table("results/e/problems.parquet")[0];
        assert_close(
            &json!([problem["smallest_curvature"], problem["largest_curvature"]]),
            &reference["eigenvalues"],
            1e-9,
        );
    }
}
