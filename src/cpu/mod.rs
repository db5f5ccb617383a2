//! The CPU backend: a linear model's loss from fused SIMD kernels, with the same bits on any thread count.

mod columns;
mod hessian;
pub mod lazy;
mod pass;
mod rows;
mod sparse;
mod stage;

use fearless_simd::Level;

use crate::data::matrix::Matrix;
use crate::data::scaling::Scaling;
use crate::error::Result;
use crate::math::simd::{self, Real};
use crate::objective::loss::{Model, Term};
use crate::objective::{Evaluations, Objective, Rows, Want};
use pass::{Pass, Scratch, Source};
use stage::Stage;

pub struct CpuObjective<'a, T: Real = f64> {
    matrix: &'a Matrix<T>,
    model: Model,
    /// Applied to the parameters in place of the data, which keeps sparse data sparse.
    implicit: Option<&'a Scaling>,
    level: Level,
    packed: Vec<T>,
    sums: Vec<f64>,
    scratch: Scratch<T>,
    stage: Stage<T>,
}

impl<'a, T: Real> CpuObjective<'a, T> {
    pub fn new(matrix: &'a Matrix<T>, model: Model, implicit: Option<&'a Scaling>) -> Result<Self> {
        let (packed, sums, scratch, stage) = Default::default();
        Ok(Self { matrix, model, implicit, level: simd::level()?, packed, sums, scratch, stage })
    }

    /// The product of a squared loss's Hessian with `direction`, and half the curvature along it.
    pub fn gram_product(&mut self, direction: &[f64]) -> (f64, Vec<f64>) {
        let mut out = Evaluations::default();
        self.average(Term::Gram, direction, Rows::All, Want::Both, &mut out);
        (out.losses[0], out.gradients)
    }

    fn average(&mut self, term: Term, points: &[f64], rows: Rows, want: Want, out: &mut Evaluations) {
        let (dimension, features) = (self.dimension(), self.matrix.features());
        let (stride, width) = (pass::stride::<T>(features), pass::width(features));
        let count = rows.count(self.matrix.rows());
        let factor = self.model.weight / count as f64;
        let source = match rows {
            Rows::All => Source::All,
            Rows::Batch(batches, step) => self.stage.source(self.level, self.matrix, batches, step),
        };
        // As many points to a pass as keep their weights and sums in cache.
        let together = (32_768 / width).clamp(1, 1024);
        let mut slots = out.slots(points, dimension);
        for points in points.chunks(together * dimension) {
            let point_count = points.len() / dimension;
            self.packed.resize(point_count * stride, T::default());
            for (point, packed) in points.chunks(dimension).zip(self.packed.chunks_mut(stride)) {
                let original = self.implicit.map(|scaling| scaling.to_original(point));
                let (intercept, weights) = self.model.split(original.as_deref().unwrap_or(point));
                packed.iter_mut().zip(weights).for_each(|(packed, weight)| *packed = T::of(*weight));
                packed[stride - 1] = T::of(intercept);
            }
            self.sums.resize(point_count * width, 0.0);
            let (level, matrix) = (self.level, self.matrix);
            Pass { level, matrix, source, count, term, want, points: &self.packed }
                .run(&mut self.sums, &mut self.scratch);
            for (sums, (_, loss, gradient)) in self.sums.chunks(width).zip(&mut slots) {
                *loss = factor * sums[0];
                gradient.iter_mut().zip(&sums[width - dimension..]).for_each(|(entry, sum)| *entry = factor * sum);
                if let Some(scaling) = self.implicit {
                    scaling.scale_gradient(gradient);
                }
            }
        }
    }
}

