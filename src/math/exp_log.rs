//! Vector `exp` and `log1p` on the ranges that the logistic loss needs. `shaders/exp_log.wgsl` is their twin.

use fearless_simd::prelude::*;

use super::simd::{Dtype, Real, fma, splat};

/// ln 2 in two parts. The first has few bits, so that its product with an exponent is exact.
const LN_2: [f64; 2] = [0.693359375, -2.1219444005469057e-4];

/// 1/k!
const EXP_SERIES: [f64; 14] = {
    let (mut series, mut k) = ([1.0; 14], 1);
    while k < series.len() {
        series[k] = series[k - 1] / k as f64;
        k += 1;
    }
    series
};

/// eˣ for x ≤ 0, held just above underflow: x = k ln 2 + r, and eˣ = 2ᵏ eʳ.
#[inline(always)]
pub fn exp_negative<S: Simd, T: Real>(x: T::Vector<S>) -> T::Vector<S> {
    let simd = x.token();
    let (floor, mantissa_bits, bias, terms) = match T::DTYPE {
        Dtype::F64 => (-690.0, 52, 1023.0, 14),
        Dtype::F32 => (-80.0, 23, 127.0, 8),
    };
    let x = x.max(splat::<S, T>(simd, floor));
    // Adding this rounds to an integer, and leaves the biased exponent in the lowest bits.
    let shifter = splat::<S, T>(simd, 1.5 * (1u64 << mantissa_bits) as f64 + bias);
    let shifted = fma(x, splat::<S, T>(simd, std::f64::consts::LOG2_E), shifter);
    let minus_k = shifter - shifted;
    let r = fma(minus_k, splat::<S, T>(simd, LN_2[1]), fma(minus_k, splat::<S, T>(simd, LN_2[0]), x));
    let mut sum = splat::<S, T>(simd, EXP_SERIES[terms - 1]);
    for k in (0..terms - 1).rev() {
        sum = fma(sum, r, splat::<S, T>(simd, EXP_SERIES[k]));
    }
    sum * T::Vector::<S>::from_bits(shifted.to_bits() << mantissa_bits)
}

/// ln(1 + x) for x in [0, 1], as 2 atanh(s) with s = x / (2 + x) ≤ 1/3.
#[inline(always)]
pub fn log1p_unit<S: Simd, T: Real>(x: T::Vector<S>) -> T::Vector<S> {
    let simd = x.token();
    let terms = match T::DTYPE {
        Dtype::F64 => 16,
        Dtype::F32 => 7,
    };
    let s = x / (x + T::of(2.0));
    let square = s * s;
    let mut sum = splat::<S, T>(simd, 2.0 / f64::from(2 * terms - 1));
    for k in (0..terms - 1).rev() {
        sum = fma(sum, square, splat::<S, T>(simd, 2.0 / f64::from(2 * k + 1)));
    }
    sum * s
}

#[cfg(test)]
mod tests {
    use super::*;
    use fearless_simd::{Level, dispatch};

    fn worst_error<T: Real>(lowest: f64) -> f64 {
        let errors = (0..=20_000).map(|i| {
            let share = T::of(f64::from(i) / 20_000.0).widen();
            let x = T::of(lowest * share * share).widen();
            let (exp, log) = dispatch!(Level::new(), simd => (
                exp_negative::<_, T>(splat::<_, T>(simd, x))[0].widen(),
                log1p_unit::<_, T>(splat::<_, T>(simd, share))[0].widen(),
            ));
            (exp / x.exp() - 1.0).abs().max((log / share.ln_1p() - 1.0).abs())
        });
        errors.fold(0.0, f64::max) / T::DTYPE.epsilon()
    }

    #[test]
    fn both_are_within_a_few_ulps_of_the_standard_library() {
        assert!(worst_error::<f64>(-690.0) <= 3.0);
        assert!(worst_error::<f32>(-80.0) <= 3.0);
    }
}
