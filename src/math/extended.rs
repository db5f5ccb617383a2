//! Sums of products in about twice f64's precision (Ogita, Rump and Oishi's Dot2).

use std::ops::{Add, Mul, Neg, Sub};

use fearless_simd::{Simd, f64x8};

use super::simd::fma;

/// A scalar or a vector of f64.
pub trait Limb: Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Neg<Output = Self> {
    fn multiply_add(self, factor: Self, addend: Self) -> Self;
}

impl Limb for f64 {
    #[inline(always)]
    fn multiply_add(self, factor: Self, addend: Self) -> Self {
        self.mul_add(factor, addend)
    }
}

impl<S: Simd> Limb for f64x8<S> {
    #[inline(always)]
    fn multiply_add(self, factor: Self, addend: Self) -> Self {
        fma(self, factor, addend)
    }
}

/// The unevaluated sum `high + low`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Extended<L = f64> {
    pub high: L,
    pub low: L,
}

impl<L: Limb> Extended<L> {
    /// `a + b` exactly (Knuth's two-sum).
    #[inline(always)]
    pub fn sum(a: L, b: L) -> Self {
        let high = a + b;
        let b_part = high - a;
        Self { high, low: (a - (high - b_part)) + (b - b_part) }
    }

    #[inline(always)]
    pub fn plus(self, other: Self) -> Self {
        let sum = Self::sum(self.high, other.high);
        Self { high: sum.high, low: self.low + (sum.low + other.low) }
    }

    #[inline(always)]
    pub fn times(self, factor: L) -> Self {
        let high = self.high * factor;
        Self { high, low: self.low.multiply_add(factor, self.high.multiply_add(factor, -high)) }
    }

    /// The same value, with `low` below half an ulp of `high`.
    #[inline(always)]
    pub fn normalised(self) -> Self {
        Self::sum(self.high, self.low)
    }
}

impl Extended {
    pub fn value(self) -> f64 {
        self.high + self.low
    }
}

impl From<f64> for Extended {
    fn from(high: f64) -> Self {
        Self { high, low: 0.0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_product_keeps_the_bits_that_f64_drops() {
        let small = 2f64.powi(-40);
        let product = Extended::from(1.0 + small).times(1.0 - small);
        assert_eq!(product.plus((-1.0).into()).value(), -small * small);
    }
}