impl<T: Real> Objective for CpuObjective<'_, T> {
    fn dimension(&self) -> usize {
        self.matrix.features() + usize::from(self.model.intercept)
    }

    fn evaluate(&mut self, points: &[f64], rows: Rows, want: Want, out: &mut Evaluations) -> Result<()> {
        self.average(self.model.term, points, rows, want, out);
        Ok(())
    }

    fn hessian(&mut self, point: &[f64]) -> Result<Vec<f64>> {
        hessian::hessian(self.matrix, self.model, self.implicit, point)
    }

    fn curvature(&mut self, direction: &[f64]) -> Result<Option<f64>> {
        Ok((self.model.term == Term::Squared).then(|| 2.0 * self.gram_product(direction).0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::matrix::Sparse;
    use crate::math::batches::{Batches, Sampling};
    use crate::math::vector::dot;
    use crate::objective::loss::Loss;

    fn sample(rows: usize, features: usize, sparse: bool) -> Matrix {
        let entry = |row: usize, j: usize| ((row * 31 + j * 17) as f64).sin();
        let target = |row: usize| (row as f64).cos();
        if !sparse {
            return Matrix::from_rows(rows, features, |row, values| {
                values.iter_mut().enumerate().for_each(|(j, value)| *value = entry(row, j));
                target(row)
            })
            .unwrap();
        }
        let mut entries = Sparse::default();
        for row in 0..rows {
            (row % 3..features).step_by(3).for_each(|j| entries.push(j, entry(row, j)));
            entries.end_row();
        }
        Matrix::from_sparse(entries, features, &(0..rows).map(target).collect::<Vec<_>>()).unwrap()
    }

    /// The loss and gradient straight from their definitions.
    fn by_definition(matrix: &Matrix, loss: Loss, point: &[f64], rows: &[u32]) -> Vec<f64> {
        let mut sums = vec![0.0; point.len() + 1];
        for &row in rows {
            let mut x = vec![1.0; point.len()];
            matrix.read_row(row as usize, &mut x[1..]);
            let (p, y) = (dot(&x, point), matrix.targets()[row as usize]);
            let (value, slope) = match loss {
                Loss::HalfMse => ((p - y).powi(2) / 2.0, p - y),
                Loss::Mse => ((p - y).powi(2), 2.0 * (p - y)),
                Loss::Logistic => ((-y.signum() * p).exp().ln_1p(), -y.signum() / (1.0 + (y.signum() * p).exp())),
                Loss::Huber(delta) if (p - y).abs() <= delta => ((p - y).powi(2) / 2.0, p - y),
                Loss::Huber(delta) => (delta * ((p - y).abs() - delta / 2.0), delta.copysign(p - y)),
            };
            sums[0] += value;
            sums[1..].iter_mut().zip(x).for_each(|(sum, x)| *sum += slope * x);
        }
        sums.iter().map(|sum| sum / rows.len() as f64).collect()
    }

    fn computed<T: Real>(
        matrix: &Matrix<T>,
        level: Level,
        loss: Loss,
        points: &[f64],
        rows: Rows,
        want: Want,
    ) -> Vec<f64> {
        let mut objective =
            CpuObjective { level, ..CpuObjective::new(matrix, Model::new(loss, true, 0.0), None).unwrap() };
        let mut out = Evaluations::default();
        objective.evaluate(points, rows, want, &mut out).unwrap();
        [&out.losses[..1], &out.gradients[..objective.dimension()]].concat()
    }

    fn cases(mut check: impl FnMut(&Matrix, Loss, &[f64], Rows)) {
        let shapes = [
            (1, 1),
            (9, 0),
            (70_001, 1),
            (333, 2),
            (255, 3),
            (5000, 4),
            (1031, 5),
            (2049, 7),
            (77, 8),
            (13, 9),
            (9000, 17),
            (3001, 53),
            (5, 60),
            (130, 300),
        ];
        for ((rows, features), sparse) in shapes.into_iter().map(|shape| (shape, false)).chain([((9001, 40), true)]) {
            let matrix = sample(rows, features, sparse);
            let point: Vec<_> = (0..=features).map(|j| 0.3 * (j as f64 + 1.0).cos()).collect();
            let batch = |size, sampling| Rows::Batch(Batches { size, sampling, seed: 1 }, 7);
            for loss in [Loss::HalfMse, Loss::Mse, Loss::Logistic, Loss::Huber(0.4)] {
                for rows in [Rows::All, batch(37, Sampling::Shuffle), batch(4500, Sampling::Replacement)] {
                    check(&matrix, loss, &point, rows);
                }
            }
        }
    }

    #[test]
    fn every_kernel_matches_the_definition_in_both_precisions() {
        cases(|matrix, loss, point, rows| {
            let mut picked: Vec<_> = (0..rows.count(matrix.rows()) as u32).collect();
            if let Rows::Batch(batches, step) = rows {
                batches.draw(step, 0, matrix.rows() as u32, &mut picked);
            }
            let expected = by_definition(matrix, loss, point, &picked);
            let double = computed(matrix, Level::new(), loss, point, rows, Want::Both);
            let single = computed(&matrix.map::<f32>(|_, x| x).unwrap(), Level::new(), loss, point, rows, Want::Both);
            for ((expected, double), single) in expected.iter().zip(double).zip(single) {
                let size = expected.abs().max(1.0);
                assert!((double - expected).abs() < 1e-12 * size, "{loss} {rows:?} {}", matrix.features());
                assert!((single - expected).abs() < 3e-5 * size, "{loss} {rows:?} {}", matrix.features());
            }
        });
    }

    #[test]
    fn the_bits_depend_on_neither_threads_nor_instructions_nor_company() {
        let pools = [1, 3].map(|threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap());
        cases(|matrix, loss, point, rows| {
            let alone = pools[0].install(|| computed(matrix, Level::new(), loss, point, rows, Want::Both));
            for (name, level) in simd::levels() {
                assert_eq!(
                    alone,
                    pools[1].install(|| computed(matrix, level, loss, point, rows, Want::Both)),
                    "{name}"
                );
            }
            let together =
                pools[1].install(|| computed(matrix, Level::new(), loss, &point.repeat(5), rows, Want::Gradient));
            assert_eq!(alone[1..], together[1..]);
        });
    }

    #[test]
    fn the_logistic_loss_is_exact_at_huge_margins() {
        let matrix = Matrix::from_rows(2, 1, |row, x| {
            x[0] = 1.0;
            row as f64 - 0.5
        });
        let result = computed(&matrix.unwrap(), Level::new(), Loss::Logistic, &[0.0, 1000.0], Rows::All, Want::Both);
        assert_eq!(result, [500.0, 0.5, 0.5]);
    }
}
