//! Public datasets, whose fits other software or NIST has computed. `OCA_TEST_DATA` is their folder.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn each_table_gives_its_known_fit_from_the_file_that_new_writes() {
    let Some(data) = provided("OCA_TEST_DATA") else { return };
    let expected: Value = serde_json::from_str(&read(format!("{data}/expected.json"))).unwrap();
    for (file, fit) in expected.as_object().unwrap().iter().filter(|(_, fit)| fit["half_mse"].is_number()) {
        let (scratch, path) = (Scratch::new(), format!("{data}/tables/{file}"));
        let mut arguments = vec!["new", "e.toml", "--data", &path, "--target", fit["target"].as_str().unwrap()];
        arguments.extend(fit["exclude"][0].as_str().into_iter().flat_map(|column| ["--exclude", column]));
        scratch.oca(&arguments).exits(0);
        let runs = scratch.run(&scratch.read("e.toml"));
        assert_eq!(scratch.table("results/e/problems.parquet")[0]["rows"], fit["rows_used"], "{file}");
        assert!(runs.iter().all(|run| run["outcome"] == "converged"), "{}", scratch.read("results/e/summary.txt"));
        for (id, rtol) in [("closed-form", 1e-8), ("gd", 1e-4)] {
            assert_close(&find(&runs, id)["loss"], &fit["half_mse"], 1e-10);
            if let Some(parameters) = fit["parameters"].as_object() {
                assert_eq!(runs[0]["parameter_names"], parameters.keys().cloned().collect::<Value>());
                assert_close(&find(&runs, id)["parameters"], &fit["parameters"], rtol);
            }
        }
    }
}

#[test]
fn the_logistic_and_lasso_fits_match_scikit_learn() {
    let Some(data) = provided("OCA_TEST_DATA") else { return };
    let expected: Value = serde_json::from_str(&read(format!("{data}/expected.json"))).unwrap();
    let cases = [
        ("heart_scale", "loss = 'logistic'\nl2 = 0.01\nsweep.method = ['lbfgs', 'newton', 'svrg']", ""),
        (
            "winequality-red.csv, lasso",
            "scale = 'standard'\nl1 = 0.02\nsweep.method = ['fista', 'gd']",
            "target = 'quality'",
        ),
    ];
    for (backend, (name, settings, target)) in
        backends().into_iter().flat_map(|backend| cases.map(|case| (backend, case)))
    {
        let file = name.split(',').next().unwrap();
        let text = format!("backend = '{backend}'\n{settings}\n[dataset.d]\npath = '{data}/tables/{file}'\n{target}");
        for run in Scratch::new().run(&text) {
            assert_eq!(run["outcome"], "converged");
            assert_close(&run["loss"], &expected[name]["objective"], 1e-8);
            assert_close(&run["parameters"], &expected[name]["parameters"], 1e-3);
        }
    }
}

#[test]
fn nist_coefficients_have_their_certified_digits() {
    let Some(data) = provided("OCA_TEST_DATA") else { return };
    let sets =
        [("Norris", 1), ("Pontius", 2), ("NoInt1", 1), ("Filip", 10), ("Longley", 1), ("Wampler1", 5), ("Wampler4", 5)];
    for (name, degree) in sets {
        let (text, scratch) = (read(format!("{data}/nist/{name}.dat")), Scratch::new());
        let coefficient = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [label, value, _] if label.starts_with('B') => value.parse::<f64>().ok(),
            _ => None,
        };
        let certified: Vec<_> = text.lines().take(60).filter_map(coefficient).collect();
        scratch.write("d.txt", text.lines().skip(60).collect::<Vec<_>>().join("\n"));
        let runs = scratch.run(&format!(
            "method = 'closed-form'\nintercept = {}\n[dataset.d]\npath = 'd.txt'\ntarget = 'c1'\ndegree = {degree}",
            name != "NoInt1"
        ));
        assert_eq!(runs[0]["outcome"], "converged", "{name}");
        assert_close(&runs[0]["parameters"], &json!(certified), if name == "Filip" { 1e-7 } else { 1e-13 });
    }
}

#[test]
fn parquet_files_load_the_values_that_pyarrow_reads() {
    let (Some(data), Some(python)) = (provided("OCA_TEST_DATA"), provided("OCA_TEST_PYTHON")) else { return };
    let mut script = std::process::Command::new(python);
    Output::of(script.arg(repository("tests/pyarrow_agrees.py")).args([env!("CARGO_BIN_EXE_oca"), &data])).exits(0);
}
