//! Features and targets, in the layout that suits their shape.

use std::ops::Range;

use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use super::buffer::{Buffer, require_memory};
use crate::error::{Error, Result};
use crate::math::digits::counted;
use crate::math::extended::Extended;
use crate::math::simd::{MAX_LANES, Real};

/// Dense data of up to this many features is stored by column.
pub const NARROW: usize = 8;
/// Rows that [`Matrix::from_blocks`] asks for at a time. Generated data depends on it.
pub const BLOCK_ROWS: usize = 1024;

pub struct Matrix<T = f64> {
    rows: usize,
    features: usize,
    layout: Layout<T>,
    targets: Buffer<T>,
}

/// Dense layouts and the targets end in zeros, so that a vector's worth of rows can be read at any row.
pub enum Layout<T> {
    Columns(Vec<Buffer<T>>),
    Rows(Buffer<T>),
    Sparse(Sparse<T>),
}

/// Compressed sparse rows.
pub struct Sparse<T = f64> {
    /// Where each row's entries start, and where the last ends.
    pub starts: Vec<usize>,
    pub features: Vec<u32>,
    pub values: Vec<T>,
}

impl<T> Default for Sparse<T> {
    fn default() -> Self {
        Self { starts: vec![0], features: Vec::new(), values: Vec::new() }
    }
}

impl<T> Sparse<T> {
    pub fn push(&mut self, feature: usize, value: T) {
        self.features.push(feature as u32);
        self.values.push(value);
    }

    pub fn end_row(&mut self) {
        self.starts.push(self.values.len());
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> (&[u32], &[T]) {
        let entries = self.starts[row]..self.starts[row + 1];
        (&self.features[entries.clone()], &self.values[entries])
    }
}

/// Gets a block's rows, its zeroed features row by row, and its targets.
type Fill<'a, T> = &'a (dyn Fn(Range<usize>, &mut [T], &mut [T]) + Sync);

/// Fails for a shape that has no rows or does not fit, before anything is allocated.
pub fn require_shape(rows: usize, features: usize, element_bytes: usize) -> Result<()> {
    if rows == 0 || rows > u32::MAX as usize {
        return Err(Error::new(format!(
            "a dataset needs from 1 to {}, and this has {rows}",
            counted(u32::MAX.into(), "row")
        )));
    }
    let size = (rows as u64).saturating_mul((features as u64).saturating_add(1)).saturating_mul(element_bytes as u64);
    require_memory(
        size,
        &format!("a dense matrix of {} and {}", counted(rows as u64, "row"), counted(features as u64, "feature")),
    )
}

impl<T: Real> Matrix<T> {
    /// A dense matrix.
    pub fn from_blocks(rows: usize, features: usize, fill: Fill<T>) -> Result<Self> {
        require_shape(rows, features, size_of::<T>())?;
        let mut targets = Buffer::zeroed(rows + MAX_LANES)?;
        let blocks = targets[..rows].par_chunks_mut(BLOCK_ROWS).zip(blocks(rows, BLOCK_ROWS));
        let layout = if features > NARROW {
            let mut values = Buffer::zeroed((rows + MAX_LANES) * features + MAX_LANES)?;
            let parts = values[..rows * features].par_chunks_mut(BLOCK_ROWS * features);
            blocks.zip(parts).for_each(|((targets, block), values)| fill(block, values, targets));
            Layout::Rows(values)
        } else {
            let mut columns = (0..features).map(|_| Buffer::zeroed(rows + MAX_LANES)).collect::<Result<Vec<_>>>()?;
            let mut chunks: Vec<_> = columns.iter_mut().map(|column| column[..rows].chunks_mut(BLOCK_ROWS)).collect();
            let parts: Vec<Vec<_>> =
                (0..blocks.len()).map(|_| chunks.iter_mut().flat_map(Iterator::next).collect()).collect();
            blocks.zip(parts).for_each(|((targets, block), parts)| {
                let mut values = vec![T::default(); block.len() * features];
                fill(block, &mut values, targets);
                for (feature, part) in parts.into_iter().enumerate() {
                    part.iter_mut().zip(values.chunks_exact(features)).for_each(|(value, row)| *value = row[feature]);
                }
            });
            Layout::Columns(columns)
        };
        Ok(Self { rows, features, layout, targets })
    }

