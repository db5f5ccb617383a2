//! Seeded fuzzing of everything that reads a user's text. Any outcome will do but a panic or a hang.

use std::path::Path;

use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::experiment::Experiment;
use crate::experiment::methods::Methods;
use crate::experiment::settings::Settings;
use crate::load::Reading;
use crate::objective::Objective;
use crate::objective::formula::Formula;
use crate::pipeline::{Options, Plan};
use crate::results::snapshot::{Comparison, summary_in};

#[path = "../tests/support/seeded.rs"]
mod seeded;

const PIECES: &[&str] = &[
    "\"", "'", ",", ";", "\t", " ", "  ", "\n", "\r", "\r\n", "#", ":", "=", ".", "-", "+", "^", "**", "/", "(", ")",
    "[", "]", "{", "}", "0", "1", "9", "e", "1e308", "nan", "inf", "NA", "x", "y", "é", "−", "\u{feff}", "\0", "%",
    "$", "Total", "max(",
];

/// One of the samples, with some stretches cut out and some pieces put in.
fn mangled(samples: &'static [&'static str]) -> impl Strategy<Value = Vec<u8>> {
    let edit =
        (any::<Index>(), prop_oneof![8 => 0..3usize, 1 => 0..60usize], prop::option::weighted(0.7, select(PIECES)));
    (select(samples), prop::collection::vec(edit, 0..6)).prop_map(|(sample, edits)| {
        let mut bytes = sample.as_bytes().to_vec();
        for (place, cut, piece) in edits {
            let at = place.index(bytes.len() + 1);
            bytes.splice(at..bytes.len().min(at + cut), piece.unwrap_or_default().bytes());
        }
        bytes
    })
}

const FORMULAS: &[&str] = &["x^3 - 2*x^2 + 2", "-2**-x./(1.5e-3 + pi)", "max(abs(x), hypot(y, 1))*log(sqrt(x))", "x"];

const TABLES: &[&str] = &[
    "a,b,y\n1.5,u,3\n2,v,NA\n3,u,1\n4,\"v\",2\n",
    "title\n\n;a;y\r\n1;1,5;2\r\n2;1.002,5;3\r\nTotal;4;5\r\n",
    "# a y\n1  2\n3\t4\n",
    "1 1:0.5 3:2 # a remark\n-1 qid:2 2:1\n",
    "y\n1\n",
];

const EXPERIMENTS: &[&str] = &[
    include_str!("../experiments/part1b.toml"),
    include_str!("../experiments/part2c.toml"),
    include_str!("../experiments/study.toml"),
];

/// Settings that are valid alone, many of them barely.
const SETTINGS: &[(&str, &[&str])] = &[
    (
        "method",
        &["'gd'", "'sgd'", "'adam'", "'nesterov'", "'svrg'", "'fista'", "'cg'", "'lbfgs'", "'newton'", "'closed-form'"],
    ),
    ("loss", &["'mse'", "'logistic'", "{ huber = 1e-300 }", "{ huber = 1e300 }"]),
    ("formula", &["'x'", "'1/x'", "'x^2*1e300'", "'abs(x)'", "'sqrt(x + 1)'", "'x*y'", "'1e-320*x^2'", "'tan(x)'"]),
    ("intercept", &["false"]),
    ("scale", &["'standard'", "'minmax'"]),
    ("l1", &["1e-300", "0.1", "1e100"]),
    ("l2", &["1e-300", "0.1", "1e100"]),
    (
        "bounds",
        &[
            "{ x = [0, 0] }",
            "{ x = [-inf, 1] }",
            "{ x = [-1e308, 1e308] }",
            "{ x = [1e50, inf] }",
            "{ x = [0, 1e-320] }",
        ],
    ),
    ("step_size", &["1e-320", "0.1", "1e308", "'exact'", "'bb'", "'armijo'"]),
    ("decay", &["{ compound = 1e308 }", "{ cosine = 1 }", "{ exponential = 1e-300 }"]),
    ("batch", &["1", "1000"]),
    ("sampling", &["'shuffle'", "'cyclic'"]),
    ("seed", &["0", "9223372036854775807"]),
    ("start", &["[1e308]", "[1e-320]", "[1e99, -1e99]", "{ x = 1 }", "{ x = -1e300 }"]),
    ("stop.epochs", &["0", "1e-9", "1e300"]),
    ("stop.gap", &["0", "1e300"]),
    ("stop.step", &["0", "1e300"]),
    ("dtype", &["'f32'"]),
    ("precompute", &["true"]),
    ("trace", &["1", "1e18"]),
    ("milestones", &["[]", "[1e-320, 1e308]"]),
    ("inspect", &["['gradient']", "['stationary']"]),
    ("best", &["'step_size'", "'method'"]),
];

