//! Arithmetic on parameter vectors, in an order of operations that never varies.

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    // Independent partial sums let the compiler vectorise without reordering.
    const LANES: usize = 8;
    let ((a_chunks, a_rest), (b_chunks, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let rest = a_rest.iter().zip(b_rest).map(|(a, b)| a * b).fold(0.0, |sum, term| sum + term);
    if a_chunks.is_empty() {
        return rest;
    }
    let mut sums = [0.0; LANES];
    for (a, b) in a_chunks.iter().zip(b_chunks) {
        for lane in 0..LANES {
            sums[lane] += a[lane] * b[lane];
        }
    }
    sums.iter().sum::<f64>() + rest
}

pub fn norm(a: &[f64]) -> f64 {
    dot(a, a).sqrt()
}

pub fn distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum::<f64>().sqrt()
}

pub fn difference(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a - b).collect()
}

pub fn scaled(factor: f64, a: &[f64]) -> Vec<f64> {
    a.iter().map(|a| factor * a).collect()
}

/// `sum += factor * term`
pub fn add_scaled(sum: &mut [f64], factor: f64, term: &[f64]) {
    for (sum, term) in sum.iter_mut().zip(term) {
        *sum += factor * term;
    }
}

/// Whether every entry is a number no larger than `limit`.
pub fn within(a: &[f64], limit: f64) -> bool {
    a.iter().fold(true, |all, a| all & (a.abs() <= limit))
}
