//! When a run ends: the `stop` setting, its resolved form, and the reasons for ending.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::{Result, require};
use crate::math::digits::some_whole;

/// Tolerances and budgets. The first that is met ends the run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default, expecting = "a table such as `{ gradient = 1e-6, iterations = 1000 }`")]
pub struct Stop {
    /// The length of the update just made.
    pub step: Option<f64>,
    /// The norm of the gradient.
    pub gradient: Option<f64>,
    /// The loss above the best.
    pub gap: Option<f64>,
    /// Updates made.
    #[serde(deserialize_with = "some_whole")]
    pub iterations: Option<u64>,
    /// Passes over the data.
    pub epochs: Option<f64>,
    /// Solve time.
    pub seconds: Option<f64>,
}

impl Stop {
    pub(crate) fn validate(&self) -> Result<()> {
        let Self { step, gradient, gap, epochs, seconds, iterations: _ } = *self;
        for (key, value) in
            [("step", step), ("gradient", gradient), ("gap", gap), ("epochs", epochs), ("seconds", seconds)]
        {
            let value = value.unwrap_or(0.0);
            require!(
                (0.0..f64::INFINITY).contains(&value),
                &format!("stop.{key}"),
                "`stop.{key}` must be 0 or more, not {value}"
            );
        }
        Ok(())
    }

    pub(crate) fn has_tolerance(&self) -> bool {
        self.step.is_some() || self.gradient.is_some() || self.gap.is_some()
    }

    pub(crate) fn has_budget(&self) -> bool {
        self.iterations.is_some() || self.epochs.is_some() || self.seconds.is_some()
    }
}

/// A [`Stop`] with its defaults filled in. An absent tolerance is negative, and an absent budget infinite.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub step: f64,
    pub gradient: f64,
    /// A gradient below this times ‖w‖ is rounding noise, and meets the default tolerance.
    pub rounding: f64,
    pub gap: f64,
    pub iterations: u64,
    /// The budget that `iterations` stands for.
    pub spent_by: StoppedBy,
    pub epochs: f64,
    pub seconds: f64,
}

pub const NO_TOLERANCE: f64 = -1.0;

impl Limits {
    pub fn of(stop: &Stop) -> Self {
        Self {
            step: stop.step.unwrap_or(NO_TOLERANCE),
            gradient: stop.gradient.unwrap_or(NO_TOLERANCE),
            rounding: 0.0,
            gap: stop.gap.unwrap_or(NO_TOLERANCE),
            iterations: stop.iterations.unwrap_or(u64::MAX),
            spent_by: StoppedBy::Iterations,
            epochs: stop.epochs.unwrap_or(f64::INFINITY),
            seconds: stop.seconds.unwrap_or(f64::INFINITY),
        }
    }

    pub fn cap_iterations(&mut self, iterations: u64, spent_by: StoppedBy) {
        if iterations < self.iterations {
            (self.iterations, self.spent_by) = (iterations, spent_by);
        }
    }
}

/// Why a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StoppedBy {
    Step,
    Gradient,
    Gap,
    ClosedForm,
    Iterations,
    Epochs,
    Seconds,
    Schedule,
    Stall,
    Search(SearchFailure),
    Overflow,
}

/// Why a method could not take a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SearchFailure {
    /// No step along the direction lowers the loss by more than rounding.
    Flat,
    /// The direction points uphill.
    NoDescent,
    /// Every trial point has a loss or gradient that is not finite.
    NotFinite,
    /// The loss falls without bound along the direction.
    Unbounded,
}

impl StoppedBy {
    pub fn is_tolerance(self) -> bool {
        matches!(self, Self::Step | Self::Gradient | Self::Gap | Self::ClosedForm)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Step => "step",
            Self::Gradient => "gradient",
            Self::Gap => "gap",
            Self::ClosedForm => "closed-form",
            Self::Iterations => "iterations",
            Self::Epochs => "epochs",
            Self::Seconds => "seconds",
            Self::Schedule => "schedule",
            Self::Stall => "stall",
            Self::Search(_) => "search",
            Self::Overflow => "overflow",
        }
    }
}
