// WGSL has no f64 exp or log. These are the twins of `src/math/exp_log.rs`, written without loops.

// eˣ for x ≤ 0, held just above underflow: x = k ln 2 + r, and eˣ = 2ᵏ eʳ.
fn exp_negative(argument: Runs) -> Runs {
    let x = max(argument, Runs(EXP_FLOOR));
    let k = round(Singles(x) * 1.4426950408889634);
    let r = fma(Runs(k), Runs(2.1219444005469057e-4), fma(Runs(k), Runs(-0.693359375), x));
    var sum = Runs(1.0 / 6227020800.0);
    sum = sum * r + 1.0 / 479001600.0;
    sum = sum * r + 1.0 / 39916800.0;
    sum = sum * r + 1.0 / 3628800.0;
    sum = sum * r + 1.0 / 362880.0;
    sum = sum * r + 1.0 / 40320.0;
    sum = sum * r + 1.0 / 5040.0;
    sum = sum * r + 1.0 / 720.0;
    sum = sum * r + 1.0 / 120.0;
    sum = sum * r + 1.0 / 24.0;
    sum = sum * r + 1.0 / 6.0;
    sum = sum * r + 0.5;
    sum = sum * r + 1.0;
    sum = sum * r + 1.0;
    // Only f32 has ldexp everywhere, and it reaches an eighth of f64's exponents.
    let eighth = ceil(k / 8.0);
    var power = Runs(ldexp(Singles(1.0), Integers(eighth)));
    power *= power;
    power *= power;
    return sum * (power * power) * Runs(ldexp(Singles(1.0), Integers(k - 8.0 * eighth)));
}

// ln(1 + x) for x in [0, 1], as 2 atanh(s) with s = x / (2 + x) ≤ 1/3.
fn log1p_unit(x: Runs) -> Runs {
    let s = x / (x + 2.0);
    let square = s * s;
    var sum = Runs(2.0 / 31.0);
    sum = (sum * square + 2.0 / 29.0) * square + 2.0 / 27.0;
    sum = (sum * square + 2.0 / 25.0) * square + 2.0 / 23.0;
    sum = (sum * square + 2.0 / 21.0) * square + 2.0 / 19.0;
    sum = (sum * square + 2.0 / 17.0) * square + 2.0 / 15.0;
    sum = (sum * square + 2.0 / 13.0) * square + 2.0 / 11.0;
    sum = (sum * square + 2.0 / 9.0) * square + 2.0 / 7.0;
    sum = (sum * square + 2.0 / 5.0) * square + 2.0 / 3.0;
    return (sum * square + 2.0) * s;
}
