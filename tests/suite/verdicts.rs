//! A hunt for false verdicts: `converged` must imply a good point by a computation that shares nothing with oca's.

use oca::{Dataset, Dtype, Outcome, Scale, Settings, Stop};
use proptest::prelude::*;
use proptest::sample::select;

use crate::seeded::seeded;

const METHODS: &[&str] = &[
    "gd",
    "momentum",
    "nesterov",
    "adagrad",
    "rmsprop",
    "adam",
    "fista",
    "cg",
    "lbfgs",
    "newton",
    "sgd",
    "svrg",
    "closed-form",
];

/// A power of two from about 1e-12 to 1e12, so that data made from it is exact.
fn size() -> impl Strategy<Value = f64> {
    (-40..=40).prop_map(|power| 2f64.powi(power))
}

fn stop(length: f64) -> impl Strategy<Value = Stop> {
    let budget = Stop { iterations: Some(300), ..Stop::default() };
    prop_oneof![
        Just(budget),
        size().prop_map(move |size| Stop { gradient: Some(size), ..budget }),
        size().prop_map(move |size| Stop { step: Some(size * length), ..budget }),
    ]
}

proptest! {
    #![proptest_config(seeded(1500))]

    /// The features and the residual are orthogonal ±1 patterns, so the gap has a closed form.
    #[test]
    fn a_converged_fit_is_good(
        method in select(METHODS),
        (spreads, shifts) in ([size(), size()], [select(&[0.0, 1.0, 1024.0, 1048576.0][..]), select(&[0.0, -32.0][..])]),
        (target, noise, level) in (size(), select(&[0.0, 0.0009765625, 1.0, 64.0][..]), select(&[0.0, 4096.0][..])),
        scale in select(&[Scale::None, Scale::Minmax, Scale::Standard][..]),
        dtype in select(&[Dtype::F64, Dtype::F64, Dtype::F32][..]),
        (start, step) in (prop::option::of(size()), prop::option::of(size())),
        stop in stop(1.0),
    ) {
        let sign = |row: usize, bit: usize| if row >> bit & 1 == 0 { 1.0 } else { -1.0 };
        let [a, b] = [0, 1].map(|j| (0..16).map(|row| spreads[j] * (shifts[j] + sign(row, j))).collect::<Vec<_>>());
        let y: Vec<_> = (0..16).map(|row| target * (level + 2.0 * sign(row, 0) - sign(row, 1) + noise * sign(row, 2))).collect();
        let mut settings = Settings::new(method).scale(scale);
        if method != "closed-form" {
            settings = settings.dtype(dtype).stop(stop);
            settings = start.into_iter().fold(settings, |settings, far| settings.start([far, -far, far]));
            settings = step.into_iter().fold(settings, Settings::step_size);
        }
        let result = oca::fit(&Dataset::from_columns(&[("a", &a), ("b", &b)], &y)?, &settings)?;

        let [intercept, first, second] = result.parameters[..] else { unreachable!() };
        let slopes = [first * spreads[0] / target, second * spreads[1] / target];
        let mean = intercept / target + slopes[0] * shifts[0] + slopes[1] * shifts[1] - level;
        let gap = 0.5 * (mean * mean + (slopes[0] - 2.0).powi(2) + (slopes[1] + 1.0).powi(2));
        let (best, baseline) = (0.5 * noise * noise, 0.5 * (5.0 + noise * noise));
        let good = (0.01 * best.min(baseline - best)).max(1e-8 * baseline);
        match result.outcome {
            Outcome::Converged => prop_assert!(gap <= 1.001 * good, "a gap of {gap} against {good}"),
            Outcome::Premature => prop_assert!(gap >= 0.999 * good, "a gap of {gap} against {good}"),
            _ => {}
        }
        prop_assert_eq!(result.note.is_some(), result.outcome != Outcome::Converged);
        prop_assert!(!result.note.unwrap_or_default().contains("NaN"));
        prop_assert!(result.outcome == Outcome::Diverged || (gap.is_finite() && result.loss.is_finite()));
    }

    /// A double well, with minima at center ± width and a maximum between them.
    #[test]
    fn a_converged_run_on_a_function_is_near_a_minimum(
        method in select(&METHODS[..10]),
        (width, height, center) in (size(), size(), select(&[0.0, 3.0, 1000.0][..])),
        start in prop_oneof![Just(0.0), -3.0..3.0, size()],
        stop in stop(1e-3),
    ) {
        let well = |x: &[f64], gradient: &mut [f64]| {
            let u = x[0] / width - center;
            gradient[0] = 4.0 * height * u * (u * u - 1.0) / width;
            height * (u * u - 1.0).powi(2)
        };
        let result = oca::minimize(well, &Settings::new(method).start([(center + start) * width]).stop(stop))?;
        let end = result.parameters[0] / width - center;
        if result.outcome == Outcome::Converged {
            let minimum = 1f64.copysign(end);
            let reach = (start - minimum).abs().min((center + minimum).abs().max(1.0 / width));
            prop_assert!((end - minimum).abs() <= 0.0501 * reach + 1e-9, "from {start} to {end}");
        }
    }
}

#[test]
fn a_kink_is_no_minimum_and_a_flat_floor_is() {
    let runs = |formula: &str| {
        let settings = "start = { x = -1, y = 1.5 }\nstop.iterations = 2000\nsweep.method = ['gd', 'cg', 'lbfgs']";
        crate::support::Scratch::new().run(&format!("formula = '{formula}'\n{settings}"))
    };
    // The least value of each is zero.
    for run in ["10*abs(y - x) + (1 - x)^2", "100*abs(y - x^2) + (1 - x)^2"].map(runs).concat() {
        assert_eq!(run["outcome"] == "converged", run["loss"].as_f64().unwrap() < 0.01, "{run}");
    }
    for run in ["(x + y - 1)^2", "(x + 2*y - 3)^2", "max(0, 1 - x)^2 + max(0, y)^2"].map(runs).concat() {
        assert_eq!(run["outcome"], "converged", "{run}");
    }
}
