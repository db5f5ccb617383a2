//! How far to go along a direction: fixed steps and line searches. Every search ends.

use super::method::{Iterate, Step};
use super::stop::SearchFailure;
use super::{Landscape, trapezoid};
use crate::error::Result;
use crate::math::vector::{difference, dot, within};
use crate::objective::Objective;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Search {
    Fixed(f64),
    /// The first local minimum along the ray.
    Exact,
    /// Halves the step until the loss falls by enough.
    Armijo,
    /// Armijo's decrease, and a slope of at most `flatness` times the first (the strong Wolfe conditions).
    Wolfe {
        flatness: f64,
    },
}

/// The share of the first-order decrease that a step must achieve.
const SUFFICIENT: f64 = 1e-4;
/// Enough to double or halve across the whole range of f64.
const MOST_TRIALS: usize = 2200;

/// The ray from an iterate, bent by the proximal step.
pub struct Ray<'a> {
    pub f: &'a mut dyn Objective,
    pub landscape: &'a Landscape,
    pub direction: &'a [f64],
}

struct Trial {
    step: f64,
    slope: f64,
    at: Iterate,
}

impl Ray<'_> {
    /// Moves `at` along the ray. `guess` is the step to try first.
    pub fn search(&mut self, search: Search, guess: f64, at: &mut Iterate) -> Result<Step> {
        let first = guess.min(self.landscape.reach(&at.point, self.direction)).min(f64::MAX);
        let slope = self.slope(at);
        let found = match search {
            Search::Fixed(step) => Ok(self.probe(at, step)?),
            _ if !within(self.direction, f64::MAX) => Err(SearchFailure::NotFinite),
            Search::Armijo if slope <= 0.0 => self.backtrack(at, first)?,
            _ if slope == 0.0 => Err(SearchFailure::Flat),
            Search::Wolfe { flatness } if slope < 0.0 => self.bracket(at, first, SUFFICIENT, flatness)?,
            Search::Exact if slope < 0.0 => {
                match if self.landscape.prox.is_active() { None } else { self.f.curvature(self.direction)? } {
                    Some(curvature) if curvature > 0.0 => Ok(self.probe(at, -slope / curvature)?),
                    Some(_) => Err(SearchFailure::Flat),
                    None => self.bracket(at, first, 0.0, (100.0 * self.landscape.dtype.epsilon()).max(1e-10))?,
                }
            }
            _ => Err(SearchFailure::NoDescent),
        };
        Ok(match found {
            Ok(trial) => {
                *at = trial.at;
                Step::Evaluated(trial.step)
            }
            Err(failure) => Step::Failed(failure),
        })
    }

    /// The loss's derivative along the ray, leaving out coordinates that a bound holds.
    fn slope(&self, at: &Iterate) -> f64 {
        let prox = &self.landscape.prox;
        if !prox.is_active() {
            return dot(&at.gradient, self.direction);
        }
        let free = (0..at.point.len()).filter(|&j| !prox.blocks(j, at.point[j], self.direction[j]));
        free.map(|j| at.gradient[j] * self.direction[j]).sum()
    }

    fn point(&self, from: &Iterate, step: f64) -> Vec<f64> {
        let mut point = self.landscape.prox.step(&from.point, self.direction, step);
        point.iter_mut().for_each(|value| *value = self.landscape.dtype.round(*value));
        point
    }

    fn probe(&mut self, from: &Iterate, step: f64) -> Result<Trial> {
        let point = self.point(from, step);
        let at = Iterate::new(self.f, point)?;
        Ok(Trial { step, slope: self.slope(&at), at })
    }

    fn backtrack(&mut self, from: &Iterate, mut step: f64) -> Result<Result<Trial, SearchFailure>> {
        let mut failure = SearchFailure::Flat;
        for _ in 0..MOST_TRIALS {
            if self.point(from, step) == from.point {
                break;
            }
            let trial = self.probe(from, step)?;
            let penalty = self.landscape.prox.penalty_change(&from.point, &trial.at.point);
            let promised = dot(&from.gradient, &difference(&trial.at.point, &from.point)) + penalty;
            failure = if trial.at.is_finite() { SearchFailure::Flat } else { SearchFailure::NotFinite };
            if trial.at.is_finite()
                && change(self.landscape, from, &trial.at) + penalty <= SUFFICIENT * promised.min(0.0)
            {
                return Ok(Ok(trial));
            }
            step /= 2.0;
        }
        Ok(Err(failure))
    }

    /// Grows the step until a minimum is passed, then closes in on it. `low` always slopes down towards `high`.
    fn bracket(
        &mut self,
        from: &Iterate,
        mut step: f64,
        sufficient: f64,
        flatness: f64,
    ) -> Result<Result<Trial, SearchFailure>> {
        let first_slope = self.slope(from);
        let (mut low, mut high) = (Trial { step: 0.0, slope: first_slope, at: from.clone() }, None::<Trial>);
        let mut widths = [f64::INFINITY; 2];
        let limit = self.landscape.dtype.divergence_limit();
        for _ in 0..MOST_TRIALS {
            let trial = self.probe(from, step)?;
            let fell = trial.at.is_finite()
                && change(self.landscape, from, &trial.at) <= sufficient * step * first_slope
                && trial.at.loss <= low.at.loss + self.landscape.noise(low.at.loss);
            // A step too short to change the point says nothing about the ray.
            let is_too_short = high.is_none() && trial.at.point == from.point;
            if fell && trial.slope.abs() <= -flatness * first_slope {
                return Ok(Ok(trial));
            } else if trial.at.loss < -limit || (fell && !within(&trial.at.point, limit)) {
                return Ok(Err(SearchFailure::Unbounded));
            } else if (fell && trial.slope < 0.0) || is_too_short {
                low = trial;
            } else {
                high = Some(trial);
            }
            let Some(high) = &high else {
                // The exact search doubles, so as not to stride over the first minimum.
                step *= if sufficient == 0.0 { 2.0 } else { 4.0 };
                continue;
            };
            let width = high.step - low.step;
            let is_slow = width > 0.5 * widths[0];
            widths = [widths[1], width];
            step = low.step + width * if is_slow { 0.5 } else { self.interpolate(&low, high) };
            let middle = self.point(from, low.step + width / 2.0);
            if middle == low.at.point || middle == high.at.point {
                break;
            }
        }
        Ok(match high {
            _ if low.at.point != from.point => Ok(low),
            Some(high) if !high.at.is_finite() => Err(SearchFailure::NotFinite),
            _ => Err(SearchFailure::Flat),
        })
    }

    /// Where between two trials, as a share of the way, the cubic through their losses and slopes is least.
    fn interpolate(&self, low: &Trial, high: &Trial) -> f64 {
        let secant = change(self.landscape, &low.at, &high.at) / (high.step - low.step);
        let bend = low.slope + high.slope - 3.0 * secant;
        let root = (bend * bend - low.slope * high.slope).sqrt();
        let share = 1.0 - (high.slope + root - bend) / (high.slope - low.slope + 2.0 * root);
        if share.is_finite() { share.clamp(1e-3, 1.0 - 1e-3) } else { 0.5 }
    }
}

