//! Each operation of a formula with its first and second derivatives. libm gives the same bits everywhere.

use std::f64::consts::{E, FRAC_2_SQRT_PI, LN_2, LN_10, PI};

use super::times;

/// An operation's value and derivatives in its arguments a and b.
#[derive(Clone, Copy, Debug, Default)]
pub struct Local {
    pub value: f64,
    pub slopes: [f64; 2],
    /// In aa, ab and bb.
    pub curvatures: [f64; 3],
}

pub type Operation = fn(f64, f64) -> Local;

fn unary(value: f64, slope: f64, curvature: f64) -> Local {
    Local { value, slopes: [slope, 0.0], curvatures: [curvature, 0.0, 0.0] }
}

fn linear(value: f64, slopes: [f64; 2]) -> Local {
    Local { value, slopes, curvatures: [0.0; 3] }
}

/// For functions whose derivatives are best written in terms of their value.
fn with(value: f64, derivatives: impl Fn(f64) -> (f64, f64)) -> Local {
    let (slope, curvature) = derivatives(value);
    unary(value, slope, curvature)
}

pub const NEGATE: Operation = |a, _| linear(-a, [-1.0, 0.0]);
pub const ADD: Operation = |a, b| linear(a + b, [1.0, 1.0]);
pub const SUBTRACT: Operation = |a, b| linear(a - b, [1.0, -1.0]);
pub const MULTIPLY: Operation = |a, b| Local { value: a * b, slopes: [b, a], curvatures: [0.0, 1.0, 0.0] };
pub const DIVIDE: Operation = |a, b| {
    let value = a / b;
    Local { value, slopes: [1.0 / b, -value / b], curvatures: [0.0, -1.0 / (b * b), 2.0 * value / (b * b)] }
};

fn raise(base: f64, exponent: f64) -> f64 {
    if (0.0..=8.0).contains(&exponent) && f64::from(exponent as u8) == exponent {
        (0..exponent as u8).fold(1.0, |product, _| product * base)
    } else {
        libm::pow(base, exponent)
    }
}

/// aᵇ for a constant b, which spares the logarithm.
pub const FIXED_POWER: Operation =
    |a, b| unary(raise(a, b), times(b, raise(a, b - 1.0)), times(b * (b - 1.0), raise(a, b - 2.0)));

pub const POWER: Operation = |a, b| {
    let (Local { value, slopes, curvatures }, log) = (FIXED_POWER(a, b), libm::log(a));
    let mixed = times(raise(a, b - 1.0), 1.0 + b * log);
    Local { value, slopes: [slopes[0], times(value, log)], curvatures: [curvatures[0], mixed, times(value, log * log)] }
};

const LOG: Operation = |a, _| unary(libm::log(a), 1.0 / a, -1.0 / (a * a));

fn sigmoid(a: f64) -> f64 {
    1.0 / (1.0 + libm::exp(-a))
}

/// The first argument or the second. A NaN in either is kept.
fn pick(first: bool, a: f64, b: f64) -> Local {
    if first || a.is_nan() { linear(a, [1.0, 0.0]) } else { linear(b, [0.0, 1.0]) }
}

pub const CONSTANTS: [(&str, f64); 3] = [("pi", PI), ("π", PI), ("e", E)];

/// Each function's name, number of arguments and operation.
pub const FUNCTIONS: &[(&str, usize, Operation)] = &[
    ("abs", 1, |a, _| unary(a.abs(), if a == 0.0 { 0.0 } else { a.signum() }, 0.0)),
    ("sqrt", 1, |a, _| with(a.sqrt(), |root| (0.5 / root, -0.25 / (root * a)))),
    ("cbrt", 1, |a, _| with(libm::cbrt(a), |root| (1.0 / (3.0 * root * root), -2.0 / (9.0 * root * root * a)))),
    ("exp", 1, |a, _| with(libm::exp(a), |exp| (exp, exp))),
    ("expm1", 1, |a, _| unary(libm::expm1(a), libm::exp(a), libm::exp(a))),
    ("log", 1, LOG),
    ("ln", 1, LOG),
    ("log2", 1, |a, _| unary(libm::log2(a), 1.0 / (a * LN_2), -1.0 / (a * a * LN_2))),
    ("log10", 1, |a, _| unary(libm::log10(a), 1.0 / (a * LN_10), -1.0 / (a * a * LN_10))),
    ("log1p", 1, |a, _| unary(libm::log1p(a), 1.0 / (1.0 + a), -1.0 / ((1.0 + a) * (1.0 + a)))),
    ("sin", 1, |a, _| with(libm::sin(a), |sin| (libm::cos(a), -sin))),
    ("cos", 1, |a, _| with(libm::cos(a), |cos| (-libm::sin(a), -cos))),
    ("tan", 1, |a, _| with(libm::tan(a), |tan| (1.0 + tan * tan, 2.0 * tan * (1.0 + tan * tan)))),
    ("asin", 1, |a, _| unary(libm::asin(a), raise(1.0 - a * a, -0.5), a * raise(1.0 - a * a, -1.5))),
    ("acos", 1, |a, _| unary(libm::acos(a), -raise(1.0 - a * a, -0.5), -a * raise(1.0 - a * a, -1.5))),
    ("atan", 1, |a, _| unary(libm::atan(a), 1.0 / (1.0 + a * a), -2.0 * a / raise(1.0 + a * a, 2.0))),
    ("sinh", 1, |a, _| with(libm::sinh(a), |sinh| (libm::cosh(a), sinh))),
    ("cosh", 1, |a, _| with(libm::cosh(a), |cosh| (libm::sinh(a), cosh))),
    ("tanh", 1, |a, _| {
        let slope = 1.0 / raise(libm::cosh(a), 2.0);
        with(libm::tanh(a), |tanh| (slope, -2.0 * tanh * slope))
    }),
    ("erf", 1, |a, _| {
        let slope = FRAC_2_SQRT_PI * libm::exp(-a * a);
        unary(libm::erf(a), slope, -2.0 * a * slope)
    }),
    ("sigmoid", 1, |a, _| {
        let rest = sigmoid(-a);
        with(sigmoid(a), |value| (value * rest, value * rest * (rest - value)))
    }),
    ("softplus", 1, |a, _| unary(a.max(0.0) + libm::log1p(libm::exp(-a.abs())), sigmoid(a), sigmoid(a) * sigmoid(-a))),
    ("min", 2, |a, b| pick(a <= b, a, b)),
    ("max", 2, |a, b| pick(a >= b, a, b)),
    ("pow", 2, POWER),
    ("hypot", 2, |a, b| {
        let value = libm::hypot(a, b);
        let (cos, sin) = (times(a, 1.0 / value), times(b, 1.0 / value));
        Local {
            value,
            slopes: [cos, sin],
            curvatures: [sin * sin, -cos * sin, cos * cos].map(|c| times(c, 1.0 / value)),
        }
    }),
    ("atan2", 2, |a, b| {
        let squares = a * a + b * b;
        let curvatures = [-2.0 * a * b, a * a - b * b, 2.0 * a * b].map(|c| c / (squares * squares));
        Local { value: libm::atan2(a, b), slopes: [b / squares, -a / squares], curvatures }
    }),
];
