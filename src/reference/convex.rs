//! The optimum of any loss, penalty and bounds, found on balanced columns whatever the runs' scaling.

use faer::Mat;

use super::design::{Design, MAX_FACTORED};
use crate::cpu::CpuObjective;
use crate::data::scaled::Scaled;
use crate::data::scaling::Scaling;
use crate::error::Result;
use crate::math::linalg::{eigenpairs, solve_as_definite, square};
use crate::math::simd::Dtype;
use crate::math::vector::{add_scaled, difference, dot};
use crate::objective::Objective;
use crate::objective::loss::{Model, Term};
use crate::objective::prox::Prox;
use crate::objective::ridge::Ridge;
use crate::optimizer::Landscape;
use crate::optimizer::method::{Iterate, Method, Step};
use crate::optimizer::methods::{Fista, Lbfgs};
use crate::optimizer::search::{Search, change};

pub enum Found {
    Optimum(Vec<f64>),
    Separable,
    Unsettled,
}

pub struct Convex<'a> {
    pub design: &'a Design,
    pub model: Model,
    pub l2: f64,
    pub prox: &'a Prox,
    /// The intercept-only fit.
    pub baseline: &'a [f64],
}

impl Convex<'_> {
    /// From gradients alone for up to `iterations`, and then if need be, and `with_hessian`, by Newton's method.
    pub fn solve(&self, iterations: usize, with_hessian: bool) -> Result<Found> {
        let Self { design, model, prox, .. } = *self;
        let first = design.scaling().first_weight();
        // Centring would mix a bounded intercept with the weights.
        let may_shift = (0..first).all(|j| prox.lower[j].is_infinite() && prox.upper[j].is_infinite());
        let mut balancing = Scaling::balancing(model.intercept, may_shift, &design.columns());
        // The penalty is part of a column's curvature, and all of a rare sparse column's.
        balancing.spreads.iter_mut().for_each(|spread| *spread = (*spread * *spread + self.l2).sqrt());
        let spreads = [&vec![1.0; first][..], &balancing.spreads].concat();
        let rescale = |values: &[f64], power: i32| {
            values.iter().zip(&spreads).map(|(value, spread)| value * spread.powi(power)).collect()
        };

        let balanced = Scaled::new(design.scaled.raw.clone(), design.scaling().then(&balancing));
        let (matrix, implicit) = balanced.double()?;
        let mut f =
            Ridge::add(Box::new(CpuObjective::new(matrix, model, implicit)?), rescale(&design.on_weights(self.l2), -2));
        let prox = Prox::new(rescale(&prox.l1, -1), rescale(&prox.lower, 1), rescale(&prox.upper, 1));
        let start = Iterate::new(&mut *f, prox.project(&balancing.to_scaled(self.baseline)))?;
        let may_separate = matches!(model.term, Term::Logistic { .. }) && self.l2 == 0.0 && !prox.has_l1();
        let landscape =
            Landscape { lipschitz: 1.0, prox, rows: design.rows(), dtype: Dtype::F64, is_local: false, optimum: None };
        let mut solver =
            Solver { f: &mut *f, landscape: &landscape, may_separate, is_quadratic: model.term == Term::Squared };
        let mut at = start.clone();
        let found = match solver.first_order(&mut at, iterations, design.dimension() <= MAX_FACTORED)? {
            // Only the Hessian tells when some rows, and not all, are separable.
            Found::Optimum(_) if with_hessian && may_separate => solver.newton(&start, at)?,
            Found::Unsettled if with_hessian => solver.newton(&start, at)?,
            found => found,
        };
        Ok(match found {
            Found::Optimum(point) => Found::Optimum(self.prox.project(&balancing.to_original(&point))),
            other => other,
        })
    }
}

struct Solver<'a> {
    f: &'a mut dyn Objective,
    landscape: &'a Landscape,
    may_separate: bool,
    is_quadratic: bool,
}

