//! Limited-memory BFGS.

use std::collections::VecDeque;

use crate::error::Result;
use crate::math::vector::{add_scaled, difference, dot, norm, scaled};
use crate::objective::Objective;
use crate::optimizer::Landscape;
use crate::optimizer::method::{Iterate, Method, Step};
use crate::optimizer::search::{Ray, Search};
use crate::optimizer::stop::SearchFailure;

/// d = −Hg, with H built from the last few changes s and y of the point and gradient (Nocedal, 1980).
pub struct Lbfgs<'a> {
    landscape: &'a Landscape,
    search: Search,
    memory: usize,
    pairs: VecDeque<Pair>,
}

struct Pair {
    s: Vec<f64>,
    y: Vec<f64>,
    curvature: f64,
}

impl<'a> Lbfgs<'a> {
    pub fn new(landscape: &'a Landscape, search: Search, memory: usize) -> Self {
        Self { landscape, search, memory, pairs: VecDeque::new() }
    }

    /// The two-loop recursion, from H = (sᵀy / yᵀy)·I, or I/L while nothing is known.
    fn direction(&self, gradient: &[f64]) -> Vec<f64> {
        let mut direction = scaled(-1.0, gradient);
        let mut shares = Vec::new();
        for pair in self.pairs.iter().rev() {
            let share = dot(&pair.s, &direction) / pair.curvature;
            add_scaled(&mut direction, -share, &pair.y);
            shares.push(share);
        }
        let scale =
            self.pairs.back().map_or(1.0 / self.landscape.lipschitz, |pair| pair.curvature / dot(&pair.y, &pair.y));
        direction.iter_mut().for_each(|entry| *entry *= scale);
        for (pair, share) in self.pairs.iter().zip(shares.into_iter().rev()) {
            let correction = share - dot(&pair.y, &direction) / pair.curvature;
            add_scaled(&mut direction, correction, &pair.s);
        }
        direction
    }
}

impl Method for Lbfgs<'_> {
    fn step(&mut self, f: &mut dyn Objective, at: &mut Iterate) -> Result<Step> {
        let (before, direction) = (at.clone(), &self.direction(&at.gradient));
        let step = Ray { f, landscape: self.landscape, direction }.search(self.search, 1.0, at)?;
        if matches!(step, Step::Failed(SearchFailure::Flat | SearchFailure::NoDescent)) && !self.pairs.is_empty() {
            // The memory may be what misled it.
            self.pairs.clear();
            return self.step(f, at);
        }
        let (s, y) = (difference(&at.point, &before.point), difference(&at.gradient, &before.gradient));
        let curvature = dot(&s, &y);
        if curvature > f64::EPSILON * norm(&s) * norm(&y) {
            if self.pairs.len() == self.memory {
                self.pairs.pop_front();
            }
            self.pairs.push_back(Pair { s, y, curvature });
        } else {
            self.pairs.pop_front();
        }
        Ok(step)
    }
}
