//! The accelerated proximal gradient method.

use crate::error::Result;
use crate::math::vector::{add_scaled, difference, dot, scaled};
use crate::objective::{Evaluations, Objective, Rows, Want};
use crate::optimizer::Landscape;
use crate::optimizer::method::{Iterate, Method, Step};
use crate::optimizer::search::{Search, change};
use crate::optimizer::stop::SearchFailure;

/// w ← prox(z − η∇f(z)), then z ← w + (t − 1)/t₊·(w − w₋), with t₊ = (1 + √(1 + 4t²))/2
/// (Beck and Teboulle, 2009).
pub struct Fista<'a> {
    landscape: &'a Landscape,
    step_size: f64,
    backtracks: bool,
    restarts: bool,
    t: f64,
    /// z, evaluated.
    ahead: Option<Iterate>,
}

impl<'a> Fista<'a> {
    /// Any search but a fixed step halves η until the quadratic bound holds.
    pub fn new(landscape: &'a Landscape, search: Search) -> Self {
        let (step_size, backtracks) = match search {
            Search::Fixed(step_size) => (step_size, false),
            _ => (16.0 / landscape.lipschitz, true),
        };
        Self { landscape, step_size, backtracks, restarts: false, t: 1.0, ahead: None }
    }

    /// Drops the momentum whenever it points uphill (O'Donoghue and Candès, 2015), and lets η grow again.
    pub fn restarting(self) -> Self {
        Self { restarts: true, ..self }
    }
}

impl Method for Fista<'_> {
    fn step(&mut self, f: &mut dyn Objective, at: &mut Iterate) -> Result<Step> {
        let mut from = self.ahead.take().filter(Iterate::is_finite).unwrap_or_else(|| at.clone());
        if self.backtracks {
            self.step_size = self.step_size.min(self.landscape.reach(&from.point, &from.gradient));
        }
        while self.step_size > 0.0 {
            let point = self.landscape.prox.step(&from.point, &scaled(-1.0, &from.gradient), self.step_size);
            if point == at.point && from.point != at.point {
                // Momentum ran into a bound or a zero. Only a plain step can tell whether this is the end.
                (from, self.t) = (at.clone(), 1.0);
                continue;
            }
            let (taken, progress) = (difference(&point, &from.point), difference(&point, &at.point));
            let restart = self.restarts && dot(&taken, &progress) < 0.0;
            let t = if restart { 1.0 } else { self.t };
            let next_t = (1.0 + (1.0 + 4.0 * t * t).sqrt()) / 2.0;
            let mut ahead = point.clone();
            add_scaled(&mut ahead, (t - 1.0) / next_t, &progress);

            // One pass serves both the point that is tested and the point that the next step leaves from.
            let mut out = Evaluations::default();
            f.evaluate(&[&point[..], &ahead[..]].concat(), Rows::All, Want::Both, &mut out)?;
            let ahead = Iterate { gradient: out.gradients.split_off(point.len()), point: ahead, loss: out.losses[1] };
            let next = Iterate { point, loss: out.losses[0], gradient: out.gradients };
            let bound = dot(&from.gradient, &taken) + dot(&taken, &taken) / (2.0 * self.step_size);
            if !self.backtracks || (next.is_finite() && change(self.landscape, &from, &next) <= bound) {
                let step_size = self.step_size;
                self.step_size *= if restart && self.backtracks { 2.0 } else { 1.0 };
                (*at, self.ahead, self.t) = (next, Some(ahead), next_t);
                return Ok(Step::Evaluated(step_size));
            }
            self.step_size /= 2.0;
        }
        Ok(Step::Failed(SearchFailure::NotFinite))
    }
}
