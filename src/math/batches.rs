//! Which rows each mini-batch holds: a counter-based hash. `shaders/batches.wgsl` is its twin.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How a mini-batch picks its rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Sampling {
    /// Independent uniform draws.
    #[default]
    Replacement,
    /// Every row once an epoch, in a new order each time.
    Shuffle,
    /// The rows in order, wrapping around.
    Cyclic,
}

/// An endless sequence of mini-batches, any of which can be drawn without the ones before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Batches {
    /// Rows in each batch.
    pub size: u32,
    /// How they are picked.
    pub sampling: Sampling,
    /// Picks the sequence.
    pub seed: u64,
}

const GOLDEN: u32 = 0x9e37_79b9;

/// Wellons's `lowbias32`, a bijection.
#[inline(always)]
fn mix(mut x: u32) -> u32 {
    x = (x ^ (x >> 16)).wrapping_mul(0x7feb_352d);
    x = (x ^ (x >> 15)).wrapping_mul(0x846c_a68b);
    x ^ (x >> 16)
}

/// Where `index` goes in the permutation of `0..count` that `key` picks.
#[inline(always)]
pub fn permute(mut index: u32, count: u32, key: u32) -> u32 {
    let bits = 32 - ((count - 1) | 15).leading_zeros();
    let mask = u32::MAX >> (32 - bits);
    // Each round is a bijection on `bits` bits, so walking on until back in range is one on `0..count`.
    loop {
        let mut round_key = key;
        for _ in 0..4 {
            round_key = mix(round_key.wrapping_add(GOLDEN));
            index = (index ^ round_key).wrapping_mul((round_key >> 7) | 1) & mask;
            index ^= index >> (bits / 2);
        }
        if index < count {
            return index;
        }
    }
}

impl Batches {
    pub(crate) fn key(&self) -> u32 {
        mix(mix((self.seed >> 32) as u32).wrapping_add(self.seed as u32).wrapping_add(GOLDEN))
    }

    /// Where batch `step` starts: a counter (the step, or else the epoch) and the offset within it.
    pub(crate) fn position(&self, step: u64, rows: u32) -> (u32, u32) {
        if self.sampling == Sampling::Replacement {
            return (step as u32, 0);
        }
        let drawn = u128::from(step) * u128::from(self.size);
        ((drawn / u128::from(rows)) as u32, (drawn % u128::from(rows)) as u32)
    }

    /// Fills `picked` with the rows of batch `step`, from its `first` entry on.
    #[inline(always)]
    pub(crate) fn draw(&self, step: u64, first: usize, rows: u32, picked: &mut [u32]) {
        let (counter, offset) = self.position(step, rows);
        let key_of = |counter: u32| mix(self.key().wrapping_add(mix(counter)));
        if self.sampling == Sampling::Replacement {
            let key = key_of(counter);
            for (entry, row) in picked.iter_mut().enumerate() {
                let hash = mix(key.wrapping_add(((first + entry) as u32).wrapping_mul(GOLDEN)));
                *row = ((u64::from(hash) * u64::from(rows)) >> 32) as u32;
            }
            return;
        }
        let start = u64::from(offset) + first as u64;
        let mut epoch = counter.wrapping_add((start / u64::from(rows)) as u32);
        let (mut index, mut key) = ((start % u64::from(rows)) as u32, key_of(epoch));
        for row in picked {
            *row = if self.sampling == Sampling::Shuffle { permute(index, rows, key) } else { index };
            index += 1;
            if index == rows {
                epoch = epoch.wrapping_add(1);
                (index, key) = (0, key_of(epoch));
            }
        }
    }

    /// Updates between two tests on all rows: an epoch or 100, whichever is longer.
    pub(crate) fn test_period(&self, rows: usize) -> u64 {
        (rows as u64).div_ceil(self.size.into()).max(100)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stream(sampling: Sampling, size: u32, rows: u32, steps: u64) -> Vec<u32> {
        let mut picked = vec![0; size as usize * steps as usize];
        for (step, batch) in (0..).zip(picked.chunks_mut(size as usize)) {
            Batches { size, sampling, seed: 3 }.draw(step, 0, rows, batch);
        }
        picked
    }

    #[test]
    fn shuffling_visits_each_row_once_an_epoch_in_a_new_order() {
        for rows in [1, 2, 17, 256, 1000] {
            let picked = stream(Sampling::Shuffle, 7, rows, rows.into());
            for epoch in picked.chunks(rows as usize) {
                let mut sorted = epoch.to_vec();
                sorted.sort();
                assert!(sorted.into_iter().eq(0..rows));
            }
            assert!(rows < 17 || picked[..17] != picked[rows as usize..][..17]);
        }
    }

    #[test]
    fn cyclic_batches_wrap_around() {
        assert_eq!(stream(Sampling::Cyclic, 2, 5, 4), [0, 1, 2, 3, 4, 0, 1, 2]);
    }

    #[test]
    fn neighbouring_draws_are_uniform_and_independent() {
        for sampling in [Sampling::Replacement, Sampling::Shuffle] {
            let mut counts = [0.0f64; 100];
            for pair in stream(sampling, 50, 1000, 4000).chunks(2) {
                counts[(pair[0] / 100 * 10 + pair[1] / 100) as usize] += 1.0;
            }
            let chi_squared: f64 = counts.iter().map(|count| (count - 1000.0).powi(2) / 1000.0).sum();
            // The 99.9th percentile for 99 degrees of freedom.
            assert!(chi_squared < 148.2, "{sampling:?}: {chi_squared}");
        }
    }
}
