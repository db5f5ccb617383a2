//! A run's settings, as the file and the library give them, and the values that each may take.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::data::scaling::Scale;
use crate::error::{Result, require};
use crate::math::batches::Sampling;
use crate::math::digits::some_whole;
use crate::math::simd::Dtype;
use crate::objective::loss::Loss;
use crate::optimizer::schedule::Decay;
use crate::optimizer::stop::Stop;
use crate::reference::inspect::Inspect;
use crate::reference::problem::{Bounds, Start};

macro_rules! settings {
    ($($(#[doc = $doc:literal])* $(#[serde $serde:tt])? $key:ident: $kind:ty $(, from $given:ty)?;)*) => {
        /// One run's settings. Each has the name and meaning that it has in an experiment file.
        #[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields, default)]
        pub struct Settings {
            $($(#[doc = $doc])* $(#[serde $serde])? pub(crate) $key: Option<$kind>,)*
        }

        impl Settings {
            /// Whether a run uses a setting depends only on those before it.
            pub(crate) const KEYS: &[&str] = &[$(stringify!($key)),*];

            $(settings!(@setter $(#[doc = $doc])* $key: $($given,)? $kind);)*

            pub(crate) fn has(&self, key: &str) -> bool {
                $((key == stringify!($key) && self.$key.is_some()))||*
            }

            /// These settings, but for those that `other` has.
            pub(crate) fn overlaid(&self, other: &Self) -> Self {
                Self { $($key: other.$key.as_ref().or(self.$key.as_ref()).cloned(),)* }
            }
        }
    };
    (@setter $(#[doc = $doc:literal])* $key:ident: $given:ty $(, $kind:ty)?) => {
        $(#[doc = $doc])*
        pub fn $key(self, value: $given) -> Self {
            Self { $key: Some(value.into()), ..self }
        }
    };
}

settings! {
    /// What the run is called. By default, its method.
    name: String, from &str;
    /// A function to minimise instead of a fit to data, such as "x^3 - 2*x^2 + 2".
    formula: String, from &str;
    /// The name of a dataset. By default, the only one.
    data: String, from &str;
    /// The optimiser, such as "gd", "sgd", "adam", "lbfgs" or "closed-form".
    method: String, from &str;
    /// "half-mse" (the default), "mse", "logistic" or `{ huber = δ }`.
    loss: Loss;
    /// Whether the model has an intercept: true (the default) or false.
    intercept: bool;
    /// How features are rescaled: "none" (the default), "minmax" or "standard".
    scale: Scale;
    /// Adds l2·‖w‖²/2 on the scaled weights.
    l2: f64;
    /// Adds l1·‖w‖₁ on the scaled weights.
    l1: f64;
    /// Lower and upper bounds by parameter name, such as `{ x = [0, 2.5] }`.
    bounds: Bounds;
    /// A number, "lipschitz", "exact", "armijo", "wolfe" or "bb".
    step_size: StepSize, from impl Into<StepSize>;
    /// How a fixed step shrinks: `{ compound = d }`, `{ inverse = d }`, `{ sqrt = d }`, `{ exponential = rate }` or `{ cosine = steps }`.
    decay: Decay;
    /// Rows in each step. By default all, or 32 for `sgd` and `svrg`.
    #[serde(deserialize_with = "some_whole")]
    batch: u32;
    /// How batches are drawn: "replacement" (the default), "shuffle" or "cyclic".
    sampling: Sampling;
    /// A whole number that picks the sequence of batches.
    seed: u64;
    /// Whether a squared loss's data is reduced once, so that steps no longer read it: true or false.
    precompute: bool;
    /// The share of the velocity that `momentum` and `nesterov` keep. By default, 0.9.
    momentum: f64;
    /// Adam's decay of the mean gradient. By default, 0.9.
    beta1: f64;
    /// The decay of the mean squared gradient. By default, 0.999 for `adam` and 0.99 for `rmsprop`.
    beta2: f64;
    /// What the adaptive rules add to their denominator. By default, 1e-8.
    epsilon: f64;
    /// How many past steps `lbfgs` remembers. By default, 10.
    #[serde(deserialize_with = "some_whole")]
    memory: u32;
    /// Updates between the anchors of `svrg`. By default, one epoch.
    #[serde(deserialize_with = "some_whole")]
    inner: u64;
    /// The constants of a method that you registered, as a table of numbers by name.
    constants: BTreeMap<String, f64>;
    /// A list of "gradient" and "stationary".
    inspect: Vec<Inspect>;
    /// The first point, in original units: a list with the intercept first, or a table by name.
    start: Start, from impl Into<Start>;
    /// A table of any of `step`, `gradient`, `gap`, `iterations`, `epochs` and `seconds`.
    stop: Stop;
    /// "cpu" (the default) or "gpu".
    backend: Backend;
    /// "f64" or "f32". By default f64, or f32 on a GPU that lacks it.
    dtype: Dtype;
    /// Records every n-th iteration. By default, about a thousand in all.
    #[serde(deserialize_with = "some_whole")]
    trace: u64;
    /// A list of gaps whose first crossing is recorded.
    milestones: Vec<f64>;
    /// The swept setting to tune, such as "step_size", or a list of them.
    best: Names, from &str;
}

/// How far each step goes.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase", expecting = "expected a number or the name of a step rule")]
pub enum StepSize {
    /// 1/L, for the largest curvature L.
    Lipschitz,
    /// To the first minimum along the direction.
    Exact,
    /// Halved until the loss falls by enough.
    Armijo,
    /// Meeting the strong Wolfe conditions.
    Wolfe,
    /// Barzilai and Borwein's, from the last two gradients.
    Bb,
    /// This long.
    #[serde(untagged)]
    Fixed(f64),
}

impl StepSize {
    pub(crate) fn rule(self) -> &'static str {
        match self {
            Self::Lipschitz => "lipschitz",
            Self::Exact => "exact",
            Self::Armijo => "armijo",
            Self::Wolfe => "wolfe",
            Self::Bb => "bb",
            Self::Fixed(_) => "fixed",
        }
    }

    /// Whether it is chosen anew at each iteration.
    pub(crate) fn adapts(self) -> bool {
        !matches!(self, Self::Fixed(_) | Self::Lipschitz)
    }
}

impl From<f64> for StepSize {
    fn from(step_size: f64) -> Self {
        Self::Fixed(step_size)
    }
}

impl<const N: usize> From<[f64; N]> for Start {
    fn from(point: [f64; N]) -> Self {
        Self::List(point.into())
    }
}

impl From<Vec<f64>> for Start {
    fn from(point: Vec<f64>) -> Self {
        Self::List(point)
    }
}

/// Where the passes over the data run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Backend {
    /// On all cores, with SIMD.
    #[default]
    Cpu,
    /// In compute shaders.
    Gpu,
}

/// One name or several.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a name or a list of names")]
pub(crate) enum Names {
    One(String),
    Several(Vec<String>),
}

impl From<&str> for Names {
    fn from(name: &str) -> Self {
        Self::One(name.into())
    }
}

impl Names {
    pub fn all(&self) -> &[String] {
        match self {
            Self::One(name) => std::slice::from_ref(name),
            Self::Several(names) => names,
        }
    }
}

/// The largest batch, unless the data has more rows.
pub const MAX_BATCH: u32 = 1 << 20;

impl Settings {
    /// The default settings of a method.
    pub fn new(method: &str) -> Self {
        Self::default().method(method)
    }

    /// Checks each value by itself.
    pub(crate) fn validate(&self) -> Result<()> {
        let step_size = if let Some(StepSize::Fixed(size)) = self.step_size { Some(size) } else { None };
        let delta = if let Some(Loss::Huber(delta)) = self.loss { Some(delta) } else { None };
        let gaps = self.milestones.iter().flatten().map(|gap| ("milestones", Some(*gap)));
        for (key, value) in
            [("step_size", step_size), ("loss.huber", delta), ("epsilon", self.epsilon)].into_iter().chain(gaps)
        {
            let value = value.unwrap_or(1.0);
            require!(value > 0.0 && value.is_finite(), key, "`{key}` must be a finite number above 0, not {value}");
        }
        for (key, value) in [("l1", self.l1), ("l2", self.l2)] {
            let value = value.unwrap_or(0.0);
            require!((0.0..=1e100).contains(&value), key, "`{key}` must be from 0 to 1e100, not {value}");
        }
        for (key, value) in [("momentum", self.momentum), ("beta1", self.beta1), ("beta2", self.beta2)] {
            let value = value.unwrap_or(0.0);
            require!((0.0..1.0).contains(&value), key, "`{key}` must be at least 0 and below 1, not {value}");
        }
        let (batch, memory) = (self.batch.map(u64::from), self.memory.map(u64::from));
        for (key, value) in [("batch", batch), ("memory", memory), ("inner", self.inner), ("trace", self.trace)] {
            require!(value != Some(0), key, "`{key}` must be at least 1");
        }
        for (name, [lower, upper]) in self.bounds.iter().flatten() {
            require!(
                lower <= upper && *lower < f64::INFINITY && *upper > f64::NEG_INFINITY,
                &format!("bounds.{name}"),
                "the bounds of `{name}` are a lower and then an upper, not {lower} and {upper}"
            );
        }
        let is_near = self.bounds.iter().flatten().all(|(_, [lower, upper])| *lower <= 1e50 && *upper >= -1e50);
        require!(is_near, "bounds", "`bounds` must allow some value within ±1e50");
        require!(
            self.milestones.as_ref().is_none_or(|gaps| gaps.len() <= 100),
            "milestones",
            "there can be at most 100 `milestones`"
        );
        if let Some(name) = &self.name {
            require_plain(name, "name")?;
        }
        self.decay.map_or(Ok(()), Decay::validate)?;
        self.stop.as_ref().map_or(Ok(()), Stop::validate)
    }
}

/// A name stands in one cell of the summary, where two spaces part the cells.
pub fn require_plain(name: &str, key: &str) -> Result<()> {
    require!(
        !name.is_empty() && name.trim() == name && !name.contains("  ") && !name.contains(char::is_control),
        key,
        "the name {name:?} must be one line of text, with single spaces between its words"
    );
    Ok(())
}