impl Solver<'_> {
    /// One misclassified row would cost at least ln 2, so below that the weights can be scaled up for ever.
    fn separates(&self, at: &Iterate) -> bool {
        self.may_separate
            && !self.landscape.prox.is_active()
            && at.loss * (self.landscape.rows as f64) < 0.99 * std::f64::consts::LN_2
    }

    /// Proximal Newton with Levenberg–Marquardt damping, which copes with Huber's flat Hessians.
    fn newton(&mut self, start: &Iterate, mut at: Iterate) -> Result<Found> {
        let (prox, size, first_loss) = (&self.landscape.prox, at.point.len(), start.loss);
        let mut hessian = self.f.hessian(&at.point)?;
        let (mut damping, mut quiet_steps) = (1e-6, 0);
        for _ in 0..1000 {
            let mut damped = hessian.clone();
            damped.iter_mut().step_by(size + 1).for_each(|entry| *entry += damping);
            let point = minimise_model(&damped, &at, prox)?;
            let (step, penalty) = (difference(&point, &at.point), prox.penalty_change(&at.point, &point));
            let promised = -(dot(&at.gradient, &step) + 0.5 * dot(&step, &multiply(&hessian, &step)) + penalty);
            let trial = Iterate::new(self.f, point)?;
            let gained = -(change(self.landscape, &at, &trial) + penalty);
            let is_quiet = promised <= 1e-14 * (at.loss + prox.penalty(&at.point)) + 1e-30 * first_loss;
            let is_better = gained >= 0.1 * promised;
            damping *= if is_quiet || gained >= 0.7 * promised {
                0.01
            } else if is_better {
                0.5
            } else {
                10.0
            };
            damping = damping.max(1e-15 * hessian.iter().copied().fold(1e-100, f64::max));
            if is_better {
                at = trial;
                if self.separates(&at) {
                    return Ok(Found::Separable);
                }
                if !is_quiet && !self.is_quadratic {
                    hessian = self.f.hessian(&at.point)?;
                }
            }
            quiet_steps = if is_quiet { quiet_steps + 1 } else { 0 };
            if quiet_steps == 4 {
                let recedes = self.may_separate && self.recedes(start, &at, &hessian)?;
                return Ok(if recedes { Found::Separable } else { Found::Optimum(at.point) });
            }
        }
        Ok(Found::Unsettled)
    }

    /// Where only some rows can be separated, the curvature dies away along a direction that never leads uphill.
    fn recedes(&mut self, start: &Iterate, at: &Iterate, hessian: &[f64]) -> Result<bool> {
        let flat = self.flat_directions(hessian, &at.point, 1e-11)?;
        if flat.is_empty() {
            return Ok(false);
        }
        let (first_hessian, mut further) = (self.f.hessian(&start.point)?, at.point.clone());
        flat.iter().for_each(|direction| add_scaled(&mut further, dot(direction, &at.point), direction));
        Ok(flat.len() > self.flat_directions(&first_hessian, &at.point, 1e-9)?.len()
            && self.f.loss_and_gradient(&further)?.0 <= at.loss * (1.0 + 1e-9))
    }

    /// The directions that no bound limits and that have a curvature below `least`.
    fn flat_directions(&self, hessian: &[f64], point: &[f64], least: f64) -> Result<Vec<Vec<f64>>> {
        let prox = &self.landscape.prox;
        let is_free = |&j: &usize| (prox.upper[j] - prox.lower[j]).is_infinite() && !prox.on_bound(j, point[j]);
        let free: Vec<_> = (0..point.len()).filter(is_free).collect();
        let pairs = if free.is_empty() { Vec::new() } else { eigenpairs(submatrix(hessian, &free).as_ref())? };
        Ok(pairs.iter().filter(|(value, _)| *value < least).map(|(_, axis)| embed(&free, axis, point.len())).collect())
    }

    /// With `is_strict`, only the full accuracy counts as settled.
    fn first_order(&mut self, at: &mut Iterate, iterations: usize, is_strict: bool) -> Result<Found> {
        let (landscape, prox) = (self.landscape, &self.landscape.prox);
        let mut method: Box<dyn Method> = if prox.is_active() {
            Box::new(Fista::new(landscape, Search::Armijo).restarting())
        } else {
            Box::new(Lbfgs::new(landscape, Search::Wolfe { flatness: 0.9 }, 10))
        };
        let slope = |at: &Iterate| prox.stationarity(&at.point, &at.gradient, 1.0);
        let (first_slope, first_loss) = (slope(at), at.loss);
        for _ in 0..iterations {
            if self.separates(at) {
                return Ok(Found::Separable);
            }
            if slope(at) <= 1e-10 * first_slope {
                return Ok(Found::Optimum(at.point.clone()));
            }
            if matches!(method.step(self.f, at)?, Step::Failed(_)) {
                break;
            }
        }
        // No loss is negative, so one near zero is near the best whatever its gradient.
        let is_near = slope(at) <= 1e-7 * first_slope || at.loss + prox.penalty(&at.point) <= 1e-12 * first_loss;
        Ok(if is_near && !is_strict { Found::Optimum(at.point.clone()) } else { Found::Unsettled })
    }
}

