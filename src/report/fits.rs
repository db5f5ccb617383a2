//! Figures of the data: its scatter, the fitted curves over it, and predicted against actual.

use super::axis::{Axis, extent};
use super::cast::Cast;
use super::chart::{Chart, INK, MUTED, Mark, Point, Series, Style};
use crate::math::digits::{counted, grouped};
use crate::results::records::ProblemRecord;

fn cloud(problem: &ProblemRecord, x: &[f64]) -> Series {
    let (shown, rows) = (x.len() as u64, problem.rows.unwrap_or(0));
    let label = if shown < rows {
        format!("{} sampled from {}", counted(shown, "row"), grouped(rows))
    } else {
        counted(rows, "row")
    };
    Series::new(
        &label,
        Style::solid(MUTED),
        vec![Mark::Cloud(x.iter().zip(&problem.sample_target).map(|(x, y)| [*x, *y]).collect())],
    )
}

/// The target against the one column that the features come from.
pub fn data(problem: &ProblemRecord) -> Option<Chart> {
    let (name, feature) =
        (problem.data.as_ref()?, problem.parameter_names.iter().rev().nth((problem.degree? as usize).checked_sub(1)?)?);
    Some(Chart {
        name: format!("data-{name}"),
        title: format!("Data: {name}"),
        x: Axis::linear(feature, problem.sample_x.iter().copied()),
        y: Axis::linear(problem.target.as_ref()?, problem.sample_target.iter().copied()),
        contours: None,
        series: vec![cloud(problem, &problem.sample_x)],
    })
}

/// The linear model's output on the target's scale: for labels, between the two.
fn response(problem: &ProblemRecord) -> impl Fn(f64) -> f64 {
    let labels =
        extent(problem.sample_target.iter().copied()).filter(|_| problem.loss_function.as_deref() == Some("logistic"));
    move |output| labels.map_or(output, |[low, high]| low + (high - low) / (1.0 + (-output).exp()))
}

pub fn fit(cast: &Cast) -> Option<Chart> {
    let (problem, response) = (cast.problem, response(cast.problem));
    let Some(mut chart) = data(problem) else { return predicted(cast) };
    let ([low, high], degree) = (extent(problem.sample_x.iter().copied())?, problem.degree? as usize);
    let curve = |parameters: &[f64]| {
        let (intercept, weights) = parameters.split_at(parameters.len().saturating_sub(degree));
        let at = |x: f64| {
            [x, response(intercept.iter().sum::<f64>() + weights.iter().rfold(0.0, |sum, weight| (sum + weight) * x))]
        };
        vec![Mark::Line((0..=160).map(|k| at(low + (high - low) * f64::from(k) / 160.0)).collect())]
    };
    let ended = cast.shown.iter().filter(|shown| !shown.has_diverged());
    chart.series.extend(ended.map(|shown| shown.series(curve(&shown.group.typical().result.parameters))));
    chart.series.extend(
        problem
            .optimum
            .as_deref()
            .map(|best| Series::new("best fit", Style { color: INK.into(), is_dashed: true }, curve(best))),
    );
    Some(Chart { name: cast.name("fit"), title: cast.title("Fit"), ..chart })
}

fn predicted(cast: &Cast) -> Option<Chart> {
    let (problem, target) = (cast.problem, cast.problem.target.as_ref()?);
    let predictions: Vec<_> = problem.sample_prediction.iter().copied().map(response(problem)).collect();
    let [low, high] =
        extent(predictions.iter().chain(&problem.sample_target).copied()).filter(|_| !predictions.is_empty())?;
    let exact = Series::new(
        "exact prediction",
        Style { color: INK.into(), is_dashed: true },
        vec![Mark::Line(vec![[low; 2], [high; 2]])],
    );
    let mut series = vec![cloud(problem, &predictions), exact];
    if problem.loss_function.as_deref() == Some("logistic") {
        // Labels lie on two lines, so their means show whether the predicted shares are right.
        let mut pairs: Vec<_> = predictions.iter().zip(&problem.sample_target).map(|(x, y)| [*x, *y]).collect();
        pairs.sort_by(|a, b| a[0].total_cmp(&b[0]));
        let mean = |part: &[Point]| [0, 1].map(|k| part.iter().map(|pair| pair[k]).sum::<f64>() / part.len() as f64);
        let means: Vec<_> = pairs.chunks(pairs.len().div_ceil(10).max(1)).map(mean).collect();
        series.push(Series::new("mean of each tenth", Style::solid(INK), vec![Mark::Dots(means, 7.0)]));
    }
    let by = if problem.optimum.is_some() { "the best fit" } else { "the lowest run" };
    let (x, y) = (
        Axis::linear(&format!("predicted by {by}"), [low, high]),
        Axis::linear(&format!("actual {target}"), [low, high]),
    );
    Some(Chart { name: cast.name("fit"), title: format!("Fit: {}", problem.problem), x, y, contours: None, series })
}