    /// A dense matrix. `fill` writes one row's features and returns its target.
    pub fn from_rows(rows: usize, features: usize, fill: impl Fn(usize, &mut [T]) -> T + Sync) -> Result<Self> {
        Self::from_blocks(rows, features, &|block, values, targets| {
            for (index, row) in block.enumerate() {
                targets[index] = fill(row, &mut values[index * features..][..features]);
            }
        })
    }

    pub fn from_sparse(entries: Sparse<T>, features: usize, targets: &[T]) -> Result<Self> {
        require_shape(targets.len(), 0, size_of::<T>())?;
        let mut padded = Buffer::zeroed(targets.len() + MAX_LANES)?;
        padded[..targets.len()].copy_from_slice(targets);
        Ok(Self { rows: targets.len(), features, layout: Layout::Sparse(entries), targets: padded })
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn features(&self) -> usize {
        self.features
    }

    pub fn layout(&self) -> &Layout<T> {
        &self.layout
    }

    pub fn is_sparse(&self) -> bool {
        matches!(self.layout, Layout::Sparse(_))
    }

    /// How many feature values are stored.
    pub fn entries(&self) -> usize {
        match &self.layout {
            Layout::Sparse(sparse) => sparse.values.len(),
            _ => self.rows * self.features,
        }
    }

    pub fn targets(&self) -> &[T] {
        &self.targets[..self.rows]
    }

    pub fn padded_targets(&self) -> &[T] {
        &self.targets
    }

    /// Visits the stored entries of a row, by feature.
    #[inline(always)]
    pub fn for_each_entry(&self, row: usize, mut visit: impl FnMut(usize, T)) {
        match &self.layout {
            Layout::Columns(columns) => columns.iter().enumerate().for_each(|(j, column)| visit(j, column[row])),
            Layout::Rows(values) => {
                values[row * self.features..][..self.features]
                    .iter()
                    .enumerate()
                    .for_each(|(j, value)| visit(j, *value));
            }
            Layout::Sparse(sparse) => {
                let (features, values) = sparse.row(row);
                features.iter().zip(values).for_each(|(j, value)| visit(*j as usize, *value));
            }
        }
    }

    #[inline]
    pub fn read_row(&self, row: usize, values: &mut [T]) {
        if self.is_sparse() {
            values.fill(T::default());
        }
        self.for_each_entry(row, |feature, value| values[feature] = value);
    }

    /// Copies `rows` out a feature at a time: feature j goes to `columns[j * stride..]`.
    pub fn read_columns(&self, rows: Range<usize>, columns: &mut [T], stride: usize) {
        if let Layout::Columns(own) = &self.layout {
            for (own, column) in own.iter().zip(columns.chunks_mut(stride)) {
                column[..rows.len()].copy_from_slice(&own[rows.clone()]);
            }
            return;
        }
        if self.is_sparse() {
            columns.chunks_mut(stride).take(self.features).for_each(|column| column[..rows.len()].fill(T::default()));
        }
        for (index, row) in rows.enumerate() {
            self.for_each_entry(row, |feature, value| columns[feature * stride + index] = value);
        }
    }
}

impl Matrix {
    /// A matrix, sparse if this is, whose row i has the entries that `map` emits for those of `source(i)`.
    fn derive<U: Real>(
        &self,
        (rows, features): (usize, usize),
        source: impl Fn(usize) -> usize + Sync,
        map: impl Fn(usize, f64, &mut dyn FnMut(usize, f64)) + Sync,
    ) -> Result<Matrix<U>> {
        let target = |row| U::of(self.targets[source(row)]);
        if !self.is_sparse() {
            return Matrix::from_rows(rows, features, |row, values| {
                self.for_each_entry(source(row), |j, value| map(j, value, &mut |j, value| values[j] = U::of(value)));
                target(row)
            });
        }
        let mut entries = Sparse::default();
        for row in 0..rows {
            self.for_each_entry(source(row), |j, value| map(j, value, &mut |j, value| entries.push(j, U::of(value))));
            entries.end_row();
        }
        Matrix::from_sparse(entries, features, &(0..rows).map(target).collect::<Vec<_>>())
    }

