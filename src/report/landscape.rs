//! Figures of the loss over one parameter or two, with the runs' paths on it.

use super::axis::{Axis, extent};
use super::cast::{Cast, Shown};
use super::chart::{Chart, Contours, INK, MUTED, Mark, Point, Series, Style};
use crate::math::digits::{counted, significant};
use crate::results::records::ProblemRecord;

fn curve(problem: &ProblemRecord) -> Vec<Point> {
    problem.grid_x.iter().zip(&problem.grid_loss).map(|(x, loss)| [*x, *loss]).collect()
}

/// Over the losses, unless a pole would flatten the rest.
fn height_axis(problem: &ProblemRecord, curve: &[Point]) -> Axis {
    let mut heights: Vec<_> = curve.iter().map(|point| point[1]).filter(|height| height.is_finite()).collect();
    heights.sort_by(f64::total_cmp);
    let inner =
        extent(heights[heights.len() / 20..heights.len() - heights.len() / 20].iter().copied()).unwrap_or_default();
    let reach = 3.0 * (inner[1] - inner[0]);
    let label = if problem.data.is_some() { "loss".into() } else { format!("f({})", problem.parameter_names[0]) };
    Axis::linear(&label, heights.iter().map(|height| height.clamp(inner[0] - reach, inner[1] + reach)))
}

/// The function with its stationary points, or else its minimum.
pub fn function(problem: &ProblemRecord) -> Option<Chart> {
    let ([name], curve) = (<&[_; 1]>::try_from(&problem.parameter_names[..]).ok()?, curve(problem));
    let mut points: Vec<_> = problem
        .stationary_x
        .iter()
        .zip(&problem.stationary_loss)
        .zip(&problem.stationary_kind)
        .map(|((x, loss), kind)| ([*x, *loss], kind.as_str()))
        .collect();
    if let (true, Some([x]), Some(loss)) = (points.is_empty(), problem.optimum.as_deref(), problem.best_loss) {
        points.push(([*x, loss], "minimum"));
    }
    let (x, y) = (Axis::exact(name, extent(problem.grid_x.iter().copied())?), height_axis(problem, &curve));
    let mut series = vec![Series::new("", Style::solid(INK), vec![Mark::Line(curve)])];
    for (index, kind) in ["minimum", "maximum", "inflection"].into_iter().enumerate() {
        let found: Vec<_> = points.iter().filter(|point| point.1 == kind).map(|point| point.0).collect();
        let label = match found[..] {
            [] => continue,
            [[x, loss]] => format!("{kind} at ({}, {})", significant(x, 4), significant(loss, 4)),
            _ => kind.into(),
        };
        series.push(Series::new(&label, super::cast::style(index), vec![Mark::Dots(found, 9.0)]));
    }
    Some(Chart { name: "function".into(), title: problem.problem.clone(), x, y, contours: None, series })
}

/// A path's line, its iterates while they are few enough to see, and its end.
fn path_marks(shown: &Shown, path: Vec<Point>) -> Vec<Mark> {
    let (dots, end) = (
        path.iter().copied().take(if path.len() <= 120 { 120 } else { 0 }).collect(),
        Vec::from_iter(path.last().copied()),
    );
    vec![
        Mark::Line(path),
        Mark::Dots(dots, 5.0),
        if shown.has_diverged() { Mark::Crosses(end) } else { Mark::Dots(end, 9.0) },
    ]
}

