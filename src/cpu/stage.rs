//! Gathers mini-batches of narrow data ahead of their use.
//!
//! Cache misses bound such a step, and they do not depend on the parameters. So while the steps
//! must follow one another, all threads can fetch the rows of many of them at once.

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use super::pass::Source;
use crate::data::matrix::{Layout, Matrix};
use crate::math::batches::Batches;
use crate::math::simd::{MAX_LANES, Real, prefetch};

/// Values to gather at a time: few enough to stay in the second-level cache.
const STAGED_VALUES: usize = 65_536;
/// Values for one thread to gather at least.
const SHARED_VALUES: usize = 4096;
/// Rows to fetch ahead.
const AHEAD: usize = 64;

#[derive(Default)]
pub struct Stage<T> {
    batches: Option<Batches>,
    steps: std::ops::Range<u64>,
    /// Batch after batch, each of them column after column.
    values: Vec<T>,
}

impl<T: Real> Stage<T> {
    /// Where a pass finds batch `step`.
    pub fn source(&mut self, level: Level, matrix: &Matrix<T>, batches: Batches, step: u64) -> Source<'_, T> {
        let Layout::Columns(columns) = matrix.layout() else { return Source::Drawn(batches, step) };
        let size = batches.size as usize;
        let per_batch = size * (columns.len() + 1);
        if self.batches != Some(batches) || !self.steps.contains(&step) {
            // The lookahead grows only while batches are asked for in order.
            let in_order = self.batches == Some(batches) && step == self.steps.end;
            let wanted = if in_order { 2 * (self.steps.end - self.steps.start) as usize } else { 1 };
            let count = wanted.min(STAGED_VALUES / per_batch).max(1);
            (self.batches, self.steps) = (Some(batches), step..step + count as u64);
            self.values.resize(count * per_batch + MAX_LANES, T::default());
            let sources: Vec<&[T]> = columns.iter().map(|column| &**column).chain([matrix.targets()]).collect();
            let together = SHARED_VALUES.div_ceil(per_batch);
            self.values[..count * per_batch].par_chunks_mut(together * per_batch).enumerate().for_each(
                |(part, values)| {
                    let mut picked = vec![0; values.len() / sources.len() + AHEAD];
                    dispatch!(level, _ => {
                        for (step, picked) in (step + (part * together) as u64..).zip(picked.chunks_exact_mut(size)) {
                            batches.draw(step, 0, matrix.rows() as u32, picked);
                        }
                        for (index, batch) in values.chunks_exact_mut(per_batch).enumerate() {
                            let (rows, coming) = (&picked[index * size..][..size], &picked[index * size + AHEAD..]);
                            for (source, column) in sources.iter().zip(batch.chunks_exact_mut(size)) {
                                for ((value, row), coming) in column.iter_mut().zip(rows).zip(coming) {
                                    prefetch(source, *coming as usize);
                                    *value = source[*row as usize];
                                }
                            }
                        }
                    });
                },
            );
        }
        Source::Staged(&self.values[(step - self.steps.start) as usize * per_batch..], size)
    }
}
