//! Figures of runs over time: the gap, and the step size.

use super::axis::{Axis, extent};
use super::cast::{Cast, Shown};
use super::chart::{Chart, Mark, Point};
use crate::reference::verdict::Outcome;
use crate::results::groups::quantile;
use crate::results::records::{Record, TracePoint};

#[derive(Clone, Copy, PartialEq)]
pub enum Clock {
    Iterations,
    Epochs,
    Seconds,
}

impl Clock {
    pub fn name(self, cast: &Cast) -> &'static str {
        match self {
            Self::Iterations => "iterations",
            Self::Epochs if cast.problem.data.is_some() => "epochs",
            Self::Epochs => "evaluations",
            Self::Seconds => "seconds",
        }
    }

    fn read(self, point: &TracePoint) -> f64 {
        match self {
            Self::Iterations => point.iteration as f64,
            Self::Epochs => point.epochs,
            Self::Seconds => point.seconds,
        }
    }

    /// The axis, and what is added to a reading so that the start has a place on it.
    fn axis(self, cast: &Cast) -> (Axis, f64) {
        let runs = || cast.shown.iter().flat_map(|shown| &shown.group.runs);
        let lengths =
            runs().filter(|run| run.result.outcome != Outcome::Diverged).filter_map(|run| run.result.trace.last());
        let [shortest, longest] =
            extent(lengths.map(|last| self.read(last)).filter(|length| *length > 0.0)).unwrap_or([1.0; 2]);
        let readings = || runs().flat_map(|run| &run.result.trace).map(|point| self.read(point));
        match self {
            _ if longest <= 30.0 * shortest => {
                let axis = Axis::linear(self.name(cast), readings().chain([0.0]));
                (if self == Self::Iterations { axis.whole() } else { axis }, 0.0)
            }
            Self::Seconds => {
                let after_start =
                    runs().flat_map(|run| &run.result.trace).filter(|point| point.iteration > 0 || point.epochs > 1.0);
                (Axis::log(self.name(cast), after_start.map(|point| point.seconds)), 0.0)
            }
            _ => (Axis::log(&format!("{} + 1", self.name(cast)), readings().map(|reading| reading + 1.0)), 1.0),
        }
    }
}

/// A run's curve at `time`: its last value once it has ended, or infinity if it diverged.
fn at(curve: &[Point], has_diverged: bool, time: f64) -> f64 {
    match curve.partition_point(|point| point[0] < time) {
        after if after == curve.len() && has_diverged => f64::INFINITY,
        after if after == curve.len() => curve[after - 1][1],
        0 => curve[0][1],
        after => {
            let ([before_time, before], [after_time, after]) = (curve[after - 1], curve[after]);
            before * (after / before).powf((time - before_time) / (after_time - before_time))
        }
    }
}

/// A run's line, or a group's median with its 10–90% band. Values are held below `ceiling`.
fn marks(shown: &Shown, curve: &dyn Fn(&Record) -> Vec<Point>, ceiling: f64) -> Vec<Mark> {
    let curves: Vec<_> = shown
        .group
        .runs
        .iter()
        .map(|run| (curve(run), run.result.outcome == Outcome::Diverged))
        .filter(|(curve, _)| !curve.is_empty())
        .collect();
    let (mut line, band) = match &curves[..] {
        [] => return Vec::new(),
        [(only, _)] => (only.clone(), Vec::new()),
        _ => {
            let mut times: Vec<_> = curves.iter().flat_map(|(curve, _)| curve.iter().map(|point| point[0])).collect();
            times.sort_by(f64::total_cmp);
            times.dedup();
            let spread = |time: &f64| {
                let mut values: Vec<_> = curves
                    .iter()
                    .map(|(curve, has_diverged)| at(curve, *has_diverged, *time))
                    .map(|value| value.min(1e3 * ceiling))
                    .collect();
                values.sort_by(f64::total_cmp);
                [0.1, 0.5, 0.9].map(|share| [*time, quantile(&values, share)])
            };
            let spreads: Vec<_> =
                times.iter().step_by(times.len().div_ceil(600)).chain(times.last()).map(spread).collect();
            let band = spreads.iter().map(|spread| spread[0]).chain(spreads.iter().rev().map(|spread| spread[2]));
            (spreads.iter().map(|spread| spread[1]).collect(), band.collect())
        }
    };
    if !shown.has_diverged() {
        let end = Mark::Dots(line[line.len() - 1..].into(), 7.0);
        return if line.len() == 1 { vec![end] } else { vec![Mark::Line(line), Mark::Band(band), end] };
    }
    // It ends in a cross where it leaves the figure.
    if let Some(out) = line.iter().position(|point| point[1] > ceiling).filter(|out| *out > 0) {
        let ([from_time, from], [to_time, to]) = (line[out - 1], line[out]);
        line.truncate(out);
        line.push([from_time + (to_time - from_time) * (ceiling / from).ln() / (to / from).ln(), ceiling]);
    }
    let end = Mark::Crosses(line[line.len() - 1..].into());
    vec![Mark::Line(line), Mark::Band(band), end]
}