const DATASETS: &[&str] = &[
    "rows = 1",
    "rows = 2, columns = 12, noise = 1",
    "rows = 20, noise = 1, labels = true",
    "rows = 20, labels = true, columns = 2, correlation = 1",
    "rows = 9, x = { uniform = [3, 3] }, noise = 1",
    "rows = 9, x = { normal = [0, 1e-300] }, weights = 0",
    "rows = 9, x = { normal = [1e40, 1e30] }, noise = 1e45",
];

/// A run that takes what it can of some settings, beside others that make them all usable.
fn odd_experiment() -> impl Strategy<Value = String> {
    let line = (select(SETTINGS), any::<Index>(), any::<bool>()).prop_map(|((key, values), index, is_swept)| {
        let swept = format!("sweep.{key} = [{}]", values.join(", "));
        (key, if is_swept { swept } else { format!("{key} = {}", index.get(values)) })
    });
    (select(SETTINGS[0].1), prop::collection::vec(line, 0..5), select(DATASETS), 0..12).prop_map(
        |(method, lines, data, most)| {
            let lines: std::collections::BTreeMap<_, _> =
                [("method", format!("method = {method}"))].into_iter().chain(lines).collect();
            let lines = lines.into_values().collect::<Vec<_>>().join("\n");
            format!("{lines}\nstop.iterations = {most}\n[dataset.d]\ngenerate = {{ {data} }}")
        },
    )
}

fn run_whole(text: &str) -> crate::Result<()> {
    let methods = Methods::default();
    let experiment = Experiment::parse(text.into(), Path::new("e.toml"), &[], &methods)?;
    let plan = Plan::new(&experiment, &methods, None)?;
    plan.foresee()?;
    let mut results = plan.assemble(&experiment, plan.execute(Options::default(), &Default::default())?.0)?;
    plan.illustrate(&mut results)?;
    let summary = results.summary();
    assert!(!summary.contains("NaN"), "{summary}");
    assert!(Comparison::new(&summary, &results, true, None).agrees());
    results.tables()?;
    for (name, content) in crate::report::files(&results, Default::default())? {
        assert!(!name.ends_with("svg") || !String::from_utf8_lossy(&content).contains("NaN"), "{name}");
    }
    Ok(())
}

proptest! {
    #![proptest_config(seeded::seeded(300))]

    #[test]
    fn formulas(text in mangled(FORMULAS)) {
        match Formula::parse(&String::from_utf8_lossy(&text)) {
            Ok(formula) => {
                let point = vec![0.5; formula.names().len()];
                prop_assert_eq!((&formula).hessian(&point)?.len(), point.len() * point.len());
            }
            Err(error) => assert!(format!("{error:?}").lines().count() > 0),
        }
    }

    #[test]
    fn experiment_files(text in mangled(EXPERIMENTS), edit in mangled(&["stop.step=1", "sweep.seed=[1]", "dataset.full.head=1"])) {
        let edits = Vec::from_iter(String::from_utf8_lossy(&edit).parse().ok().filter(|_| text.len() % 2 == 0));
        match Experiment::parse(String::from_utf8_lossy(&text).into(), Path::new("e.toml"), &edits, &Methods::default()) {
            Ok(experiment) => prop_assert!(experiment.runs.iter().all(|run| run.settings.validate().is_ok())),
            Err(error) => assert!(format!("{error:?}").lines().count() > 0),
        }
    }

    #[test]
    fn data_files(content in mangled(TABLES), header in any::<Option<bool>>(), target in select(&["y", "c2"][..])) {
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, content)?;
        let reading = Reading { target: Some(target.into()), header, ..Reading::default() };
        if let Some(dataset) = reading.dataset(&file).ok().filter(|dataset| dataset.features().len() < 100) {
            let fit = crate::fit(&dataset, &Settings::new("closed-form"));
            prop_assert!(fit.is_err() || fit?.loss.is_finite());
        }
    }

    #[test]
    fn snapshots(text in mangled(&[include_str!("../experiments/snapshots/part1b.snap")])) {
        let fresh = summary_in(include_str!("../experiments/snapshots/part1b.snap"));
        let comparison = Comparison { stored: summary_in(&String::from_utf8_lossy(&text)), fresh };
        prop_assert!(comparison.changes().is_empty() || !comparison.agrees());
    }

    #[test]
    fn odd_settings(text in odd_experiment()) {
        // A refusal must point into the file.
        if let Err(error) = run_whole(&text) {
            assert!(format!("{error:?}").contains("e.toml"), "{error:?}");
        }
    }
}
