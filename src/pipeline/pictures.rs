//! What the figures need of a problem, so that they can be drawn without it: sampled rows and a grid of the loss.

use super::posing::Solved;
use crate::error::Result;
use crate::math::batches::{Batches, Sampling, permute};
use crate::objective::{Evaluations, Rows, Want};
use crate::reference::fit::Fit;
use crate::reference::verdict::Outcome;
use crate::results::records::{ProblemRecord, Record, TracePoint};

const SAMPLED_ROWS: usize = 2000;

pub fn add(record: &mut ProblemRecord, solved: &Solved, runs: &[&Record]) -> Result<()> {
    if let Some(fit) = solved.problem.statement.fit() {
        sample(record, fit, runs);
    }
    match solved.names.len() {
        1 => record.grid_x = spaced(range(solved, runs, 0)?, 801),
        2 => {
            let is_cheap = solved.problem.statement.fit().is_none()
                || solved.problem.quadratic().is_some()
                || solved.problem.rows() < 2000;
            let count = if is_cheap { 101 } else { 41 };
            (record.grid_x, record.grid_y) =
                (spaced(range(solved, runs, 0)?, count), spaced(range(solved, runs, 1)?, count));
        }
        _ => return Ok(()),
    }
    let statement = &solved.problem.statement;
    let points: Vec<_> = match &record.grid_y[..] {
        [] => record.grid_x.iter().flat_map(|x| statement.to_scaled(&[*x])).collect(),
        ys => ys.iter().flat_map(|y| record.grid_x.iter().flat_map(|x| statement.to_scaled(&[*x, *y]))).collect(),
    };
    const MOST_ROWS: u32 = 30_000;
    let batches = Batches { size: MOST_ROWS, sampling: Sampling::Shuffle, seed: 0 };
    let rows = if solved.problem.rows() > MOST_ROWS as usize { Rows::Batch(batches, 0) } else { Rows::All };
    let mut objective =
        solved.problem.quadratic().map_or_else(|| statement.objective(), |quadratic| Ok(Box::new(quadratic)))?;
    let mut out = Evaluations::default();
    objective.evaluate(&points, rows, Want::Loss, &mut out)?;
    record.grid_loss = points
        .chunks(solved.names.len())
        .zip(out.losses)
        .map(|(point, loss)| loss + statement.prox.penalty(point))
        .collect();
    Ok(())
}

fn sample(record: &mut ProblemRecord, fit: &Fit, runs: &[&Record]) {
    let (dataset, count) = (&fit.design.data.dataset, fit.design.rows());
    let rows: Vec<_> =
        (0..count.min(SAMPLED_ROWS) as u32).map(|index| permute(index, count as u32, 0) as usize).collect();
    record.sample_target = rows.iter().map(|row| dataset.matrix.targets()[*row]).collect();
    if let [base, powers @ ..] = &dataset.features[..]
        && powers.iter().zip(2..).all(|(name, power)| *name == format!("{base}^{power}"))
    {
        let mut values = vec![0.0; dataset.features.len()];
        let first = |row: &usize| {
            dataset.matrix.read_row(*row, &mut values);
            values[0]
        };
        (record.degree, record.sample_x) = (Some(dataset.features.len() as u64), rows.iter().map(first).collect());
    }
    let lowest = runs
        .iter()
        .map(|run| &run.result)
        .filter(|run| run.badness().is_finite())
        .min_by(|a, b| a.loss.total_cmp(&b.loss));
    if let Some(point) = record.optimum.as_ref().or(lowest.map(|run| &run.parameters)) {
        record.sample_prediction = rows.iter().map(|row| fit.predict(&dataset.matrix, *row, point)).collect();
    }
}

/// The stretch of parameter j that shows the runs: their ends and the optimum, and their paths unless those stray far.
fn range(Solved { problem, settings, names, .. }: &Solved, runs: &[&Record], j: usize) -> Result<[f64; 2]> {
    let statement = &problem.statement;
    let bounds = settings.bounds.as_ref().and_then(|bounds| bounds.get(&names[j]));
    if let Some(bounds) = bounds.filter(|[low, high]| statement.fit().is_none() && (high - low).is_normal()) {
        return Ok(*bounds);
    }
    let value = |point: &TracePoint| Some(point.parameters.as_ref()?[j]);
    let (mut anchors, mut others) =
        (Vec::from_iter(problem.reference.best.solution().map(|solution| solution.original[j])), Vec::new());
    if runs.is_empty() {
        anchors.push(statement.original_start(settings.start.as_ref())?[j]);
    }
    for run in runs {
        let trace = &run.result.trace;
        if run.result.outcome == Outcome::Diverged {
            anchors.extend(trace.first().and_then(value));
            others.extend(trace.iter().take(3).filter_map(value));
        } else {
            anchors
                .extend(trace.iter().filter(|point| point.loss <= trace[0].loss).chain(trace.last()).filter_map(value));
            others.extend(trace.iter().filter_map(value));
        }
    }
    let hull = |values: &[f64]| {
        values.iter().fold([f64::INFINITY, f64::NEG_INFINITY], |[low, high], value| [low.min(*value), high.max(*value)])
    };
    let [low, high] = hull(&anchors);
    let reach = if names.len() == 1 { 5.0 } else { 2.0 } * (high - low);
    anchors.extend(others.into_iter().filter(|value| (low - reach..=high + reach).contains(value)));
    let [low, high] = hull(&anchors);
    let share = if runs.is_empty() { 0.5 } else { 0.15 };
    let margin = if high - low > 1e-6 * high.abs() { share * (high - low) } else { (0.5 * high.abs()).max(1.0) };
    Ok([low - margin, high + margin])
}

fn spaced([low, high]: [f64; 2], count: usize) -> Vec<f64> {
    (0..count).map(|k| low + (high - low) * k as f64 / (count - 1) as f64).collect()
}
