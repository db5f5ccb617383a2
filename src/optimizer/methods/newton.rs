//! Newton's method, safe where the Hessian is indefinite or singular.

use crate::error::Result;
use crate::math::linalg::{solve_as_definite, square};
use crate::math::vector::scaled;
use crate::objective::Objective;
use crate::optimizer::Landscape;
use crate::optimizer::method::{Iterate, Method, Step};
use crate::optimizer::search::{Ray, Search};

/// d = −H⁻¹g, with H's eigenvalues replaced by their size, so that d always points downhill.
pub struct Newton<'a> {
    pub landscape: &'a Landscape,
    pub search: Search,
}

impl Method for Newton<'_> {
    fn step(&mut self, f: &mut dyn Objective, at: &mut Iterate) -> Result<Step> {
        let downhill = scaled(-1.0, &at.gradient);
        let solved = solve_as_definite(square(&f.hessian(&at.point)?), &downhill)?;
        let direction = &solved.unwrap_or_else(|| scaled(1.0 / self.landscape.lipschitz, &downhill));
        Ray { f, landscape: self.landscape, direction }.search(self.search, 1.0, at)
    }
}
