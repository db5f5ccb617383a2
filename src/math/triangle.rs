//! The triangle R of a QR factorisation, built up a few rows at a time.
//!
//! faer's QR zeroes a column whose remainder is under 16·rows·ε of its size, which loses
//! ill-conditioned data that is still well determined. This keeps it, and gives the same bits everywhere.

use faer::MatRef;
use fearless_simd::{Level, dispatch, f64x8, prelude::*};

use super::simd::fma;
use super::vector::{add_scaled, dot};

/// Rows absorbed at once: a column of them fits in registers.
pub const PANEL_ROWS: usize = 64;
const VECTORS: usize = PANEL_ROWS / 8;

/// An upper triangle R whose RᵀR is the Gram matrix of all the rows absorbed.
#[derive(Clone)]
pub struct Triangle {
    size: usize,
    entries: Vec<f64>,
}

/// One column of a panel of rows.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
pub struct PanelColumn(pub [f64; PANEL_ROWS]);

impl Triangle {
    pub fn from_fn(size: usize, entry: impl Fn(usize, usize) -> f64) -> Self {
        let mut entries = vec![0.0; size * size];
        for i in 0..size {
            (i..size).for_each(|j| entries[i * size + j] = entry(i, j));
        }
        Self { size, entries }
    }

    pub fn diagonal(size: usize, entry: impl Fn(usize) -> f64) -> Self {
        Self::from_fn(size, |i, j| if i == j { entry(i) } else { 0.0 })
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn at(&self, i: usize, j: usize) -> f64 {
        self.entries[i * self.size + j]
    }

    /// Row i from the diagonal on.
    fn row(&self, i: usize) -> &[f64] {
        &self.entries[i * self.size + i..(i + 1) * self.size]
    }

    pub fn view(&self) -> MatRef<'_, f64> {
        MatRef::from_row_major_slice(&self.entries, self.size, self.size)
    }

    /// Absorbs a panel's rows by Householder reflections, overwriting the panel.
    pub fn absorb(&mut self, level: Level, panel: &mut [PanelColumn]) {
        dispatch!(level, simd => self.reflect(simd, panel));
    }

    #[inline(always)]
    fn reflect<S: Simd>(&mut self, simd: S, panel: &mut [PanelColumn]) {
        for (j, row) in self.entries.chunks_exact_mut(self.size).enumerate() {
            let pivot = load_column(simd, &panel[j]);
            let below = column_dot(&pivot, &pivot);
            // Any smaller, and underflow would leave the reflection short of orthogonal.
            if below < 1e-280 {
                continue;
            }
            let length = (row[j] * row[j] + below).sqrt().copysign(row[j]);
            let head = row[j] + length;
            let factor = -1.0 / (length * head);
            row[j] = -length;
            for (entry, column) in row[j + 1..].iter_mut().zip(&mut panel[j + 1..]) {
                let values = load_column(simd, column);
                let amount = factor * (head * *entry + column_dot(&pivot, &values));
                *entry += amount * head;
                for k in 0..VECTORS {
                    fma(pivot[k], f64x8::splat(simd, amount), values[k]).store_slice(&mut column.0[8 * k..8 * k + 8]);
                }
            }
        }
    }

    /// The triangle of the rows of both.
    pub fn merge(mut self, level: Level, other: &Self) -> Self {
        for first in (0..self.size).step_by(PANEL_ROWS) {
            let column = |j| std::array::from_fn(|i| if first + i <= j { other.at(first + i, j) } else { 0.0 });
            self.absorb(level, &mut (0..self.size).map(|j| PanelColumn(column(j))).collect::<Vec<_>>());
        }
        self
    }

    /// Adds RᵀR·v to `product`, and returns ‖R·v‖².
    pub fn add_gram_product(&self, v: &[f64], product: &mut [f64]) -> f64 {
        let mut squares = 0.0;
        for i in 0..self.size {
            let entry = dot(self.row(i), &v[i..]);
            add_scaled(&mut product[i..], entry, self.row(i));
            squares += entry * entry;
        }
        squares
    }

    /// Replaces `v` by R⁻¹v.
    pub fn solve(&self, v: &mut [f64]) {
        for i in (0..v.len()).rev() {
            v[i] = (v[i] - dot(&self.row(i)[1..v.len() - i], &v[i + 1..])) / self.at(i, i);
        }
    }

    /// Replaces `v` by R⁻ᵀv.
    pub fn solve_transposed(&self, v: &mut [f64]) {
        for i in 0..self.size {
            v[i] /= self.at(i, i);
            let known = v[i];
            add_scaled(&mut v[i + 1..], -known, &self.row(i)[1..]);
        }
    }

    pub fn inverse(&self) -> Self {
        let column = |j: usize| {
            let mut unit = vec![0.0; j + 1];
            unit[j] = 1.0;
            self.solve(&mut unit);
            unit
        };
        let columns: Vec<_> = (0..self.size).map(column).collect();
        Self::from_fn(self.size, |i, j| columns[j][i])
    }
}

#[inline(always)]
fn load_column<S: Simd>(simd: S, column: &PanelColumn) -> [f64x8<S>; VECTORS] {
    let mut vectors = [f64x8::splat(simd, 0.0); VECTORS];
    for (vector, values) in vectors.iter_mut().zip(column.0.as_chunks::<8>().0) {
        *vector = f64x8::from_slice(simd, values);
    }
    vectors
}

#[inline(always)]
fn column_dot<S: Simd>(a: &[f64x8<S>; VECTORS], b: &[f64x8<S>; VECTORS]) -> f64 {
    let mut sums = [a[0] * b[0], a[1] * b[1]];
    for k in 2..VECTORS {
        sums[k % 2] = fma(a[k], b[k], sums[k % 2]);
    }
    (sums[0] + sums[1]).reduce_sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use faer::Mat;

    #[test]
    fn the_triangle_keeps_the_gram_matrix_even_of_zero_and_repeated_columns() {
        let entry = |i: usize, j: usize| match j % 7 {
            0 => 0.0,
            1 | 2 => (i as f64).sin(),
            _ => ((i * j) as f64).cos(),
        };
        for size in [1, 8, 150] {
            let part = |first: usize| {
                let mut triangle = Triangle::diagonal(size, |_| 0.0);
                let mut panel: Vec<_> =
                    (0..size).map(|j| PanelColumn(std::array::from_fn(|i| entry(first + i, j)))).collect();
                triangle.absorb(Level::new(), &mut panel);
                triangle
            };
            let r = part(0).merge(Level::new(), &part(PANEL_ROWS));
            let matrix = Mat::from_fn(2 * PANEL_ROWS, size, entry);
            assert!((r.view().transpose() * r.view() - matrix.transpose() * &matrix).norm_max() < 1e-11);
        }
    }
}
