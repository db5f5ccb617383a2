//! Nonlinear conjugate gradients.

use crate::error::Result;
use crate::math::vector::{add_scaled, difference, dot, scaled};
use crate::objective::Objective;
use crate::optimizer::Landscape;
use crate::optimizer::method::{Iterate, Method, Step};
use crate::optimizer::search::{Ray, Search};

/// d ← −g + βd, with β = max(0, gᵀ(g − g₋) / g₋ᵀg₋) (Polak and Ribière, 1969).
///
/// With exact steps on a quadratic, this is linear CG.
pub struct ConjugateGradient<'a> {
    landscape: &'a Landscape,
    search: Search,
    last: Option<Last>,
}

struct Last {
    gradient: Vec<f64>,
    direction: Vec<f64>,
    /// The step times the slope.
    decrease: f64,
}

impl<'a> ConjugateGradient<'a> {
    pub fn new(landscape: &'a Landscape, search: Search) -> Self {
        Self { landscape, search, last: None }
    }
}

impl Method for ConjugateGradient<'_> {
    fn step(&mut self, f: &mut dyn Objective, at: &mut Iterate) -> Result<Step> {
        let gradient = at.gradient.clone();
        let (mut direction, mut guess) = (scaled(-1.0, &gradient), 1.0 / self.landscape.lipschitz);
        if let Some(last) = self.last.take() {
            let beta = dot(&gradient, &difference(&gradient, &last.gradient)) / dot(&last.gradient, &last.gradient);
            if beta > 0.0 && beta * dot(&last.direction, &gradient) < dot(&gradient, &gradient) {
                add_scaled(&mut direction, beta, &last.direction);
            }
            // Backtracking can only shrink its guess, so it must start high.
            guess = if self.search == Search::Armijo { 2.0 } else { 1.0 } * last.decrease / dot(&gradient, &direction);
        }
        let step = Ray { f, landscape: self.landscape, direction: &direction }.search(self.search, guess, at)?;
        if let Step::Evaluated(size) = step {
            self.last = Some(Last { decrease: size * dot(&gradient, &direction), gradient, direction });
        }
        Ok(step)
    }
}
