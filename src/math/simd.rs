//! The two float types as vectors of a fixed logical width, and the choice of instruction set.

use std::sync::LazyLock;

use fearless_simd::{Level, f32x16, f64x8, prelude::*};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

/// The precision in which a run reads its data and takes its steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Dtype {
    /// Double precision.
    F64,
    /// Single precision.
    F32,
}

impl Dtype {
    /// The spacing of floats just above 1.
    pub fn epsilon(self) -> f64 {
        match self {
            Self::F64 => f64::EPSILON,
            Self::F32 => f32::EPSILON.into(),
        }
    }

    /// The size past which an iterate or gradient has diverged.
    pub(crate) fn divergence_limit(self) -> f64 {
        match self {
            Self::F64 => 1e100,
            Self::F32 => 1e18,
        }
    }

    pub(crate) fn round(self, value: f64) -> f64 {
        match self {
            Self::F64 => value,
            Self::F32 => f64::from(value as f32),
        }
    }

    pub(crate) fn bytes(self) -> usize {
        match self {
            Self::F64 => 8,
            Self::F32 => 4,
        }
    }
}

/// The most lanes that any [`Real::Vector`] has. Buffers are padded by this much.
pub const MAX_LANES: usize = 16;

/// A float whose vectors hold 512 bits on every instruction set, so that sums do not depend on it.
pub trait Real: SimdFloatElement + bytemuck::Pod + Send + Sync {
    type Vector<S: Simd>: SimdFloat<S, Element = Self>;
    const LANES: usize;
    const DTYPE: Dtype;
    fn of(value: f64) -> Self;
    fn widen(self) -> f64;
    fn fused(self, factor: Self, addend: Self) -> Self;
}

macro_rules! real {
    ($float:ty, $vector:ident, $lanes:expr, $dtype:expr) => {
        impl Real for $float {
            type Vector<S: Simd> = $vector<S>;
            const LANES: usize = $lanes;
            const DTYPE: Dtype = $dtype;
            #[inline(always)]
            fn of(value: f64) -> Self {
                value as Self
            }
            #[inline(always)]
            fn widen(self) -> f64 {
                self.into()
            }
            #[inline(always)]
            fn fused(self, factor: Self, addend: Self) -> Self {
                self.mul_add(factor, addend)
            }
        }
    };
}
real!(f64, f64x8, 8, Dtype::F64);
real!(f32, f32x16, 16, Dtype::F32);

#[inline(always)]
pub fn splat<S: Simd, T: Real>(simd: S, value: f64) -> T::Vector<S> {
    T::Vector::splat(simd, T::of(value))
}

#[inline(always)]
pub fn load<S: Simd, T: Real>(simd: S, values: &[T], at: usize) -> T::Vector<S> {
    T::Vector::from_slice(simd, &values[at..at + T::LANES])
}

/// `a * b + c`, rounded once on every processor.
#[inline(always)]
pub fn fma<S: Simd, V: SimdFloat<S, Element: Real>>(a: V, b: V, c: V) -> V {
    // Out of line, since inlining an emulation into every kernel would multiply the build time.
    #[inline(never)]
    fn emulated<S: Simd, V: SimdFloat<S, Element: Real>>(a: V, b: V, c: V) -> V {
        V::from_fn(a.token(), |lane| a[lane].fused(b[lane], c[lane]))
    }
    if cfg!(target_arch = "x86_64") && S::f64s::LEN == 2 { emulated(a, b, c) } else { a.mul_add_precise(b, c) }
}

/// Zeroes all lanes but the first `live`.
#[inline(always)]
pub fn keep_first<S: Simd, V: SimdFloat<S>>(vector: V, live: usize) -> V {
    let simd = vector.token();
    V::Mask::from_bitmask(simd, (1 << live) - 1).select(vector, V::splat(simd, Default::default()))
}

/// Asks for the cache line of `values[at]`, which need not exist. The second-level cache takes more such requests at once than the first.
#[inline(always)]
pub fn prefetch<T>(values: &[T], at: usize) {
    let _address = values.as_ptr().wrapping_add(at);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64, and a prefetch never dereferences its address.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(_address.cast());
    }
}

/// The instruction sets that this processor has, by name, best first.
pub fn levels() -> Vec<(&'static str, Level)> {
    let best = Level::new();
    #[cfg(target_arch = "x86_64")]
    let levels = [
        ("avx512", best.as_avx512().map(Level::Avx512)),
        ("avx2", best.as_avx2().map(Level::Avx2)),
        ("sse4.2", best.as_sse4_2().map(Level::Sse4_2)),
        ("sse2", best.as_sse2().map(Level::Sse2)),
    ];
    #[cfg(not(target_arch = "x86_64"))]
    let levels = [(if cfg!(target_arch = "aarch64") { "neon" } else { "scalar" }, Some(best))];
    levels.into_iter().filter_map(|(name, level)| Some((name, level?))).collect()
}

/// The instruction set in use: the best, or the one that `OCA_SIMD` names.
pub fn level() -> Result<Level> {
    static WANTED: LazyLock<Option<String>> = LazyLock::new(|| std::env::var("OCA_SIMD").ok());
    let Some(wanted) = WANTED.as_deref() else { return Ok(Level::new()) };
    let (names, levels): (Vec<_>, Vec<_>) = levels().into_iter().unzip();
    names.iter().position(|name| *name == wanted).map(|index| levels[index]).ok_or_else(|| {
        Error::new(format!("OCA_SIMD asks for `{wanted}`, which this processor lacks"))
            .help(format!("it has {}", crate::error::list(&names)))
    })
}
