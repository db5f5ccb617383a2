//! Gathers mini-batches of narrow data ahead of their use.
//!
//! Cache misses bound such a step, and they do not depend on the parameters. So while the steps
//! must follow one another, all threads can fetch the rows of many of them at once.

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use super::pass::Source;
use crate::data::matrix::{Layout, Matrix};
use crate::math::batches::Batches;
use crate::math::simd::{MAX_LANES, Real};

/// Values to gather at a time: few enough to stay in the second-level cache.
const STAGED_VALUES: usize = 65_536;
/// Values for one thread to gather at least.
const SHARED_VALUES: usize = 4096;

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
            self.values[..count * per_batch].par_chunks_mut(together * per_batch).enumerate().for_each(|(part, values)| {
                let mut picked = vec![0; size];
                dispatch!(level, _ => {
                    for (step, values) in (step + (part * together) as u64..).zip(values.chunks_exact_mut(per_batch)) {
                        batches.draw(step, 0, matrix.rows() as u32, &mut picked);
                        for (source, column) in sources.iter().zip(values.chunks_exact_mut(size)) {
                            for (value, row) in column.iter_mut().zip(&picked) {
                                *value = source[*row as usize];
                            }
                        }
                    }
                });
            });
        }
        Source::Staged(&self.values[(step - self.steps.start) as usize * per_batch..], size)
    }
}
