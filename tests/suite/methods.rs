//! Every method against optima that are known without oca, through the library.

use oca::{
    Backend, Custom, Dataset, Iterate, Loss, Method, Methods, Objective, Outcome, Settings, Step, StepSize, Stop,
};
use proptest::prelude::*;

use crate::support::*;

/// Rows of the ±1 patterns of two features, which are orthogonal, with these targets for each pattern.
fn factorial(targets: impl Fn(f64, f64) -> Vec<f64>) -> Dataset {
    let patterns = [(1.0, 1.0), (1.0, -1.0), (-1.0, 1.0), (-1.0, -1.0)];
    let rows: Vec<_> = patterns.iter().flat_map(|&(a, b)| targets(a, b).into_iter().map(move |y| [a, b, y])).collect();
    let [a, b, y] = [0, 1, 2].map(|j| rows.iter().map(|row| row[j]).collect::<Vec<_>>());
    Dataset::from_columns(&[("a", &a), ("b", &b)], &y).unwrap()
}

/// Each loss and penalty, with the optimum that its optimality conditions give.
fn problems() -> Vec<(Dataset, Settings, [f64; 3], bool)> {
    let line = factorial(|a, b| [-0.5, 0.5].map(|noise| 1.0 + 2.0 * a + 0.1 * b + noise).repeat(4));
    // Where a = 1, three labels in four are 1, and else one in four. So σ(w) − 3/4 + the penalty's slope = 0.
    let labels = factorial(|a, _| [1.0, 0.0, a.max(0.0), a.max(0.0)].repeat(2));
    let logit = |p: f64| (p / (1.0 - p)).ln();
    let bounded = |upper: f64| Settings::default().bounds([("a".into(), [0.0, upper])].into());
    let mut problems = vec![
        (labels.clone(), Settings::default().loss(Loss::Logistic), [0.0, logit(0.75), 0.0], true),
        (labels.clone(), Settings::default().loss(Loss::Logistic).l2(0.15 / logit(0.6)), [0.0, logit(0.6), 0.0], true),
        (labels.clone(), Settings::default().loss(Loss::Logistic).l1(0.05), [0.0, logit(0.7), 0.0], false),
        (labels, bounded(0.5).loss(Loss::Logistic), [0.0, 0.5, 0.0], false),
    ];
    // Every residual at these optima is within Huber's δ, and those at the start are not.
    for (loss, weight) in [(Loss::HalfMse, 1.0), (Loss::Mse, 2.0), (Loss::Huber(1.2), 1.0)] {
        problems.extend([
            (line.clone(), Settings::default().loss(loss), [1.0, 2.0, 0.1], true),
            (line.clone(), Settings::default().loss(loss).l2(0.25 * weight), [1.0, 1.6, 0.08], true),
            (line.clone(), Settings::default().loss(loss).l1(0.25 * weight), [1.0, 1.75, 0.0], false),
            (line.clone(), bounded(1.5).loss(loss), [1.0, 1.5, 0.1], false),
        ]);
    }
    problems
}

/// Each method and step rule, and whether it has a proximal step.
const METHODS: [(&str, Option<StepSize>, bool); 17] = [
    ("gd", None, true),
    ("gd", Some(StepSize::Armijo), true),
    ("gd", Some(StepSize::Bb), true),
    ("gd", Some(StepSize::Wolfe), false),
    ("gd", Some(StepSize::Exact), false),
    ("sgd", None, true),
    ("momentum", None, true),
    ("nesterov", None, true),
    ("adagrad", None, true),
    ("rmsprop", None, true),
    ("adam", None, true),
    ("svrg", None, true),
    ("fista", None, true),
    ("fista", Some(StepSize::Armijo), true),
    ("cg", None, false),
    ("lbfgs", None, false),
    ("newton", None, false),
];

#[test]
fn every_method_finds_the_known_optimum_of_every_loss_and_penalty_that_it_accepts() {
    for (data, problem, optimum, is_smooth) in problems() {
        for (method, step_size, is_proximal) in METHODS {
            let settings = step_size.into_iter().fold(problem.clone().method(method), Settings::step_size);
            match oca::fit(&data, &settings) {
                Ok(result) => {
                    let error = result.parameters.iter().zip(optimum).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max);
                    assert_eq!(result.outcome, Outcome::Converged, "{settings:?}: {:?}", result.note);
                    assert!(error < if method == "sgd" { 0.05 } else { 1e-6 }, "{error} with {settings:?}");
                }
                Err(error) => assert!(!is_smooth && !is_proximal, "{error} with {settings:?}"),
            }
        }
    }
}

#[test]
fn every_method_reaches_the_same_loss_on_the_gpu() {
    if !has_gpu() {
        return;
    }
    let run = |(method, step_size, is_proximal): &(&str, Option<StepSize>, bool)| {
        let step = step_size.map(|step| format!("step_size = {}", serde_json::to_string(&step).unwrap()));
        let run = |(name, penalty): &(&str, &str)| {
            format!(
                "[[run]]\nname = '{method} {step_size:?} {name}'\nmethod = '{method}'\n{penalty}\n{}\n",
                step.as_deref().unwrap_or("")
            )
        };
        let penalties =
            [("plain", ""), ("l2", "l2 = 0.1"), ("l1", "l1 = 0.05"), ("bounds", "bounds = { x1 = [0, 0.2] }")];
        penalties[..if *is_proximal { 4 } else { 2 }].iter().map(run).collect::<String>()
    };
    let text = format!(
        "sweep.loss = ['half-mse', 'logistic', {{ huber = 0.5 }}]\nstop = {{ iterations = 150 }}\n\
         [dataset.d]\ngenerate = {{ rows = 100, columns = 3, noise = 2, labels = true }}\n{}",
        METHODS.iter().map(run).collect::<String>()
    );
    let [cpu, gpu] = ["cpu", "gpu"].map(|backend| Scratch::new().run(&format!("backend = '{backend}'\n{text}")));
    assert_eq!(cpu.len(), 3 * (4 * 12 + 2 * 5));
    for (cpu, gpu) in cpu.iter().zip(&gpu) {
        assert_eq!(cpu["outcome"], gpu["outcome"], "{}", cpu["run"]);
        assert_close(&gpu["loss"], &cpu["loss"], 1e-6);
    }
}

