//! The losses of a linear model, and one row's term of each. `shaders/loss.wgsl` is their twin.

use std::fmt;

use fearless_simd::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::math::digits::shortest;
use crate::math::exp_log::{exp_negative, log1p_unit};
use crate::math::simd::{Real, splat};

/// A loss, as a mean over the rows. r is the prediction p less the target.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Loss {
    /// r²/2
    #[default]
    HalfMse,
    /// r²
    Mse,
    /// ln(1 + exp(−y·p)), with y = 1 for the greater of two labels and −1 for the other.
    Logistic,
    /// r²/2 where |r| ≤ δ, and δ(|r| − δ/2) beyond.
    Huber(f64),
}

impl Loss {
    pub(crate) fn is_squared(self) -> bool {
        matches!(self, Self::HalfMse | Self::Mse)
    }

    /// The largest second derivative of a row's loss in its prediction.
    pub(crate) fn curvature(self) -> f64 {
        match self {
            Self::HalfMse | Self::Huber(_) => 1.0,
            Self::Mse => 2.0,
            Self::Logistic => 0.25,
        }
    }
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::HalfMse => f.write_str("half-mse"),
            Self::Mse => f.write_str("mse"),
            Self::Logistic => f.write_str("logistic"),
            Self::Huber(delta) => write!(f, "huber({})", shortest(*delta)),
        }
    }
}

/// What a kernel sums over the rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Term {
    /// r²/2
    Squared,
    /// p²/2, whose mean at a direction d is dᵀGd/2, with gradient Gd, for the Gram matrix G.
    Gram,
    /// Targets above the threshold are the positive class.
    Logistic {
        threshold: f64,
    },
    Huber {
        delta: f64,
    },
}

impl Term {
    /// The terms of a vector of rows (zero unless `with_value`), and their slopes in the predictions.
    #[inline(always)]
    pub fn evaluate<S: Simd, T: Real>(
        self,
        prediction: T::Vector<S>,
        target: T::Vector<S>,
        with_value: bool,
    ) -> (T::Vector<S>, T::Vector<S>) {
        let simd = prediction.token();
        let (zero, one, half) = (splat::<S, T>(simd, 0.0), splat::<S, T>(simd, 1.0), T::of(0.5));
        match self {
            Self::Squared | Self::Gram => {
                let residual = if matches!(self, Self::Gram) { prediction } else { prediction - target };
                (if with_value { residual * residual * half } else { zero }, residual)
            }
            Self::Huber { delta } => {
                let residual = prediction - target;
                let slope = residual.max(splat::<S, T>(simd, -delta)).min(splat::<S, T>(simd, delta));
                (slope * (residual - slope * half), slope)
            }
            Self::Logistic { threshold } => {
                let sign = target.simd_gt(splat::<S, T>(simd, threshold)).select(-one, one);
                // The exponential only ever sees −|margin|, so no margin overflows it.
                let wrongness = sign * prediction;
                let small = exp_negative::<S, T>(-wrongness.abs());
                let slope = sign * wrongness.simd_gt(zero).select(one, small) / (one + small);
                (if with_value { wrongness.max(zero) + log1p_unit::<S, T>(small) } else { zero }, slope)
            }
        }
    }

    /// The second derivative of one row's term in its prediction.
    pub fn curvature(self, prediction: f64, target: f64) -> f64 {
        match self {
            Self::Squared | Self::Gram => 1.0,
            Self::Huber { delta } => f64::from((prediction - target).abs() <= delta),
            Self::Logistic { .. } => {
                let small = libm::exp(-prediction.abs());
                small / ((1.0 + small) * (1.0 + small))
            }
        }
    }
}

/// A linear model's loss, as the backends compute it: `weight` times the mean of `term`.
#[derive(Clone, Copy, Debug)]
pub struct Model {
    pub term: Term,
    pub weight: f64,
    pub intercept: bool,
}

impl Model {
    /// `threshold` lies between the two labels of a logistic loss.
    pub fn new(loss: Loss, intercept: bool, threshold: f64) -> Self {
        let term = match loss {
            Loss::HalfMse | Loss::Mse => Term::Squared,
            Loss::Logistic => Term::Logistic { threshold },
            Loss::Huber(delta) => Term::Huber { delta },
        };
        Self { term, weight: if loss == Loss::Mse { 2.0 } else { 1.0 }, intercept }
    }

    /// A point's intercept, or zero, and its weights.
    pub fn split<'a>(&self, point: &'a [f64]) -> (f64, &'a [f64]) {
        if self.intercept { (point[0], &point[1..]) } else { (0.0, point) }
    }
}
