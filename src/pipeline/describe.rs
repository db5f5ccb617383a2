//! What the summary says of a problem, and what its runs inspect.

use super::Plan;
use super::posing::{Posed, Solved};
use super::used::word;
use crate::error::Result;
use crate::math::digits::{counted, grouped, significant};
use crate::math::vector::norm;
use crate::objective::loss::Loss;
use crate::reference::Best;
use crate::reference::fit::Fit;
use crate::reference::inspect::{GradientCheck, Inspect, stationary_points};
use crate::results::records::ProblemRecord;
use crate::results::summary::{floored, tagged};

impl Plan<'_> {
    /// A record for each problem, without its pictures.
    pub fn describe(&self) -> Result<Vec<ProblemRecord>> {
        let mut records = self.problems.iter().map(record).collect::<Result<Vec<_>>>()?;
        let mut done = std::collections::HashSet::new();
        for run in &self.runs {
            let record = &mut records[run.problem];
            for inspect in run.usage.settings.inspect.iter().flatten() {
                let start = format!("{:?}", run.usage.settings.start);
                match inspect {
                    Inspect::Gradient if done.insert((run.problem, Some((start, run.dtype, run.is_on_gpu)))) => {
                        self.check_gradient(run, record)?
                    }
                    Inspect::Stationary if done.insert((run.problem, None)) => {
                        find_stationary(&self.problems[run.problem], record)?
                    }
                    _ => {}
                }
            }
        }
        Ok(records)
    }

    fn check_gradient(&self, run: &Posed, record: &mut ProblemRecord) -> Result<()> {
        let (statement, data) = (&self.problems[run.problem].problem.statement, self.upload(run)?);
        let point = statement.start(run.usage.settings.start.as_ref())?;
        let check = GradientCheck::new(statement, &mut *self.objective(run, data.as_ref())?, run.dtype, &point)?;
        // The differences are the host's, so these digits are the same on every backend.
        let shown = |values: &[f64]| {
            let entries = values
                .iter()
                .zip(&check.sizes)
                .take(6)
                .map(|(value, size)| significant(if value.abs() < 1e-7 * size { 0.0 } else { *value }, 6));
            format!("({})", entries.chain((values.len() > 6).then(|| "…".into())).collect::<Vec<_>>().join(", "))
        };
        let (at, differences) = (statement.describe(&statement.to_original(&point), 6), shown(&check.differences));
        let line = match check.passes() {
            true => format!("at {at}: agrees with central differences, {differences}"),
            false if check.error().is_infinite() => {
                format!("at {at}: FAILED. The loss or its gradient is not finite nearby")
            }
            false => format!(
                "at {at}: FAILED. It is {}, and central differences give {differences}: {} of the terms' size apart, where {} is allowed",
                shown(&check.gradient),
                significant(check.error(), 2),
                significant(check.tolerance, 1)
            ),
        };
        record.about.push(tagged("gradient", line));
        record.has_failed_inspection |= !check.passes();
        Ok(())
    }
}

fn find_stationary(Solved { problem, names, .. }: &Solved, record: &mut ProblemRecord) -> Result<()> {
    let prox = &problem.statement.prox;
    let points = stationary_points(&mut *problem.statement.objective()?, [prox.lower[0], prox.upper[0]])?;
    if points.is_empty() {
        record.about.push(tagged("stationary", "no isolated point within the bounds"));
    }
    for point in points {
        let [x, value, curvature] = [point.x, point.value, point.curvature].map(|value| significant(value, 6));
        record.about.push(tagged(
            "stationary",
            format!("{} at {} = {x}: f = {value}, f'' = {curvature}", point.kind, names[0]),
        ));
        record.stationary_x.push(point.x);
        record.stationary_loss.push(point.value);
        record.stationary_kind.push(point.kind.into());
    }
    Ok(())
}

fn record(solved @ Solved { id, problem, names, settings }: &Solved) -> Result<ProblemRecord> {
    let (reference, fit, solution) = (&problem.reference, problem.statement.fit(), problem.reference.best.solution());
    let power_above = |value: f64| if value > 0.0 { libm::exp10(libm::log10(value).ceil()) } else { 0.0 };
    let best = solution.map_or(0.0, |solution| solution.optimum.loss.abs());
    let mut size = solution.map_or(0.0, |solution| norm(&solution.optimum.point));
    let least_gap = match fit {
        Some(fit) => 1e-26 * reference.baseline_loss.max(fit.design.data.statistics.target.root_mean_square().powi(2)),
        None => {
            size = size.max(norm(&problem.statement.start(settings.start.as_ref())?));
            1e-22 * reference.baseline_loss.abs()
        }
    };
    let mut record = ProblemRecord {
        problem: id.clone(),
        data: settings.data.clone(),
        target: fit.map(|fit| fit.design.data.dataset.target.clone()),
        loss_function: fit.map(|fit| word(fit.loss)),
        parameter_names: names.to_vec(),
        rows: fit.map(|fit| fit.design.rows() as u64),
        largest_curvature: reference.lipschitz,
        smallest_curvature: reference.smallest,
        best_loss: solution.map(|solution| solution.optimum.loss),
        optimum: solution.map(|solution| solution.original.clone()),
        good_gap: problem.good_gap(),
        gap_floor: power_above((1e-14 * best).max(least_gap)),
        gradient_floor: power_above((1e-14 * reference.baseline_gradient).max(1e-14 * reference.lipschitz * size)),
        distance_floor: power_above(1e-11 * size),
        ..ProblemRecord::default()
    };
    let facts = fit.map_or(Ok(Vec::new()), data_lines)?;
    record.about = [facts, vec![tagged("curvature", curvature(solved))], optimum_lines(solved, &record)].concat();
    Ok(record)
}