pub fn gap(cast: &Cast, clock: Clock) -> Option<Chart> {
    let runs = || cast.shown.iter().flat_map(|shown| &shown.group.runs).map(|run| &run.result);
    runs().any(|run| run.trace.len() > 1).then_some(())?;
    let has_gaps = runs().any(|run| run.trace.iter().any(|point| point.gap.is_some()));
    let (label, measure): (_, fn(&TracePoint) -> Option<f64>) = match cast.problem.data {
        // A function can fall below its local minimum.
        _ if has_gaps => ("gap to the best loss", |point| point.gap.map(f64::abs)),
        Some(_) => ("loss", |point| Some(point.loss)),
        None => ("gradient norm", |point| Some(point.gradient_norm)),
    };
    // A run that diverges, or strays for a while, does not set the scale for the others.
    let values = |has_diverged: bool| {
        runs()
            .filter(move |run| (run.outcome == Outcome::Diverged) == has_diverged)
            .flat_map(|run| &run.trace)
            .filter_map(measure)
    };
    let starts = runs().filter_map(|run| measure(run.trace.first()?));
    // A gap of zero is drawn at the level of rounding noise.
    let floor = Some(cast.problem.gap_floor).filter(|floor| *floor > 0.0).unwrap_or(1e-30);
    let highest_start = extent(starts.clone())?[1].max(floor);
    let ceiling = match values(true).next() {
        Some(_) => 100.0 * highest_start,
        None => extent(values(false))?[1].clamp(highest_start, 1e6 * highest_start),
    };
    let y = Axis::log(label, values(false).chain(starts).map(|value| value.max(floor).min(ceiling)).chain([ceiling]));
    let (x, shift) = clock.axis(cast);
    let curve = |run: &Record| {
        let point = |point: &TracePoint| {
            [
                (clock.read(point) + shift).max(x.value_at(x.range[0])),
                measure(point).filter(|value| !value.is_nan()).unwrap_or(f64::MAX).max(floor),
            ]
        };
        run.result.trace.iter().map(point).collect()
    };
    let series = cast.shown.iter().map(|shown| shown.series(marks(shown, &curve, ceiling))).collect();
    let name =
        cast.name("gap") + &if clock == Clock::Iterations { String::new() } else { format!("-{}", clock.name(cast)) };
    Some(Chart { name, title: cast.title("Progress"), x, y, contours: None, series })
}

pub fn step_size(cast: &Cast) -> Option<Chart> {
    let (x, shift) = Clock::Iterations.axis(cast);
    let curve = |shown: &Shown| -> Vec<Point> {
        let steps = shown
            .group
            .typical()
            .result
            .trace
            .iter()
            .filter_map(|point| Some([point.iteration as f64 + shift, point.step_size?]));
        steps.filter(|[_, step]| *step > 0.0).collect()
    };
    let steps = || cast.shown.iter().flat_map(curve).map(|[_, step]| step);
    // A step that dies away would otherwise take most of the axis.
    let least = 1e-6 * extent(cast.shown.iter().filter_map(|shown| Some(curve(shown).first()?[1])))?[0];
    let y = Axis::log("step size", steps().map(|step| step.max(least)));
    let series = |shown: &Shown| {
        let line = curve(shown);
        let end = Mark::Dots(vec![*line.last()?], 7.0);
        Some(shown.series(vec![Mark::Line(line), end]))
    };
    Some(Chart {
        name: cast.name("step"),
        title: cast.title("Step size"),
        x,
        y,
        contours: None,
        series: cast.shown.iter().filter_map(series).collect(),
    })
}
