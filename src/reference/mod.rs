//! What runs are judged against: each problem's spectrum and optimum, found without the runs' help.

mod convex;
pub mod design;
mod factor;
pub mod fit;
pub mod inspect;
mod least_squares;
mod local;
pub mod notes;
pub mod problem;
pub mod verdict;

use crate::objective::quadratic::Quadratic;
use crate::optimizer::Optimum;

pub struct Reference {
    /// L, to ten digits, so that faer's last bits never steer a run.
    pub lipschitz: f64,
    /// The least curvature, where it was computed.
    pub smallest: Option<f64>,
    /// L₀: the loss of the intercept-only fit, or at a formula's start.
    pub baseline_loss: f64,
    /// The gradient's norm there.
    pub baseline_gradient: f64,
    pub best: Best,
}

pub enum Best {
    Found(Box<Solution>),
    /// The loss keeps falling as the parameters grow.
    Unattained,
    /// The search for it did not settle.
    Unknown,
}

pub struct Solution {
    pub optimum: Optimum,
    /// The optimum in original units.
    pub original: Vec<f64>,
    pub is_unique: bool,
    /// The smooth part about the optimum, for a squared loss that was factored.
    pub quadratic: Option<Quadratic>,
}

impl Best {
    pub fn solution(&self) -> Option<&Solution> {
        match self {
            Self::Found(solution) => Some(solution),
            _ => None,
        }
    }
}

impl Reference {
    pub fn condition_number(&self) -> Option<f64> {
        self.smallest.filter(|smallest| *smallest > 0.0).map(|smallest| self.lipschitz / smallest)
    }
}
