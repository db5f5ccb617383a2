//! A linear model's loss and penalty on a design, and its reference.

use std::sync::{Arc, OnceLock};

use super::convex::{Convex, Found};
use super::design::{Design, MAX_FACTORED};
use super::least_squares::{self, LeastSquares};
use super::{Best, Reference, Solution};
use crate::cpu::CpuObjective;
use crate::data::matrix::{Matrix, fold_blocks};
use crate::error::{Result, cached, require};
use crate::math::digits::{rounded, shortest};
use crate::math::simd::Dtype;
use crate::math::vector::norm;
use crate::objective::Objective;
use crate::objective::loss::{Loss, Model};
use crate::objective::prox::Prox;
use crate::objective::ridge::Ridge;
use crate::optimizer::Optimum;

pub struct Fit {
    pub design: Arc<Design>,
    pub loss: Loss,
    pub model: Model,
    pub l2: f64,
    /// With the seconds that it took.
    least_squares: OnceLock<(LeastSquares, f64)>,
}

impl Fit {
    pub fn new(design: Arc<Design>, loss: Loss, l2: f64) -> Result<Self> {
        let (dataset, range) = (&design.data.dataset, design.data.statistics.target);
        require!(design.dimension() > 0, "intercept", "with no feature and no intercept, there is nothing to fit");
        if loss == Loss::Logistic {
            let (name, [low, high]) = (&dataset.target, [range.lowest, range.highest].map(shortest));
            require!(
                range.lowest < range.highest,
                "loss",
                "`logistic` needs two labels, and `{name}` is {low} in every fitted row"
            );
            let mut targets = dataset.held_out.iter().chain([&dataset.matrix]).flat_map(|matrix| matrix.targets());
            let third = targets.find(|target| ![range.lowest, range.highest].contains(target));
            let third = third.map(|target| shortest(*target)).unwrap_or_default();
            require!(
                third.is_empty(),
                "loss",
                "`logistic` needs two labels, and `{name}` has more: {low}, {third}, {high}"
            );
        }
        let model = Model::new(loss, design.scaling().intercept, range.lowest.midpoint(range.highest));
        Ok(Self { design, loss, model, l2, least_squares: OnceLock::new() })
    }

