//! One pass over the rows: fixed blocks, summed in a fixed tree, whose branches threads may share.

use std::ops::Range;

use fearless_simd::{Level, Simd, dispatch};

use super::{columns, rows, sparse};
use crate::data::matrix::{Layout, Matrix, NARROW};
use crate::math::batches::Batches;
use crate::math::simd::Real;
use crate::objective::Want;
use crate::objective::loss::Term;

/// A packed point is its weights, zeros up to a whole number of vectors, and its intercept last.
pub fn stride<T: Real>(features: usize) -> usize {
    features.next_multiple_of(T::LANES) + 1
}

/// A point's sums are of the loss, the slope, and the slope times each feature.
pub fn width(features: usize) -> usize {
    features + 2
}

#[derive(Clone, Copy)]
pub enum Source<'a, T> {
    All,
    /// A batch whose rows are read where they lie.
    Drawn(Batches, u64),
    /// A batch of narrow data, gathered into columns of this length, with the targets last.
    Staged(&'a [T], usize),
}

pub struct Pass<'a, T> {
    pub level: Level,
    pub matrix: &'a Matrix<T>,
    pub source: Source<'a, T>,
    /// Rows in the source.
    pub count: usize,
    pub term: Term,
    pub want: Want,
    pub points: &'a [T],
}

#[derive(Default)]
pub struct Scratch<T> {
    picked: Vec<u32>,
    gradient: Vec<T>,
    /// Spare sums, one for each level of the tree in use.
    spare: Vec<Vec<f64>>,
}

/// Multiply-adds below which handing work to another thread costs more than it saves.
const LEAST_SHARED_WORK: usize = 48_000;

impl<T: Real> Pass<'_, T> {
    pub fn run(&self, sums: &mut [f64], scratch: &mut Scratch<T>) {
        let (features, per_row) = (self.matrix.features(), self.matrix.entries() / self.matrix.rows() + 1);
        let block_rows = match self.matrix.layout() {
            // A block stays in cache while every point visits it.
            Layout::Columns(_) => 16_384 / (features + 1).next_power_of_two().min(8),
            // An odd number of rows to each lane keeps the lanes out of each other's cache sets.
            Layout::Rows(_) => (((65_536 / features).clamp(64, 4096) / T::LANES) | 1) * T::LANES,
            // Enough entries to pay for clearing and adding a dense gradient.
            Layout::Sparse(_) => (8 * features / per_row).max(1024),
        };
        let term_cost = if matches!(self.term, Term::Logistic { .. }) { 12 } else { 0 };
        let work = self.count * (per_row + term_cost) * (sums.len() / width(features));
        let tasks = if work < 2 * LEAST_SHARED_WORK {
            1
        } else {
            // One task a thread keeps each on its own rows. A long pass gains more from even loads.
            let threads = rayon::current_num_threads();
            (work / LEAST_SHARED_WORK).min(if work > 100 * LEAST_SHARED_WORK * threads { 8 * threads } else { threads })
        };
        self.sum(0..self.count, block_rows, tasks, sums, scratch);
    }

    fn sum(&self, span: Range<usize>, block_rows: usize, tasks: usize, sums: &mut [f64], scratch: &mut Scratch<T>) {
        if span.len() <= block_rows {
            return self.block(span, sums, scratch);
        }
        let middle = span.start + span.len().div_ceil(block_rows) / 2 * block_rows;
        let (first, second) = (span.start..middle, middle..span.end);
        let mut other = scratch.spare.pop().unwrap_or_default();
        other.resize(sums.len(), 0.0);
        if tasks > 1 {
            let tasks = tasks.div_ceil(2);
            rayon::join(
                || self.sum(first, block_rows, tasks, sums, scratch),
                || {
                    // The other thread's running sums stay off the cache lines that this one writes.
                    let mut own = vec![0.0; other.len()];
                    self.sum(second, block_rows, tasks, &mut own, &mut Scratch::default());
                    other.copy_from_slice(&own);
                },
            );
        } else {
            self.sum(first, block_rows, 1, sums, scratch);
            self.sum(second, block_rows, 1, &mut other, scratch);
        }
        sums.iter_mut().zip(&other).for_each(|(sum, other)| *sum += other);
        scratch.spare.push(other);
    }

    fn block(&self, span: Range<usize>, sums: &mut [f64], scratch: &mut Scratch<T>) {
        match self.matrix.layout() {
            Layout::Columns(own) => {
                let column = |j: usize| match self.source {
                    Source::Staged(staged, length) => &staged[j.min(own.len()) * length + span.start..],
                    _ => &own.get(j).map_or(self.matrix.padded_targets(), |column| column)[span.start..],
                };
                let block = columns::Block { x: std::array::from_fn(column), y: column(NARROW), count: span.len() };
                dispatch!(self.level, simd => columns::sum(simd, self, block, sums));
            }
            Layout::Rows(values) if matches!(self.source, Source::All) => {
                let (first, count, gradient) = (span.start, span.len(), &mut scratch.gradient);
                if self.matrix.features() <= 3 * T::LANES {
                    dispatch!(self.level, simd => rows::sum(simd, self, values, rows::Adjacent(first, count), gradient, sums));
                } else {
                    dispatch!(self.level, simd => rows::sum(simd, self, values, rows::Streams(first, count), gradient, sums));
                }
            }
            Layout::Rows(values) => dispatch!(self.level, simd => {
                self.pick(simd, span, &mut scratch.picked);
                rows::sum(simd, self, values, &scratch.picked[..], &mut scratch.gradient, sums);
            }),
            Layout::Sparse(entries) => dispatch!(self.level, simd => {
                self.pick(simd, span, &mut scratch.picked);
                sparse::sum(simd, self, entries, &scratch.picked, sums);
            }),
        }
    }

    /// The matrix's rows at these positions of the source.
    #[inline(always)]
    fn pick<S: Simd>(&self, _: S, span: Range<usize>, picked: &mut Vec<u32>) {
        picked.resize(span.len(), 0);
        match self.source {
            Source::Drawn(batches, step) => batches.draw(step, span.start, self.matrix.rows() as u32, picked),
            _ => picked.iter_mut().zip(span).for_each(|(picked, row)| *picked = row as u32),
        }
    }
}
