//! The QR triangle of a dataset's centred columns, its rank, and solves with it.

use bytemuck::Zeroable;
use faer::Mat;

use crate::data::buffer::require_memory;
use crate::data::matrix::{Matrix, fold_blocks};
use crate::data::scaling::Scaling;
use crate::data::statistics::{Moments, ROUNDING_SHARE};
use crate::error::Result;
use crate::math::linalg::right_singular_pairs;
use crate::math::simd;
use crate::math::triangle::{PANEL_ROWS, PanelColumn, Triangle};
use crate::math::vector::{add_scaled, dot};

pub struct Factor {
    /// Subtracts the means, if there is an intercept, and zeroes the constant columns that it makes redundant.
    pub centering: Scaling,
    /// RᵀR is the mean of zzᵀ over the rows z = (1, centred features).
    pub triangle: Triangle,
    /// Each column's size before centring, which is what its rounding errors are relative to.
    pub sizes: Vec<f64>,
    pub solver: Solver,
    pub seconds: f64,
}

impl Factor {
    pub fn new(matrix: &Matrix, columns: &[Moments], intercept: bool) -> Result<Self> {
        let (first, level, began) = (usize::from(intercept), simd::level()?, std::time::Instant::now());
        let size = first + columns.len();
        require_memory(8 * (size * size * (8 + rayon::current_num_threads())) as u64, "the QR factorisation")?;
        let center_and_spread =
            |column: &Moments| if intercept { (column.mean, f64::from(!column.is_constant())) } else { (0.0, 1.0) };
        let (centers, spreads) = columns.iter().map(center_and_spread).unzip();
        let centering = Scaling { intercept, centers, spreads };

        let leaf = |rows: std::ops::Range<usize>| {
            let (mut triangle, mut panel) = (Triangle::diagonal(size, |_| 0.0), vec![PanelColumn::zeroed(); size]);
            for start in rows.clone().step_by(PANEL_ROWS) {
                let count = PANEL_ROWS.min(rows.end - start);
                let (ones, features) = panel.split_at_mut(first);
                ones.fill(PanelColumn([1.0; PANEL_ROWS]));
                matrix.read_columns(start..start + count, bytemuck::cast_slice_mut(features), PANEL_ROWS);
                for (column, (center, kept)) in
                    features.iter_mut().zip(centering.centers.iter().zip(&centering.spreads))
                {
                    column.0.iter_mut().for_each(|value| *value = (*value - center) * kept);
                }
                panel.iter_mut().for_each(|column| column.0[count..].fill(0.0));
                triangle.absorb(level, &mut panel);
            }
            triangle
        };
        let sum = fold_blocks(0..matrix.rows(), PANEL_ROWS * (size / 4).max(64), &leaf, &|left, right| {
            left.merge(level, &right)
        });
        let root = (matrix.rows() as f64).sqrt();
        let triangle = Triangle::from_fn(size, |i, j| sum.at(i, j) / root);
        let sizes = std::iter::repeat_n(1.0, first).chain(columns.iter().map(Moments::root_mean_square));
        let sizes: Vec<_> = sizes.map(|size| if size > 0.0 { size } else { 1.0 }).collect();
        Ok(Self {
            centering,
            solver: Solver::new(&triangle, &sizes)?,
            triangle,
            sizes,
            seconds: began.elapsed().as_secs_f64(),
        })
    }

    /// The triangle of the same rows under `scaling`.
    pub fn rescaled(&self, scaling: &Scaling) -> Triangle {
        let first = scaling.first_weight();
        Triangle::from_fn(self.triangle.size(), |i, j| match j.checked_sub(first) {
            None => self.triangle.at(i, j),
            Some(feature) => {
                let shift = self.centering.centers[feature] - scaling.centers[feature];
                (self.triangle.at(i, j) + if i < first { shift * self.triangle.at(0, 0) } else { 0.0 })
                    * scaling.factor(feature)
            }
        })
    }
}

/// Applies (RᵀR)⁻¹, or its pseudo-inverse where columns depend on one another to within rounding.
pub enum Solver {
    Full(Triangle),
    Deficient {
        /// Vectors whose outer products sum to the pseudo-inverse.
        basis: Vec<Vec<f64>>,
        /// The parameters that take part in a dependence.
        dependent: Vec<usize>,
    },
}

impl Solver {
    pub fn new(triangle: &Triangle, sizes: &[f64]) -> Result<Self> {
        let size = triangle.size();
        let balanced = Triangle::from_fn(size, |i, j| triangle.at(i, j) / sizes[j]);
        // The inverse's norm bounds the least singular value, and spares most data an SVD.
        let inverse = balanced.inverse();
        if inverse.view().is_all_finite() && inverse.view().norm_l2() < 1.0 / ROUNDING_SHARE {
            return Ok(Self::Full(triangle.clone()));
        }
        let pairs = right_singular_pairs(Mat::from_fn(size, size, |i, j| balanced.at(i, j)).as_ref())?;
        let (kept, null): (Vec<_>, Vec<_>) = pairs.into_iter().partition(|(value, _)| *value > ROUNDING_SHARE);
        if null.is_empty() {
            return Ok(Self::Full(triangle.clone()));
        }
        let is_zero: Vec<_> = (0..size).map(|j| (0..=j).all(|i| triangle.at(i, j) == 0.0)).collect();
        let unbalance = |(value, vector): (f64, Vec<f64>)| {
            (0..size).map(|j| if is_zero[j] { 0.0 } else { vector[j] / (value * sizes[j]) }).collect()
        };
        let dependent = (0..size).filter(|&j| !is_zero[j] && null.iter().any(|(_, vector)| vector[j].abs() > 1e-6));
        Ok(Self::Deficient { dependent: dependent.collect(), basis: kept.into_iter().map(unbalance).collect() })
    }

    pub fn is_full(&self) -> bool {
        matches!(self, Self::Full(_))
    }

    pub fn solve(&self, mut right: Vec<f64>) -> Vec<f64> {
        match self {
            Self::Full(triangle) => {
                triangle.solve_transposed(&mut right);
                triangle.solve(&mut right);
                right
            }
            Self::Deficient { basis, .. } => basis.iter().fold(vec![0.0; right.len()], |mut solution, vector| {
                add_scaled(&mut solution, dot(vector, &right), vector);
                solution
            }),
        }
    }
}