    /// A hash of every value and its place.
    pub fn fingerprint(&self) -> u64 {
        fn of<T: bytemuck::Pod + Sync>(values: &[T]) -> u64 {
            let parts: Vec<_> = values.par_chunks(1 << 17).map(|part| xxh3_64(bytemuck::cast_slice(part))).collect();
            xxh3_64(bytemuck::cast_slice(&parts))
        }
        let mut hashes = vec![self.rows as u64, self.features as u64, of(self.targets())];
        match &self.layout {
            Layout::Columns(columns) => hashes.extend(columns.iter().map(|column| of(column))),
            Layout::Rows(values) => hashes.push(of(values)),
            Layout::Sparse(sparse) => hashes.extend([of(&sparse.starts), of(&sparse.features), of(&sparse.values)]),
        }
        of(&hashes)
    }

    pub fn select(&self, rows: &[u32]) -> Result<Self> {
        self.derive((rows.len(), self.features), |row| rows[row] as usize, |j, value, emit| emit(j, value))
    }

    /// Maps each stored entry, given its feature, into another precision or the same.
    pub fn map<U: Real>(&self, map: impl Fn(usize, f64) -> f64 + Sync) -> Result<Matrix<U>> {
        self.derive((self.rows, self.features), |row| row, |j, value, emit| emit(j, map(j, value)))
    }

    /// Keeps the features that `positions` gives a new place.
    pub fn keep_features(&self, positions: &[Option<usize>]) -> Result<Self> {
        let shape = (self.rows, positions.iter().flatten().count());
        self.derive(
            shape,
            |row| row,
            |j, value, emit| positions[j].into_iter().for_each(|position| emit(position, value)),
        )
    }

    /// Follows feature j by its powers about `centers[j]`, from the second to `degrees[j]`, each rounded only once.
    pub fn powers(&self, degrees: &[u32], centers: &[f64]) -> Result<Self> {
        let mut firsts = vec![0];
        degrees.iter().for_each(|degree| firsts.push(firsts[firsts.len() - 1] + *degree as usize));
        self.derive(
            (self.rows, firsts[self.features]),
            |row| row,
            |j, value, emit| {
                emit(firsts[j], value);
                let mut power = Extended::from(value - centers[j]);
                for feature in firsts[j] + 1..firsts[j + 1] {
                    power = power.times(value - centers[j]);
                    emit(feature, power.value());
                }
            },
        )
    }
}

/// `0..rows` in consecutive ranges of `size`.
pub fn blocks(rows: usize, size: usize) -> impl IndexedParallelIterator<Item = Range<usize>> {
    (0..rows.div_ceil(size)).into_par_iter().map(move |block| block * size..rows.min((block + 1) * size))
}

/// Folds blocks of `size` rows in parallel, in a tree that the shape alone fixes.
pub fn fold_blocks<R: Send>(
    rows: Range<usize>,
    size: usize,
    leaf: &(dyn Fn(Range<usize>) -> R + Sync),
    merge: &(dyn Fn(R, R) -> R + Sync),
) -> R {
    if rows.len() <= size {
        return leaf(rows);
    }
    let middle = rows.start + rows.len().div_ceil(size) / 2 * size;
    let half = |rows| fold_blocks(rows, size, leaf, merge);
    let (left, right) = rayon::join(|| half(rows.start..middle), || half(middle..rows.end));
    merge(left, right)
}
