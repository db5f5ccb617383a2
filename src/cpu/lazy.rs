//! SGD on wide sparse data, in steps that cost only their batch's entries.
//!
//! The l2 penalty shrinks every weight alike, and centring moves them all along the columns' means. So the
//! scaled weights are kept as w = shrink·(s·own + shift·c/s), for the centers c and spreads s.

use fearless_simd::{Level, dispatch};

use crate::data::matrix::{Layout, Matrix};
use crate::data::scaled::Scaled;
use crate::error::Result;
use crate::math::batches::Batches;
use crate::math::simd::{self, Dtype, Real, load, prefetch};
use crate::math::vector::{distance, dot};
use crate::objective::Objective;
use crate::objective::loss::Model;
use crate::optimizer::Landscape;
use crate::optimizer::cohort::{Member, Progress};
use crate::optimizer::monitor::Clock;
use crate::optimizer::rule::Move;
use crate::optimizer::schedule::Factors;
use crate::optimizer::stop::StoppedBy;

/// Whether a batch touches so few of the weights that visiting them all would be most of a step.
pub fn pays(matrix: &Matrix, batches: Batches) -> bool {
    matrix.is_sparse() && matrix.features() > batches.size as usize * (matrix.entries() / matrix.rows() + 1)
}

/// Each feature's c and 1/s². It is empty for unscaled data, which leaves the cache to the weights.
struct Scales(Vec<[f64; 2]>);

impl Scales {
    #[inline(always)]
    fn of(&self, feature: usize) -> [f64; 2] {
        self.0.get(feature).copied().unwrap_or([0.0, 1.0])
    }
}

pub struct LazyDescent<'a> {
    data: &'a Scaled,
    model: Model,
    l2: f64,
    level: Level,
    scales: Scales,
    own: Vec<f64>,
    intercept: f64,
    shrink: f64,
    shift: f64,
    /// Σ own·c and Σ c²/s², from which the prediction at the centers follows.
    at_centers: [f64; 2],
    /// This step's rows, and the next's.
    picked: [Vec<u32>; 2],
    slopes: Vec<f64>,
}

impl<'a> LazyDescent<'a> {
    pub fn new(data: &'a Scaled, model: Model, l2: f64, start: &[f64]) -> Result<Self> {
        let ((intercept, weights), scaling) = (model.split(start), &data.scaling);
        let own: Vec<_> = weights.iter().enumerate().map(|(j, weight)| weight * scaling.factor(j)).collect();
        let scaled = if scaling.is_identity() { 0..0 } else { 0..own.len() };
        let scales = Scales(scaled.map(|j| [scaling.centers[j], scaling.factor(j).powi(2)]).collect());
        let at_centers =
            [dot(&own, &scaling.centers), scales.0.iter().map(|[center, precision]| center * center * precision).sum()];
        let (level, (picked, slopes)) = (simd::level()?, Default::default());
        Ok(Self { data, model, l2, level, scales, own, intercept, shrink: 1.0, shift: 0.0, at_centers, picked, slopes })
    }

    /// Of the unscaled feature, before the shrinking.
    #[inline(always)]
    fn weight(&self, feature: usize) -> f64 {
        let [center, precision] = self.scales.of(feature);
        self.own[feature] + self.shift * center * precision
    }

    /// Draws the batch after the current one, and asks for its rows while the current one is worked on.
    fn draw_next(&mut self, batches: Batches, number: u64) {
        let (matrix, next) = (&self.data.raw, &mut self.picked[1]);
        next.resize(batches.size as usize, 0);
        batches.draw(number, 0, matrix.rows() as u32, next);
        if let Layout::Sparse(entries) = matrix.layout() {
            for (features, values) in next.iter().map(|row| entries.row(*row as usize)) {
                (0..values.len()).step_by(8).for_each(|at| prefetch(values, at));
                (0..features.len()).step_by(16).for_each(|at| prefetch(features, at));
            }
        }
    }

    fn write_point(&self, point: &mut [f64]) {
        let (intercept, weights) = point.split_at_mut(self.model.intercept.into());
        intercept.fill(self.intercept);
        for (j, (weight, spread)) in weights.iter_mut().zip(&self.data.scaling.spreads).enumerate() {
            *weight = self.shrink * spread * self.weight(j);
        }
    }

