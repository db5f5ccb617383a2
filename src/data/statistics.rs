//! Each column's mean, spread and range.

use super::matrix::{Layout, Matrix, fold_blocks};

#[derive(Clone, Copy, Debug)]
pub struct Moments {
    count: f64,
    pub mean: f64,
    /// Σ(x − mean)²
    squares: f64,
    pub lowest: f64,
    pub highest: f64,
}

/// A column that varies by less than this share of its size differs from a constant by rounding alone.
pub const ROUNDING_SHARE: f64 = 1e-13;

impl Moments {
    /// Of `values` and as many more zeros.
    fn of(values: &[f64], zeros: usize) -> Self {
        const LANES: usize = 8;
        let count = (values.len() + zeros) as f64;
        let first = if zeros > 0 { 0.0 } else { values[0] };
        let (chunks, rest) = values.as_chunks::<LANES>();
        // Padding with the first value changes neither the offsets' sum nor the range.
        let mut last = [first; LANES];
        last[..rest.len()].copy_from_slice(rest);
        let (mut offsets, mut lowest, mut highest) = ([0.0; LANES], [first; LANES], [first; LANES]);
        for chunk in chunks.iter().chain([&last]) {
            for lane in 0..LANES {
                offsets[lane] += chunk[lane] - first;
                lowest[lane] = if chunk[lane] < lowest[lane] { chunk[lane] } else { lowest[lane] };
                highest[lane] = if chunk[lane] > highest[lane] { chunk[lane] } else { highest[lane] };
            }
        }
        let mean = first + offsets.iter().sum::<f64>() / count;
        last[rest.len()..].fill(mean);
        let mut squares = [0.0; LANES];
        for chunk in chunks.iter().chain([&last]) {
            for lane in 0..LANES {
                squares[lane] += (chunk[lane] - mean) * (chunk[lane] - mean);
            }
        }
        Self {
            count,
            mean,
            squares: squares.iter().sum::<f64>() + zeros as f64 * mean * mean,
            lowest: lowest.into_iter().fold(first, f64::min),
            highest: highest.into_iter().fold(first, f64::max),
        }
    }

    /// Chan, Golub and LeVeque's pairwise update.
    fn merge(self, other: Self) -> Self {
        let (count, shift) = (self.count + other.count, other.mean - self.mean);
        Self {
            count,
            mean: self.mean + shift * (other.count / count),
            squares: self.squares + other.squares + shift * shift * (self.count * other.count / count),
            lowest: self.lowest.min(other.lowest),
            highest: self.highest.max(other.highest),
        }
    }

    /// The population standard deviation.
    pub fn deviation(&self) -> f64 {
        (self.squares / self.count).sqrt()
    }

    pub fn root_mean_square(&self) -> f64 {
        (self.mean * self.mean + self.squares / self.count).sqrt()
    }

    pub fn is_constant(&self) -> bool {
        self.deviation() <= ROUNDING_SHARE * self.mean.abs()
    }

    /// The moments of (x − center) / spread, which is zero where the spread is.
    pub fn rescaled(&self, center: f64, spread: f64) -> Self {
        let factor = if spread == 0.0 { 0.0 } else { 1.0 / spread };
        let [mean, lowest, highest] = [self.mean, self.lowest, self.highest].map(|value| (value - center) * factor);
        Self { count: self.count, mean, squares: self.squares * factor * factor, lowest, highest }
    }
}

pub struct Statistics {
    pub features: Vec<Moments>,
    pub target: Moments,
}

impl Statistics {
    pub fn of(matrix: &Matrix) -> Self {
        let (rows, features) = (matrix.rows(), matrix.features());
        let target = fold_blocks(0..rows, 4096, &|block| Moments::of(&matrix.targets()[block], 0), &Moments::merge);
        if let Layout::Sparse(sparse) = matrix.layout() {
            let mut columns = vec![Vec::new(); features];
            sparse.features.iter().zip(&sparse.values).for_each(|(j, value)| columns[*j as usize].push(*value));
            let features = columns.iter().map(|column| Moments::of(column, rows - column.len())).collect();
            return Self { features, target };
        }
        let leaf = |block: std::ops::Range<usize>| -> Vec<Moments> {
            let mut columns = vec![0.0; block.len() * features];
            matrix.read_columns(block.clone(), &mut columns, block.len());
            columns.chunks(block.len()).map(|column| Moments::of(column, 0)).collect()
        };
        let merge = |left: Vec<Moments>, right: Vec<Moments>| left.iter().zip(right).map(|(a, b)| a.merge(b)).collect();
        Self { features: fold_blocks(0..rows, (12_000 / features.max(1)).clamp(56, 4000), &leaf, &merge), target }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timestamp_keeps_its_spread_and_a_constant_has_none() {
        let matrix = Matrix::from_rows(10_001, 3, |row, values| {
            values.copy_from_slice(&[1.7e15 + row as f64 * 1e3, 14.62, 1e-10 * row as f64]);
            0.0
        });
        let [timestamp, constant, tiny] = Statistics::of(&matrix.unwrap()).features[..] else { unreachable!() };
        let expected = ((10_001f64.powi(2) - 1.0) / 12.0).sqrt();
        assert!((timestamp.deviation() / (1e3 * expected) - 1.0).abs() < 1e-7);
        assert!((tiny.deviation() / (1e-10 * expected) - 1.0).abs() < 1e-14);
        assert_eq!([timestamp, constant, tiny].map(|column| column.is_constant()), [false, true, false]);
    }
}