/// One run's iterates on a function of one parameter.
pub fn path(cast: &Cast, shown: &Shown) -> Option<Chart> {
    let (problem, result) = (cast.problem, &shown.group.typical().result);
    let [name] = <&[_; 1]>::try_from(&problem.parameter_names[..]).ok()?;
    let path: Vec<_> =
        result.trace.iter().filter_map(|point| Some([*point.parameters.as_ref()?.first()?, point.loss])).collect();
    let [first, last] = extent(problem.grid_x.iter().copied())?;
    let seen = path
        .iter()
        .map(|point| point[0])
        .chain(problem.optimum.iter().flatten().copied())
        .filter(|x| (first..=last).contains(x));
    let [low, high] = extent(seen)?;
    let margin = (0.4 * (high - low)).max(0.05 * (last - first));
    let ends = [(low - margin).max(first), (high + margin).min(last)];
    let curve: Vec<_> = curve(problem).into_iter().filter(|point| (ends[0]..=ends[1]).contains(&point[0])).collect();
    let (x, y, start) =
        (Axis::exact(name, ends), height_axis(problem, &curve), Mark::Text(*path.first()?, "start".into()));
    let mut run = shown.series(path_marks(shown, path));
    run.label = format!("{} after {}", result.outcome, counted(result.iterations, "iteration"));
    run.has_legend = true;
    let series = [Series::new("", Style::solid(MUTED), vec![Mark::Line(curve), start]), run]
        .into_iter()
        .chain(optimum(problem, problem.best_loss));
    Some(Chart {
        name: format!("path-{}", shown.group.id),
        title: format!("Path of {}", shown.group.id),
        x,
        y,
        contours: None,
        series: series.collect(),
    })
}

/// At `height`, or else at its second parameter.
fn optimum(problem: &ProblemRecord, height: Option<f64>) -> Option<Series> {
    let point = problem.optimum.as_ref()?;
    Some(Series::new(
        "optimum",
        Style::solid(INK),
        vec![Mark::Dots(vec![[*point.first()?, height.or(point.get(1).copied())?]], 5.0)],
    ))
}

/// The runs' paths over the contours of a loss of two parameters.
pub fn contours(cast: &Cast) -> Option<Chart> {
    let problem = cast.problem;
    let [x_name, y_name] = <&[_; 2]>::try_from(&problem.parameter_names[..]).ok()?;
    let [x_name, y_name] = [x_name, y_name].map(|name| match problem.data.is_some() && name != "intercept" {
        true => format!("weight of {name}"),
        false => name.clone(),
    });
    let [lowest, highest] = extent(problem.grid_loss.iter().copied()).filter(|[lowest, highest]| lowest < highest)?;
    (problem.grid_loss.len() == problem.grid_x.len() * problem.grid_y.len()).then_some(())?;
    // A valley's root is linear across it, so its contours stay smooth where it is only a few cells wide.
    let height = |loss: &f64| if loss.is_finite() { ((loss - lowest) / (highest - lowest)).sqrt() } else { 2.0 };
    let levels = (1..=11).map(|k| 0.68f64.powi(k) * 1.25).collect();
    let contours = Contours {
        x: problem.grid_x.clone(),
        y: problem.grid_y.clone(),
        heights: problem.grid_loss.iter().map(height).collect(),
        levels,
    };
    let path = |shown: &Shown| -> Vec<Point> {
        shown
            .group
            .typical()
            .result
            .trace
            .iter()
            // Its later leaps would scribble over the other paths.
            .take(if shown.has_diverged() { 3 } else { usize::MAX })
            .filter_map(|point| point.parameters.as_deref()?.try_into().ok())
            .collect()
    };
    let start = cast.shown.iter().map(path).find(|path| path.len() > 1).map(|path| Mark::Text(path[0], "start".into()));
    let paths = cast.shown.iter().map(|shown| shown.series(path_marks(shown, path(shown))));
    let series = paths.chain(optimum(problem, None)).chain([Series::new("", Style::solid(INK), Vec::from_iter(start))]);
    Some(Chart {
        name: cast.name("path"),
        title: cast.title("Paths"),
        x: Axis::exact(&x_name, extent(problem.grid_x.iter().copied())?),
        y: Axis::exact(&y_name, extent(problem.grid_y.iter().copied())?),
        contours: Some(contours),
        series: series.collect(),
    })
}