    /// Makes one update, and says whether the batch's predictions were within the limit of divergence.
    fn step(&mut self, batches: Batches, number: u64, step_size: f64) -> bool {
        let matrix: &Matrix = &self.data.raw;
        self.picked.swap(0, 1);
        self.draw_next(batches, number + 1);
        self.slopes.clear();
        let mut is_finite = true;
        for rows in self.picked[0].chunks(f64::LANES) {
            let (mut predictions, mut targets) = ([0.0; f64::LANES], [0.0; f64::LANES]);
            for (lane, &row) in rows.iter().enumerate() {
                let mut sum = -(self.at_centers[0] + self.shift * self.at_centers[1]);
                matrix.for_each_entry(row as usize, |j, value| sum += value * self.weight(j));
                (predictions[lane], targets[lane]) =
                    (self.intercept + self.shrink * sum, matrix.targets()[row as usize]);
                is_finite &= predictions[lane].abs() <= Dtype::F64.divergence_limit();
            }
            dispatch!(self.level, simd => {
                let (_, slopes) = self.model.term.evaluate::<_, f64>(load(simd, &predictions, 0), load(simd, &targets, 0), false);
                self.slopes.extend((0..rows.len()).map(|lane| slopes[lane]));
            });
        }

        self.shrink *= 1.0 - step_size * self.l2;
        if !(1e-6..1e6).contains(&self.shrink.abs()) {
            let shrink = std::mem::replace(&mut self.shrink, 1.0);
            let others = [&mut self.shift, &mut self.at_centers[0]];
            self.own.iter_mut().chain(others).for_each(|value| *value *= shrink);
        }
        for (&row, slope) in self.picked[0].iter().zip(&self.slopes) {
            let pull = step_size * self.model.weight * slope / f64::from(batches.size);
            let (own_pull, mut moved) = (pull / self.shrink, 0.0);
            matrix.for_each_entry(row as usize, |j, value| {
                let [center, precision] = self.scales.of(j);
                let change = own_pull * value * precision;
                self.own[j] -= change;
                moved += change * center;
            });
            self.at_centers[0] -= moved;
            self.shift += own_pull;
            self.intercept -= if self.model.intercept { pull } else { 0.0 };
        }
        is_finite
    }

    /// Does what a cohort of one would, but writes the point out only where it is looked at.
    pub fn run(
        mut self,
        objective: &mut dyn Objective,
        landscape: &Landscape,
        batches: Batches,
        Member { recipe, point, monitor, .. }: &mut Member,
        progress: Progress,
    ) -> Result<()> {
        let (period, mut factors) = (batches.test_period(landscape.rows), Factors::new(recipe.decay));
        let (mut clock, mut tested, mut stopped_by) = (Clock::start(), point.clone(), monitor.exhausted());
        self.draw_next(batches, 0);
        while stopped_by.is_none() {
            let iteration = monitor.spent.iterations;
            if !progress(iteration) {
                return Ok(());
            }
            let (tests, is_due) =
                (iteration.is_multiple_of(period) && monitor.has_test(), (iteration + 1).is_multiple_of(period));
            if tests || is_due || monitor.is_traced() {
                self.write_point(point);
            }
            if monitor.is_traced() {
                monitor.record(point, None, landscape);
            }
            if tests {
                let (loss, gradient) = objective.loss_and_gradient(point)?;
                stopped_by = monitor.test(point, loss, &gradient, landscape);
            }
            if stopped_by.is_some() {
                break;
            }
            let step_size = recipe.step_size * factors.advance();
            let is_finite = self.step(batches, iteration, step_size);
            monitor.spent = recipe.spent(iteration, iteration + 1, clock.read(1), landscape.rows);
            let moved = is_due.then(|| {
                let mut next = point.clone();
                self.write_point(&mut next);
                Move { length: distance(point, &next), is_alive: std::mem::replace(&mut tested, next) != tested }
            });
            stopped_by = monitor.after_update(&[], step_size, moved, landscape);
            stopped_by = if is_finite { stopped_by } else { Some(StoppedBy::Overflow) };
        }
        self.write_point(point);
        stopped_by.into_iter().for_each(|stopped_by| monitor.finish(stopped_by, point));
        Ok(())
    }
}