pub(super) fn embed(kept: &[usize], values: &[f64], size: usize) -> Vec<f64> {
    let mut whole = vec![0.0; size];
    kept.iter().zip(values).for_each(|(&j, value)| whole[j] = *value);
    whole
}

fn multiply(symmetric: &[f64], vector: &[f64]) -> Vec<f64> {
    symmetric.chunks(vector.len()).map(|row| dot(row, vector)).collect()
}

pub(super) fn submatrix(entries: &[f64], kept: &[usize]) -> Mat<f64> {
    let whole = square(entries);
    Mat::from_fn(kept.len(), kept.len(), |i, j| whole[(kept[i], kept[j])])
}

/// Minimises the quadratic model about `at`, with the penalty and bounds. A coordinate sweep finds which
/// coordinates are free, and a Newton step on those goes as far as the first zero or bound.
fn minimise_model(hessian: &[f64], at: &Iterate, prox: &Prox) -> Result<Vec<f64>> {
    let (size, mut point) = (at.point.len(), at.point.clone());
    let gradient_at = |point: &[f64]| {
        let mut gradient = multiply(hessian, &difference(point, &at.point));
        add_scaled(&mut gradient, 1.0, &at.gradient);
        gradient
    };
    let mut solved = None;
    for _ in 0..20 + 2 * size {
        if prox.is_active() {
            let mut gradient = gradient_at(&point);
            for (j, row) in hessian.chunks(size).enumerate().cycle().take(5 * size) {
                let next = prox.coordinate(j, point[j] - gradient[j] / row[j], 1.0 / row[j]);
                add_scaled(&mut gradient, next - std::mem::replace(&mut point[j], next), row);
            }
        }
        let is_free = |j: &usize| !prox.on_bound(*j, point[*j]) && (point[*j] != 0.0 || prox.l1[*j] == 0.0);
        let free: Vec<_> = (0..size).filter(is_free).collect();
        let pulls: Vec<_> = free.iter().map(|&j| prox.l1[j].copysign(point[j])).collect();
        let face = Some((free.clone(), pulls.clone()));
        if face == solved || free.is_empty() {
            break;
        }
        let gradient = gradient_at(&point);
        let downhill: Vec<_> = free.iter().zip(pulls).map(|(&j, pull)| -gradient[j] - pull).collect();
        let Some(step) = solve_as_definite(submatrix(hessian, &free).as_ref(), &downhill)? else { break };
        let wall = |j: usize, step: f64| {
            let bound = if step > 0.0 { prox.upper[j] } else { prox.lower[j] };
            if prox.l1[j] > 0.0 && point[j] * step < 0.0 && bound * point[j] <= 0.0 { 0.0 } else { bound }
        };
        let walls: Vec<_> = free
            .iter()
            .zip(&step)
            .map(|(&j, &step)| (wall(j, step), ((wall(j, step) - point[j]) / step).abs()))
            .collect();
        let share = walls.iter().map(|(_, share)| *share).fold(1.0, f64::min);
        for ((&j, step), (wall, own_share)) in free.iter().zip(step).zip(walls) {
            point[j] = if own_share <= share { wall } else { point[j] + share * step };
        }
        solved = face.filter(|_| share == 1.0);
    }
    Ok(point)
}
