//! The rows of the result files. A field's name is its column's.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::table::row;
use crate::reference::verdict::Outcome;

/// A row of `runs.parquet`.
pub struct Record {
    pub head: Head,
    pub used: Used,
    pub result: RunResult,
}

row! {
    #[derive(Clone)]
    pub struct Head {
        run: String,
        name: String,
        problem: String,
        /// `key=value` for each swept field.
        swept: Vec<String>,
        /// The settings that `best` names.
        tuned: Vec<String>,
        /// Whether it is one of the runs that won.
        best: bool,
    }
}

row! {
    /// The settings that a run used, with their defaults filled in. The others are null.
    #[derive(Clone, Default, Serialize)]
    pub struct Used {
        data: Option<String>,
        data_hash: Option<String>,
        formula: Option<String>,
        loss_function: Option<String>,
        huber_delta: Option<f64>,
        intercept: Option<bool>,
        scale: Option<String>,
        l2: Option<f64>,
        l1: Option<f64>,
        bounds: Option<String>,
        method: String,
        step_rule: Option<String>,
        step_size: Option<f64>,
        decay: Option<String>,
        decay_constant: Option<f64>,
        batch: Option<u64>,
        sampling: Option<String>,
        seed: Option<u64>,
        precompute: bool,
        momentum: Option<f64>,
        beta1: Option<f64>,
        beta2: Option<f64>,
        epsilon: Option<f64>,
        memory: Option<u64>,
        inner: Option<u64>,
        constants: Option<String>,
        start: Option<Vec<f64>>,
        stop_step: Option<f64>,
        stop_gradient: Option<f64>,
        stop_gap: Option<f64>,
        stop_iterations: Option<u64>,
        stop_epochs: Option<f64>,
        stop_seconds: Option<f64>,
        backend: String,
        dtype: String,
        trace: Option<u64>,
        milestones: Vec<f64>,
    }
}

row! {
    /// How a run ended, judged in f64 on all rows against an optimum that was found without it.
    #[derive(Clone, Debug, Serialize, Deserialize)]
    #[non_exhaustive]
    pub struct RunResult {
        /// The verdict.
        outcome: Outcome,
        /// The tolerance, budget or failure that ended it.
        stopped_by: String,
        /// Updates made.
        iterations: u64,
        /// Points at which the objective was evaluated, on all rows or on a batch.
        evaluations: u64,
        /// Passes over the data.
        epochs: f64,
        /// The whole objective, penalties included. A diverged run's may not be finite.
        loss: f64,
        /// The loss above the best, where there is a best.
        gap: Option<f64>,
        /// In the optimiser's space, after scaling.
        gradient_norm: f64,
        /// To the optimum in that space, where it is unique.
        distance: Option<f64>,
        /// The last point, in original units.
        parameters: Vec<f64>,
        /// One for each parameter.
        #[serde(skip)]
        parameter_names: Arc<[String]>,
        /// The loss on the held-out rows, without penalties.
        test_loss: Option<f64>,
        /// The share of held-out labels predicted rightly.
        test_accuracy: Option<f64>,
        /// Solve time, without set-up or reporting.
        seconds: f64,
        /// Whether `seconds` is this run's share of passes that served others too.
        seconds_shared: bool,
        /// What went wrong, and what to try.
        note: Option<String>,
    } + {
        /// A selection of the iterates, with the first and the last.
        trace: Vec<TracePoint>,
        /// The `milestones` that were reached.
        milestones: Vec<Milestone>,
    }
}

row! {
    /// One iterate of a run, measured on all rows.
    #[derive(Clone, Debug, Serialize, Deserialize)]
    #[non_exhaustive]
    pub struct TracePoint {
        /// Updates made so far.
        iteration: u64,
        /// Passes over the data so far.
        epochs: f64,
        /// Solve time so far.
        seconds: f64,
        /// The whole objective.
        loss: f64,
        /// The loss above the best.
        gap: Option<f64>,
        /// In the optimiser's space.
        gradient_norm: f64,
        /// Of the update that led here.
        step_size: Option<f64>,
        /// In original units, for models of up to 16 parameters.
        parameters: Option<Vec<f64>>,
    }
}

row! {
    /// When a run's gap was first at most `gap`.
    #[derive(Clone, Debug, Serialize, Deserialize)]
    #[non_exhaustive]
    pub struct Milestone {
        /// The milestone.
        gap: f64,
        /// Updates made by then.
        iteration: u64,
        /// Passes over the data by then.
        epochs: f64,
        /// Solve time by then.
        seconds: f64,
    }
}

row! {
    /// A row of `problems.parquet`. Points are in original units.
    #[derive(Default)]
    pub struct ProblemRecord {
        problem: String,
        data: Option<String>,
        target: Option<String>,
        loss_function: Option<String>,
        parameter_names: Vec<String>,
        rows: Option<u64>,
        largest_curvature: f64,
        smallest_curvature: Option<f64>,
        best_loss: Option<f64>,
        optimum: Option<Vec<f64>>,
        /// The gap up to which a fit is good.
        good_gap: Option<f64>,
        /// Below these, a value is rounding noise.
        gap_floor: f64,
        gradient_floor: f64,
        distance_floor: f64,
        /// The summary's lines about it.
        about: Vec<String>,
        /// Whether a gradient failed its inspection.
        has_failed_inspection: bool,
        /// Where the features are the powers of one column: how many, and that column in the sampled rows.
        degree: Option<u64>,
        sample_x: Vec<f64>,
        sample_target: Vec<f64>,
        /// The linear model's output at the optimum, or else at the lowest run's end.
        sample_prediction: Vec<f64>,
        /// The loss over one parameter, or over two with the first varying fastest.
        grid_x: Vec<f64>,
        grid_y: Vec<f64>,
        grid_loss: Vec<f64>,
        stationary_x: Vec<f64>,
        stationary_loss: Vec<f64>,
        stationary_kind: Vec<String>,
    }
}

/// The problems, from the first, that have samples, grids and figures.
pub const PICTURED_PROBLEMS: usize = 8;

impl RunResult {
    /// For ranking runs of one problem: the gap, or the loss where there is no best. Divergence is infinitely bad.
    pub(crate) fn badness(&self) -> f64 {
        if self.outcome == Outcome::Diverged { f64::INFINITY } else { self.gap.unwrap_or(self.loss) }
    }

    /// The epochs that it took to meet a tolerance at a good point.
    pub(crate) fn epochs_to_tolerance(&self) -> f64 {
        let has_met = ["step", "gradient", "gap", "closed-form"].contains(&&*self.stopped_by);
        if has_met && self.outcome == Outcome::Converged { self.epochs } else { f64::INFINITY }
    }
}