    /// Adds the l2 penalty to the data's loss on any backend.
    pub fn penalised<'a>(&self, data: impl Objective + 'a) -> Box<dyn Objective + 'a> {
        Ridge::add(Box::new(data), self.design.on_weights(self.l2))
    }

    pub fn on_cpu(&self, dtype: Dtype) -> Result<Box<dyn Objective + '_>> {
        Ok(match dtype {
            Dtype::F64 => self
                .design
                .scaled
                .double()
                .and_then(|(data, scaling)| Ok(self.penalised(CpuObjective::new(data, self.model, scaling)?)))?,
            Dtype::F32 => self
                .design
                .scaled
                .single()
                .and_then(|(data, scaling)| Ok(self.penalised(CpuObjective::new(data, self.model, scaling)?)))?,
        })
    }

    /// The solution of a squared loss with neither l1 nor bounds, and the seconds that it took.
    pub fn least_squares(&self) -> Result<&(LeastSquares, f64)> {
        cached(&self.least_squares, || {
            let factoring = self.design.factor()?.seconds;
            let start = std::time::Instant::now();
            let solution = least_squares::solve(&self.design, self.model.weight, self.l2)?;
            Ok((solution, factoring + start.elapsed().as_secs_f64()))
        })
    }

    /// The step that is safe on batches of `size` rows: 1/(L + max‖row‖²/size).
    pub fn batch_step(&self, lipschitz: f64, size: u32) -> Result<f64> {
        Ok(1.0 / (lipschitz + self.loss.curvature() * self.design.scaled.largest_row()? / f64::from(size)))
    }

    /// The best fit of the intercept alone, or zero in a model without one.
    fn baseline(&self) -> Vec<f64> {
        let (range, targets) = (self.design.data.statistics.target, self.design.scaled.raw.targets());
        let mut point = vec![0.0; self.design.dimension()];
        if self.model.intercept {
            point[0] = match self.loss {
                Loss::HalfMse | Loss::Mse => range.mean,
                Loss::Logistic => libm::log((range.mean - range.lowest) / (range.highest - range.mean)),
                Loss::Huber(delta) => {
                    let pull = |center: f64| {
                        let of = |rows: std::ops::Range<usize>| {
                            targets[rows].iter().map(|y| (y - center).clamp(-delta, delta)).sum::<f64>()
                        };
                        fold_blocks(0..targets.len(), 1 << 16, &of, &|a, b| a + b)
                    };
                    // Within one deviation of the mean lies the median, and any center between the two.
                    let (mut low, mut high) = (range.mean - range.deviation(), range.mean + range.deviation());
                    for _ in 0..40 {
                        let middle = low.midpoint(high);
                        *if pull(middle) > 0.0 { &mut low } else { &mut high } = middle;
                    }
                    low.midpoint(high)
                }
            };
        }
        point
    }

    pub fn reference(&self, prox: &Prox) -> Result<Reference> {
        let baseline = self.baseline();
        let (baseline_loss, gradient) = self.on_cpu(Dtype::F64)?.loss_and_gradient(&baseline)?;
        Ok(Reference {
            lipschitz: rounded(self.loss.curvature() * self.design.largest_curvature()? + self.l2, 10),
            smallest: self.design.smallest_curvature(self.loss.curvature(), self.l2)?,
            baseline_loss,
            baseline_gradient: norm(&gradient),
            best: self.best(prox, &baseline)?,
        })
    }

    fn best(&self, prox: &Prox, baseline: &[f64]) -> Result<Best> {
        let convex = Convex { design: &self.design, model: self.model, l2: self.l2, prox, baseline };
        let is_plain = self.loss.is_squared() && !prox.is_active();
        let (size, entries) = (self.design.dimension(), self.design.scaled.raw.entries().max(1));
        let can_factor = size <= MAX_FACTORED;
        // Gradients alone get about the time that factoring would take, unless that is next to none.
        let iterations = match self.design.factoring_cost() {
            _ if !can_factor => 20_000,
            cost if cost < 1e7 || (is_plain && self.design.is_direct()) => 0,
            cost => (cost / entries as f64).clamp(40.0, 20_000.0) as usize,
        };
        let mut found = if is_plain && iterations == 0 {
            Found::Unsettled
        } else {
            convex.solve(iterations, can_factor && !is_plain)?
        };
        let needs_factor = is_plain && can_factor && matches!(found, Found::Unsettled);
        if needs_factor {
            found = Found::Optimum(self.least_squares()?.0.quadratic.center.clone());
        }
        let factored = needs_factor || self.design.is_direct();
        let point = match found {
            Found::Optimum(point) => point,
            Found::Separable => return Ok(Best::Unattained),
            Found::Unsettled => return Ok(Best::Unknown),
        };
        let solved = if factored && self.loss.is_squared() { Some(&self.least_squares()?.0) } else { None };
        let quadratic = solved.map(|solved| solved.quadratic.centered_at(&point));
        let (loss, gradient) = match &quadratic {
            Some(quadratic) => (quadratic.loss, quadratic.gradient.clone()),
            None => self.on_cpu(Dtype::F64)?.loss_and_gradient(&point)?,
        };
        Ok(Best::Found(Box::new(Solution {
            original: solved
                .filter(|_| is_plain)
                .map_or_else(|| self.design.scaling().to_original(&point), |solved| solved.original.clone()),
            optimum: Optimum {
                loss: loss + prox.penalty(&point),
                gradient: self.loss.is_squared().then_some(gradient),
                point,
            },
            is_unique: self.l2 > 0.0 || self.design.has_full_rank()?,
            quadratic,
        })))
    }

    /// The unpenalised loss on the held-out rows, and for labels the share predicted rightly.
    pub fn test(&self, original: &[f64]) -> Result<Option<(f64, Option<f64>)>> {
        let Some(held_out) = &self.design.data.dataset.held_out else { return Ok(None) };
        let loss = CpuObjective::new(&**held_out, self.model, None)?.loss_and_gradient(original)?.0;
        let positive = self.design.data.statistics.target.highest;
        let is_right =
            |row: &usize| (self.predict(held_out, *row, original) > 0.0) == (held_out.targets()[*row] == positive);
        let accuracy = || (0..held_out.rows()).filter(is_right).count() as f64 / held_out.rows() as f64;
        Ok(Some((loss, (self.loss == Loss::Logistic).then(accuracy))))
    }

    pub fn predict(&self, matrix: &Matrix, row: usize, original: &[f64]) -> f64 {
        let (mut prediction, weights) = self.model.split(original);
        matrix.for_each_entry(row, |j, value| prediction += weights[j] * value);
        prediction
    }
}
