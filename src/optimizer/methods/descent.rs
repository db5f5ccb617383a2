//! Steepest descent with a step that is chosen anew each iteration.

use crate::error::Result;
use crate::math::vector::{difference, dot, norm, scaled};
use crate::objective::Objective;
use crate::optimizer::Landscape;
use crate::optimizer::method::{Iterate, Method, Step};
use crate::optimizer::search::{Ray, Search};

/// w ← prox(w − ηg), with η from a line search that starts at twice the last.
pub struct Descent<'a> {
    landscape: &'a Landscape,
    search: Search,
    guess: f64,
}

impl<'a> Descent<'a> {
    pub fn new(landscape: &'a Landscape, search: Search) -> Self {
        Self { landscape, search, guess: 1.0 / landscape.lipschitz }
    }
}

impl Method for Descent<'_> {
    fn step(&mut self, f: &mut dyn Objective, at: &mut Iterate) -> Result<Step> {
        let direction = &scaled(-1.0, &at.gradient);
        let step = Ray { f, landscape: self.landscape, direction }.search(self.search, self.guess, at)?;
        if let Step::Evaluated(size) = step {
            self.guess = 2.0 * size;
        }
        Ok(step)
    }
}

/// η = sᵀs / sᵀy for the last changes s and y of the point and gradient (Barzilai and Borwein, 1988).
pub struct BarzilaiBorwein<'a> {
    landscape: &'a Landscape,
    step_size: f64,
}

impl<'a> BarzilaiBorwein<'a> {
    pub fn new(landscape: &'a Landscape) -> Self {
        Self { landscape, step_size: 1.0 / landscape.lipschitz }
    }
}

impl Method for BarzilaiBorwein<'_> {
    fn step(&mut self, f: &mut dyn Objective, at: &mut Iterate) -> Result<Step> {
        let (before, direction) = (at.clone(), &scaled(-1.0, &at.gradient));
        let size = self.step_size.min(self.landscape.reach(&at.point, direction));
        let step = Ray { f, landscape: self.landscape, direction }.search(Search::Fixed(size), size, at)?;
        let (s, y) = (difference(&at.point, &before.point), difference(&at.gradient, &before.gradient));
        let (curvature, safe) = (dot(&s, &y), 1.0 / self.landscape.lipschitz);
        self.step_size = if curvature > 0.0 {
            dot(&s, &s) / curvature
        } else if norm(&y) > 0.0 {
            norm(&s) / norm(&y)
        } else {
            safe
        };
        Ok(step)
    }
}