fn data_lines(fit: &Fit) -> Result<Vec<String>> {
    let dataset = &fit.design.data.dataset;
    let held_out = dataset
        .held_out
        .as_ref()
        .map(|rows| format!(" and {} held out", grouped(rows.rows() as u64)))
        .unwrap_or_default();
    let sparse = if dataset.matrix.is_sparse() {
        format!(" (sparse, with {})", counted(dataset.matrix.entries() as u64, "value"))
    } else {
        String::new()
    };
    let (rows, features) = (counted(dataset.rows() as u64, "row"), counted(dataset.features.len() as u64, "feature"));
    let shape = tagged("data", format!("{rows}{held_out}, {features}{sparse}; {} of `{}`", fit.loss, dataset.target));
    let labels = fit.design.data.statistics.target;
    let positive = (fit.loss == Loss::Logistic && labels.highest != 1.0)
        .then(|| format!("the positive label is {}", significant(labels.highest, 15)));
    let remarks = dataset.remarks.iter().cloned().chain(positive).chain(fit.design.degeneracies()?);
    Ok([shape].into_iter().chain(remarks.map(|remark| tagged("", remark.replace(char::is_control, " ")))).collect())
}

fn curvature(Solved { problem, .. }: &Solved) -> String {
    let (reference, largest) = (&problem.reference, significant(problem.reference.lipschitz, 4));
    if reference.lipschitz == 0.0 {
        return "none at the start".into();
    }
    let range = match (reference.smallest, reference.condition_number()) {
        _ if problem.statement.fit().is_none() => format!("{largest} at the start"),
        (Some(smallest), Some(condition)) => {
            format!("{} to {largest}, condition number {}", significant(smallest, 4), significant(condition, 3))
        }
        (Some(_), None) => format!("0 to {largest}, singular"),
        (None, _) => format!("up to about {largest}"),
    };
    format!("{range}; largest stable step {}", significant(2.0 / reference.lipschitz, 3))
}

fn optimum_lines(Solved { problem, names, .. }: &Solved, record: &ProblemRecord) -> Vec<String> {
    const MOST: usize = 30;
    let fit = problem.statement.fit();
    let solution = match (&problem.reference.best, fit) {
        (Best::Found(solution), _) => solution,
        (Best::Unattained, Some(_)) => {
            return vec![tagged("optimum", "none: the classes are separable, so the loss falls as the weights grow")];
        }
        (Best::Unattained, None) => {
            return vec![tagged(
                "optimum",
                "none: downhill of the start, the function levels out or falls without bound",
            )];
        }
        (Best::Unknown, _) => return vec![tagged("optimum", "unknown: the search for it did not settle")],
    };
    let truth =
        fit.and_then(|fit| fit.design.data.dataset.truth.as_ref()).map(|truth| &truth[truth.len() - names.len()..]);
    let width = names.iter().take(MOST).map(|name| name.chars().count()).max().unwrap_or(0);
    let parameter = |j: usize| {
        let generated =
            truth.map(|truth| format!(" (generated with {})", significant(truth[j], 6))).unwrap_or_default();
        tagged("", format!("{:<width$} = {}{generated}", names[j], record.parameter_text(solution.original[j])))
    };
    let zeros = solution.original.iter().filter(|value| **value == 0.0).count();
    let head = format!(
        "loss {}{}{}",
        floored(solution.optimum.loss, 6, record.gap_floor),
        if problem.statement.prox.has_l1() {
            format!(", with {} at zero", counted(zeros as u64, "weight"))
        } else {
            String::new()
        },
        if solution.is_unique { "" } else { ", at a point that may not be unique" }
    );
    let shown = if names.len() <= MOST { names.len() } else { 5 };
    let rest = (shown < names.len()).then(|| tagged("", format!("… and {} more", names.len() - shown)));
    [tagged("optimum", head)].into_iter().chain((0..shown).map(parameter)).chain(rest).collect()
}
