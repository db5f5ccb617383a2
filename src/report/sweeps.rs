//! Figures of the final gap against a swept number.

use indexmap::{IndexMap, IndexSet};

use super::axis::{Axis, extent};
use super::cast::{Cast, style};
use super::chart::{Chart, INK, Mark, Point, Series, Style};
use crate::experiment::sweeps;
use crate::results::groups::Group;
use crate::results::records::{PICTURED_PROBLEMS, RunResult};

const MOST_LINES: usize = 12;

/// With the style that its run has in other figures.
type Line = (Option<Style>, Vec<Point>);

/// A figure for each numeric field in each problem, or over all problems for a field such as `l2` that changes the problem.
pub fn all(casts: &[Cast]) -> Vec<Chart> {
    let labels = casts
        .iter()
        .flat_map(|cast| cast.groups)
        .flat_map(|group| group.swept.iter().map(move |label| (group, *label)));
    let fields: IndexSet<_> = labels
        .filter_map(|(group, label)| {
            label.split_once('=').map(|(field, _)| field).filter(|field| group.number(field).is_some())
        })
        .collect();
    let mut charts = Vec::new();
    for field in fields {
        let within = |cast: &Cast| {
            chart(std::slice::from_ref(cast), field, cast.name(&format!("sweep-{field}")), &cast.problem.problem)
        };
        let own: Vec<_> = casts.iter().take(PICTURED_PROBLEMS).filter_map(within).collect();
        charts.extend(if own.is_empty() {
            Vec::from_iter(chart(casts, field, format!("sweep-{field}"), &format!("a problem for each {field}")))
        } else {
            own
        });
    }
    charts
}

fn chart(casts: &[Cast], field: &str, name: String, subject: &str) -> Option<Chart> {
    let mut lines = IndexMap::<_, Line>::new();
    let groups = || casts.iter().flat_map(|cast| cast.groups.iter().map(move |group| (cast, group)));
    let is_shared = |label: &&str| groups().all(|(_, group): (_, &Group)| group.swept.contains(label));
    for (cast, group) in groups() {
        let Some(value) = group.number(field) else { continue };
        let line = group.telling(|label| sweeps(label, field) || is_shared(&label));
        let (style, points) = lines.entry(line).or_default();
        let shown = cast.shown.iter().find(|shown| shown.group.id == group.id);
        *style = style.take().or(shown.map(|shown| shown.style.clone()));
        points.push([value, group.median(RunResult::badness).max(cast.problem.gap_floor)]);
    }
    lines.retain(|_, (_, points)| points.len() > 1);
    let part =
        if lines.len() > MOST_LINES { format!(" ({MOST_LINES} of {} lines)", lines.len()) } else { String::new() };
    lines.truncate(MOST_LINES);
    let points = || lines.values().flat_map(|(_, points)| points);
    let [least, most] = extent(points().map(|point| point[0]))?;
    let x = if least > 0.0 && most >= 20.0 * least {
        Axis::log(field, [least, most])
    } else {
        Axis::linear(field, [least, most])
    };
    let has_gaps = casts.iter().any(|cast| cast.problem.best_loss.is_some());
    let mut y = Axis::log(if has_gaps { "final gap" } else { "final loss" }, points().map(|point| point[1]));
    let span = y.range[1] - y.range[0];
    // Each line's diverged runs get a row above the rest.
    let diverging: Vec<_> = lines
        .iter()
        .filter(|(_, (_, points))| points.iter().any(|point| point[1].is_infinite()))
        .map(|(label, _)| label)
        .collect();
    let top = y.range[1];
    y.range[1] += 0.05 * span * diverging.len() as f64;
    let are_distinct = lines
        .values()
        .filter_map(|(style, _)| Some((&style.as_ref()?.color, style.as_ref()?.is_dashed)))
        .collect::<IndexSet<_>>()
        .len()
        == lines.len();

    let line = |(index, (label, (own, points))): (usize, (&String, &Line))| {
        let mut points = points.clone();
        points.sort_by(|a, b| a[0].total_cmp(&b[0]));
        let row = diverging.iter().position(|other| *other == label).unwrap_or(0) as f64;
        let crosses = points
            .iter()
            .filter(|point| point[1].is_infinite())
            .map(|point| [point[0], y.value_at(top + (0.02 + 0.05 * row) * span)]);
        let crosses: Vec<_> = crosses.collect();
        let crosses = Mark::Crosses(crosses.iter().copied().step_by(crosses.len().div_ceil(100).max(1)).collect());
        let dots = Mark::Dots(if points.len() <= 100 { points.clone() } else { Vec::new() }, 6.0);
        Series::new(
            label,
            own.clone().filter(|_| are_distinct).unwrap_or(style(index)),
            vec![Mark::Line(points), dots, crosses],
        )
    };
    let key =
        (!diverging.is_empty()).then(|| Series::new("diverged", Style::solid(INK), vec![Mark::Crosses(Vec::new())]));
    let series = lines.iter().enumerate().map(line).chain(key).collect();
    Some(Chart { name, title: format!("Sweep{part}: {subject}"), x, y, contours: None, series })
}
