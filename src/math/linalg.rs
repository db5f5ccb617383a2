//! The dense factorisations that oca takes from faer, and Lanczos for matrices too large to form.

use faer::linalg::solvers::Solve;
use faer::{ColRef, Mat, MatMut, MatRef, Side};

use super::vector::{add_scaled, dot, norm, scaled};
use crate::error::{Error, Result};

fn unsettled<E>(_: E) -> Error {
    Error::new("a matrix decomposition did not settle: the problem's numbers overflow f64")
}

/// Largest first.
pub fn singular_values(matrix: MatRef<f64>) -> Result<Vec<f64>> {
    matrix.singular_values().map_err(unsettled)
}

/// Each singular value with its right singular vector, largest first.
pub fn right_singular_pairs(matrix: MatRef<f64>) -> Result<Vec<(f64, Vec<f64>)>> {
    let svd = matrix.svd().map_err(unsettled)?;
    Ok(pairs(svd.S().column_vector(), svd.V()))
}

/// Each eigenvalue of a symmetric matrix with its eigenvector, smallest first.
pub fn eigenpairs(matrix: MatRef<f64>) -> Result<Vec<(f64, Vec<f64>)>> {
    let eigen = matrix.self_adjoint_eigen(Side::Lower).map_err(unsettled)?;
    Ok(pairs(eigen.S().column_vector(), eigen.U()))
}

fn pairs(values: ColRef<f64>, vectors: MatRef<f64>) -> Vec<(f64, Vec<f64>)> {
    values.iter().zip(vectors.col_iter()).map(|(value, vector)| (*value, vector.iter().copied().collect())).collect()
}

/// A square matrix over its entries.
pub fn square(entries: &[f64]) -> MatRef<'_, f64> {
    let size = entries.len().isqrt();
    MatRef::from_column_major_slice(entries, size, size)
}

/// Solves `matrix · x = right` for a symmetric matrix, made positive definite if it is not: after
/// scaling to a unit diagonal, eigenvalues are replaced by their size and kept off zero.
/// A zero or non-finite matrix gives nothing.
pub fn solve_as_definite(matrix: MatRef<f64>, right: &[f64]) -> Result<Option<Vec<f64>>> {
    let size = right.len();
    let largest = matrix.norm_max();
    if !matrix.is_all_finite() || largest == 0.0 {
        return Ok(None);
    }
    let diagonal = (0..size).map(|j| matrix[(j, j)].abs());
    let scales: Vec<_> = diagonal.map(|entry| if entry > 0.0 { entry } else { largest }.sqrt()).collect();
    let unscale = |vector: &[f64]| -> Vec<f64> { vector.iter().zip(&scales).map(|(v, scale)| v / scale).collect() };
    let balanced = Mat::from_fn(size, size, |i, j| matrix[(i, j)] / scales[i] / scales[j]);
    let mut solution = unscale(right);
    match balanced.llt(Side::Lower) {
        Ok(cholesky) if (0..size).all(|j| cholesky.L()[(j, j)] > 1e-7) => {
            cholesky.solve_in_place(MatMut::from_column_major_slice_mut(&mut solution, size, 1));
        }
        _ => {
            let right = std::mem::replace(&mut solution, vec![0.0; size]);
            for (value, vector) in eigenpairs(balanced.as_ref())? {
                add_scaled(&mut solution, dot(&vector, &right) / value.abs().max(1e-10), &vector);
            }
        }
    }
    Ok(Some(unscale(&solution)))
}

/// The largest eigenvalue of a positive semidefinite matrix known by its products, by Lanczos.
/// It falls short by up to about a thousandth: more digits would cost more passes than solving does.
pub fn largest_eigenvalue(size: usize, mut multiply: impl FnMut(&[f64]) -> Result<Vec<f64>>) -> Result<f64> {
    const MOST_STEPS: usize = 200;
    let start: Vec<_> = (0..size).map(|j| 0.25 + (j as f64 * std::f64::consts::SQRT_2).fract()).collect();
    let (mut previous, mut current) = (vec![0.0; size], scaled(1.0 / norm(&start), &start));
    let (mut diagonal, mut beside, mut estimate) = (Vec::new(), Vec::<f64>::new(), 0.0);
    for step in 1..=MOST_STEPS.min(size) {
        let mut next = multiply(&current)?;
        diagonal.push(dot(&next, &current));
        add_scaled(&mut next, -diagonal[step - 1], &current);
        add_scaled(&mut next, -beside.last().copied().unwrap_or(0.0), &previous);
        let entry = |i: usize, j: usize| {
            if i == j {
                diagonal[i]
            } else if i == j + 1 {
                beside[j]
            } else {
                0.0
            }
        };
        let values = Mat::from_fn(step, step, entry).self_adjoint_eigenvalues(Side::Lower).map_err(unsettled)?;
        let gain = values[step - 1] - std::mem::replace(&mut estimate, values[step - 1]);
        let length = norm(&next);
        if gain <= 1e-4 * estimate || length <= 1e-12 * estimate {
            break;
        }
        beside.push(length);
        previous = std::mem::replace(&mut current, scaled(1.0 / length, &next));
    }
    Ok(estimate)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lanczos_finds_the_top_of_a_known_spectrum() {
        let multiply = |v: &[f64]| Ok(v.iter().enumerate().map(|(j, v)| j as f64 * v).collect());
        assert!((largest_eigenvalue(301, multiply).unwrap() / 300.0 - 1.0).abs() < 1e-3);
    }

    #[test]
    fn an_indefinite_matrix_is_solved_with_its_eigenvalues_flipped() {
        let solution = solve_as_definite(square(&[2.0, 0.0, 0.0, -4.0]), &[2.0, 2.0]).unwrap().unwrap();
        assert!((solution[0] - 1.0).abs() < 1e-14 && (solution[1] - 0.5).abs() < 1e-14);
    }
}
