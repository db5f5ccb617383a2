//! A linear model's Hessian: the Gram matrix of its rows, each weighted by its loss's curvature.

use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::{Accum, Mat, MatRef, Par};

use crate::data::buffer::require_memory;
use crate::data::matrix::{Matrix, fold_blocks};
use crate::data::scaling::Scaling;
use crate::error::Result;
use crate::math::simd::Real;
use crate::math::vector::dot;
use crate::objective::loss::Model;

const PANEL_ROWS: usize = 256;

pub fn hessian<T: Real>(
    matrix: &Matrix<T>,
    model: Model,
    scaling: Option<&Scaling>,
    point: &[f64],
) -> Result<Vec<f64>> {
    let (size, first) = (point.len(), usize::from(model.intercept));
    require_memory(8 * (size * size * (4 + rayon::current_num_threads())) as u64, "the Hessian")?;
    // Scaling each row before the products keeps columns far from zero from cancelling in them.
    let (centers, factors): (Vec<_>, Vec<_>) = match scaling {
        Some(scaling) => (0..matrix.features()).map(|j| (scaling.centers[j], scaling.factor(j))).unzip(),
        None => (vec![0.0; matrix.features()], vec![1.0; matrix.features()]),
    };
    let leaf = |rows: std::ops::Range<usize>| {
        let mut gram = Mat::zeros(size, size);
        let (mut panel, mut stored) = (vec![0.0; PANEL_ROWS * size], vec![T::default(); matrix.features()]);
        for start in rows.clone().step_by(PANEL_ROWS) {
            let count = PANEL_ROWS.min(rows.end - start);
            for (row, values) in (start..start + count).zip(panel.chunks_exact_mut(size)) {
                matrix.read_row(row, &mut stored);
                values[..first].fill(1.0);
                for ((value, stored), (center, factor)) in
                    values[first..].iter_mut().zip(&stored).zip(centers.iter().zip(&factors))
                {
                    *value = (stored.widen() - center) * factor;
                }
                let root = model.term.curvature(dot(values, point), matrix.targets()[row].widen()).sqrt();
                values.iter_mut().for_each(|value| *value *= root);
            }
            let columns = MatRef::from_column_major_slice(&panel[..count * size], size, count);
            let (lower, full) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
            matmul(&mut gram, lower, Accum::Add, columns, full, columns.transpose(), full, 1.0, Par::Seq);
        }
        gram
    };
    let gram = fold_blocks(0..matrix.rows(), 16 * PANEL_ROWS, &leaf, &|left, right| left + right);
    let factor = model.weight / matrix.rows() as f64;
    Ok((0..size * size).map(|at| (at / size, at % size)).map(|(i, j)| factor * gram[(i.max(j), i.min(j))]).collect())
}
