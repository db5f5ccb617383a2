//! A matrix under a scaling, copied only where that is cheap or accuracy needs it.

use std::sync::{Arc, OnceLock};

use super::matrix::{Matrix, fold_blocks};
use super::scaling::Scaling;
use crate::error::{Result, cached};

pub struct Scaled {
    pub raw: Arc<Matrix>,
    pub scaling: Scaling,
    double: OnceLock<Matrix<f64>>,
    single: OnceLock<Matrix<f32>>,
    largest_row: OnceLock<f64>,
}

/// A matrix to read, and the scaling that is still to be applied through the parameters.
pub type View<'a, T> = (&'a Matrix<T>, Option<&'a Scaling>);

impl Scaled {
    pub fn new(raw: Arc<Matrix>, scaling: Scaling) -> Self {
        Self { raw, scaling, double: OnceLock::new(), single: OnceLock::new(), largest_row: OnceLock::new() }
    }

    pub fn double(&self) -> Result<View<'_, f64>> {
        const LARGE: usize = 2 << 20;
        // Shifting through the parameters cancels as many digits as a center is spreads away from zero.
        let Scaling { centers, spreads, .. } = &self.scaling;
        let cancels_little =
            centers.iter().zip(spreads).all(|(center, spread)| *spread == 0.0 || center.abs() <= 1e3 * spread);
        if self.scaling.is_identity() {
            Ok((&self.raw, None))
        } else if self.raw.is_sparse() || (self.raw.entries() > LARGE && cancels_little) {
            Ok((&self.raw, Some(&self.scaling)))
        } else {
            Ok((cached(&self.double, || self.raw.map(|j, value| self.scaling.apply(j, value)))?, None))
        }
    }

    pub fn single(&self) -> Result<View<'_, f32>> {
        let implicit = self.raw.is_sparse() && !self.scaling.is_identity();
        let entry = |j, value| if implicit { value } else { self.scaling.apply(j, value) };
        Ok((cached(&self.single, || self.raw.map(entry))?, implicit.then_some(&self.scaling)))
    }

    /// The largest squared norm of a scaled row, with its intercept's 1.
    pub fn largest_row(&self) -> Result<f64> {
        cached(&self.largest_row, || {
            let square = |j, value| self.scaling.apply(j, value).powi(2);
            // A sparse row differs from a row of zeros only at its entries.
            let at_zero: Vec<_> =
                (0..self.raw.features()).map(|j| if self.raw.is_sparse() { square(j, 0.0) } else { 0.0 }).collect();
            let base = at_zero.iter().sum::<f64>() + f64::from(self.scaling.intercept);
            let of_row = |row| {
                let mut sum = base;
                self.raw.for_each_entry(row, |j, value| sum += square(j, value) - at_zero[j]);
                sum
            };
            Ok(fold_blocks(0..self.raw.rows(), 4096, &|rows| rows.map(of_row).fold(0.0, f64::max), &f64::max))
        })
        .copied()
    }
}
