// One row's term of each loss, and its slope in the prediction: the twin of `src/objective/loss.rs`.

const SQUARED = 0u;
const LOGISTIC = 1u;
const HUBER = 2u;

struct Term {
    value: Runs,
    slope: Runs,
}

// Under CURVATURE the term is the loss's second-order part about `base`, whose gradient is a Hessian product.
fn term(prediction: Runs, base: real, y: real, with_value: bool) -> Term {
    if CURVATURE {
        let slope = curvature(Runs(base), y) * prediction;
        return Term(0.5 * slope * prediction, slope);
    }
    if LOSS == LOGISTIC {
        // The exponential only ever sees −|margin|, so no margin overflows it.
        let sign = select(real(1.0), real(-1.0), y > problem.loss_constant);
        let wrongness = sign * prediction;
        let small = exp_negative(-abs(wrongness));
        var value = Runs();
        if with_value {
            value = max(wrongness, Runs()) + log1p_unit(small);
        }
        return Term(value, sign * select(small, Runs(1.0), wrongness > Runs()) / (1.0 + small));
    }
    let residual = prediction - y;
    var slope = residual;
    if LOSS == HUBER {
        slope = min(max(residual, Runs(-problem.loss_constant)), Runs(problem.loss_constant));
    }
    return Term(slope * (residual - 0.5 * slope), slope);
}

fn curvature(prediction: Runs, y: real) -> Runs {
    if LOSS == LOGISTIC {
        let small = exp_negative(-abs(prediction));
        return small / ((1.0 + small) * (1.0 + small));
    }
    if LOSS == HUBER {
        return select(Runs(), Runs(1.0), abs(prediction - y) <= Runs(problem.loss_constant));
    }
    return Runs(1.0);
}