#[test]
fn precompute_keeps_its_accuracy_far_from_zero() {
    let x: Vec<_> = (0..1000).map(|k| 1e9 + f64::from(k)).collect();
    let y: Vec<_> = (0..1000).map(|k| 3.0 * f64::from(k) + [1.0, -1.0, -1.0, 1.0][k as usize % 4]).collect();
    let settings = Settings::new("gd").scale(oca::Scale::Standard).precompute(true);
    let result = oca::fit(&Dataset::from_columns(&[("x", &x)], &y).unwrap(), &settings).unwrap();
    assert!((result.parameters[1] - 3.0).abs() < 1e-12 && (result.loss - 0.5).abs() < 1e-12, "{result:?}");
}

#[test]
fn a_search_that_cannot_succeed_ends_with_a_note() {
    for formula in ["-x", "x^3", "log(x)", "exp(-x)", "0*x", "sqrt(abs(x - 3)) - x^2"] {
        let text = format!("formula = '{formula}'\nstart = [1]\nstop = {{ iterations = 3000 }}\n");
        let searches = "sweep.method = ['gd', 'cg', 'lbfgs', 'newton']\nsweep.step_size = ['exact', 'armijo', 'wolfe']";
        for run in Scratch::new().run(&(text + searches)) {
            assert!(run["outcome"] != "converged" && run["note"].is_string(), "{formula}: {run}");
        }
    }
    let uphill = |x: &[f64], gradient: &mut [f64]| {
        gradient[0] = -2.0 * x[0];
        x[0] * x[0]
    };
    assert_ne!(oca::minimize(uphill, &Settings::new("lbfgs").start([1.0])).unwrap().outcome, Outcome::Converged);
}

#[test]
fn newton_leaves_a_region_of_negative_curvature() {
    let runs = Scratch::new().run("formula = 'x^4 - 2*x^2 + y^4'\nstart = { x = 0.1, y = 0 }\nmethod = 'newton'");
    assert_close(&runs[0]["parameters"], &serde_json::json!([1, 0]), 1e-8);
}

#[test]
fn f32_names_a_column_that_it_cannot_represent() {
    let dataset = "[dataset.d]\ngenerate = { rows = 500, x = { uniform = [1.7e9, 1.700001e9] }, weights = [1e-3], intercept = -1.7e6, noise = 0.01 }";
    for backend in backends() {
        let run = &Scratch::new().run(&format!("method = 'lbfgs'\ndtype = 'f32'\nbackend = '{backend}'\n{dataset}"))[0];
        assert!(run["note"].as_str().unwrap().contains("f32 cannot represent column `x`"), "{run}");
    }
}

/// Fails unless the derivatives that a method is given agree with central differences.
struct Differences;

impl Method for Differences {
    fn step(&mut self, f: &mut dyn Objective, at: &mut Iterate) -> oca::Result<Step> {
        let (size, hessian, step) = (at.point.len(), f.hessian(&at.point)?, 1e-5);
        for j in 0..size {
            let mut beside = |by: f64| {
                let mut point = at.point.clone();
                point[j] += by;
                f.loss_and_gradient(&point)
            };
            let (above, below) = (beside(step)?, beside(-step)?);
            let bends = (0..size).map(|i| (above.1[i] - below.1[i], hessian[j * size + i]));
            for (difference, exact) in bends.chain([(above.0 - below.0, at.gradient[j])]) {
                if (difference / (2.0 * step) - exact).abs() > 1e-6 * exact.abs().max(1.0) {
                    return Err(oca::Error::new(format!("{exact} against {}", difference / (2.0 * step))));
                }
            }
        }
        Ok(Step::Moved(0.0))
    }
}

proptest! {
    #![proptest_config(crate::seeded::seeded(48))]

    #[test]
    fn gradients_and_hessians_agree_with_differences(
        (columns, seed, on_gpu) in (1..9usize, any::<u64>(), prop::bool::weighted(0.25)),
        loss in prop::sample::select(&[Loss::HalfMse, Loss::Mse, Loss::Logistic, Loss::Huber(0.7)][..]),
        point in prop::collection::vec(-2.0..2.0, 9),
        l2 in 0.0..1.0,
    ) {
        let generate = oca::Generate { rows: 40, columns: Some(columns), noise: 1.0, labels: true, seed, ..Default::default() };
        let backend = if on_gpu && has_gpu() { Backend::Gpu } else { Backend::Cpu };
        let settings = Settings::new("differences").loss(loss).l2(l2).start(point[..=columns].to_vec()).backend(backend);
        let methods = Methods::default().register(Custom::new("differences", |_| Differences));
        let result = methods.fit(&generate.dataset()?, &settings.stop(Stop { iterations: Some(1), ..Stop::default() }))?;
        prop_assert_eq!(result.iterations, 1);
    }
}
