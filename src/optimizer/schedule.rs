//! How a fixed step shrinks over a run.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::{Result, require};

/// The factor on the step of update k = 0, 1, 2, …
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Decay {
    /// After update k, the step is divided by 1 + k·d.
    Compound(f64),
    /// 1 / (1 + k·d)
    Inverse(f64),
    /// 1 / √(1 + k·d)
    Sqrt(f64),
    /// rateᵏ
    Exponential(f64),
    /// (1 + cos(π·k/steps)) / 2. The run ends with the schedule.
    Cosine(#[serde(deserialize_with = "crate::math::digits::whole")] u64),
}

impl Decay {
    pub(crate) fn validate(self) -> Result<()> {
        match self {
            Self::Compound(d) | Self::Inverse(d) | Self::Sqrt(d) => {
                require!((0.0..f64::INFINITY).contains(&d), "decay", "a decay's constant must be 0 or more, not {d}");
            }
            Self::Exponential(rate) => {
                require!(
                    rate > 0.0 && rate <= 1.0,
                    "decay",
                    "an exponential decay's rate must be above 0 and at most 1, not {rate}"
                );
            }
            Self::Cosine(steps) => {
                require!(steps > 0, "decay", "a cosine decay needs at least one step");
            }
        }
        Ok(())
    }
}

/// A decay's factors, one update after another.
#[derive(Clone, Debug)]
pub struct Factors {
    decay: Option<Decay>,
    update: f64,
    product: f64,
}

impl Factors {
    pub fn new(decay: Option<Decay>) -> Self {
        Self { decay, update: 0.0, product: 1.0 }
    }

    pub fn advance(&mut self) -> f64 {
        let (k, product) = (self.update, self.product);
        self.update += 1.0;
        match self.decay {
            None => {}
            Some(Decay::Compound(d)) => self.product /= 1.0 + k * d,
            Some(Decay::Exponential(rate)) => self.product *= rate,
            Some(Decay::Inverse(d)) => return 1.0 / (1.0 + k * d),
            Some(Decay::Sqrt(d)) => return 1.0 / (1.0 + k * d).sqrt(),
            Some(Decay::Cosine(steps)) => return 0.5 + 0.5 * libm::cos(std::f64::consts::PI * k / steps as f64),
        }
        product
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_decay_follows_its_equation() {
        for (decay, expected) in [
            (Decay::Compound(1.0), [1.0, 1.0, 0.5, 1.0 / 6.0]),
            (Decay::Inverse(1.0), [1.0, 0.5, 1.0 / 3.0, 0.25]),
            (Decay::Sqrt(1.0), [1.0, 0.5f64.sqrt(), (1.0f64 / 3.0).sqrt(), 0.5]),
            (Decay::Exponential(0.5), [1.0, 0.5, 0.25, 0.125]),
            (Decay::Cosine(3), [1.0, 0.75, 0.25, 0.0]),
        ] {
            let mut factors = Factors::new(Some(decay));
            assert!(expected.iter().all(|expected| (factors.advance() - expected).abs() < 1e-15), "{decay:?}");
        }
    }
}