/// The loss at `to` less that at `from`. Where rounding drowns that, the gradients still tell it.
pub fn change(landscape: &Landscape, from: &Iterate, to: &Iterate) -> f64 {
    let change = to.loss - from.loss;
    let estimate = || trapezoid((&from.point, &from.gradient), (&to.point, &to.gradient));
    let noise = landscape.noise(from.loss);
    if change.abs() <= noise { estimate().clamp(change - noise, change + noise) } else { change }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::simd::Dtype;
    use crate::objective::formula::Formula;
    use crate::objective::prox::Prox;

    const WOLFE: Search = Search::Wolfe { flatness: 0.1 };

    fn search(text: &str, start: f64, direction: f64, search: Search) -> (Step, Iterate) {
        let prox = Prox::new(vec![0.0], vec![f64::NEG_INFINITY], vec![f64::INFINITY]);
        let landscape = Landscape { lipschitz: 1.0, prox, rows: 1, dtype: Dtype::F64, is_local: true, optimum: None };
        let mut f = &Formula::parse(text).unwrap();
        let mut at = Iterate::new(&mut f, vec![start]).unwrap();
        let step = Ray { f: &mut f, landscape: &landscape, direction: &[direction] }.search(search, 1.0, &mut at);
        (step.unwrap(), at)
    }

    #[test]
    fn the_exact_search_takes_the_first_minimum_and_not_the_lowest() {
        assert!((search("x^3 - 2*x^2 + 2", 2.0, -4.0, Search::Exact).1.point[0] - 4.0 / 3.0).abs() < 1e-10);
    }

    #[test]
    fn a_wolfe_step_flattens_the_slope() {
        assert!(search("(x - 50)^4", 0.0, 1.0, WOLFE).1.gradient[0].abs() <= 0.1 * 4.0 * 50f64.powi(3));
    }

    #[test]
    fn a_search_backs_out_of_an_undefined_region() {
        for kind in [Search::Exact, Search::Armijo, WOLFE] {
            let (_, at) = search("x - 0.001*log(x)", 0.05, -1.0, kind);
            assert!(at.loss < 0.05 - 0.001 * 0.05f64.ln(), "{kind:?}");
        }
    }

    #[test]
    fn each_way_to_fail_is_named() {
        for kind in [Search::Exact, Search::Armijo, WOLFE] {
            assert_eq!(search("x^2", 1.0, 1.0, kind).0, Step::Failed(SearchFailure::NoDescent));
            assert_eq!(search("0*x", 1.0, 0.0, kind).0, Step::Failed(SearchFailure::Flat));
            assert_eq!(search("x + 0*sqrt(x - 1)", 1.0, -1.0, kind).0, Step::Failed(SearchFailure::NotFinite));
        }
        for kind in [Search::Exact, WOLFE] {
            assert_eq!(search("x", 1.0, -1.0, kind).0, Step::Failed(SearchFailure::Unbounded));
        }
    }
}
