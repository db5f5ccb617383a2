//! The local minimum of a function that a point is heading for.

use super::convex::submatrix;
use crate::error::Result;
use crate::math::linalg::{eigenpairs, solve_as_definite};
use crate::math::simd::Dtype;
use crate::math::vector::{distance, dot, norm, scaled, within};
use crate::objective::Objective;
use crate::objective::prox::Prox;
use crate::optimizer::Landscape;
use crate::optimizer::method::{Iterate, Step};
use crate::optimizer::search::{Ray, Search};

/// Descends from `point` in short Newton steps, and leaves any stationary point that is no minimum.
/// Gives nothing if the function falls without bound, or levels out without ever rising.
pub fn minimum(f: &mut dyn Objective, prox: &Prox, point: &[f64]) -> Result<Option<Iterate>> {
    const MOST_ITERATIONS: usize = 10_000;
    /// A degenerate minimum is still being closed in on long after the loss stops showing it.
    const MOST_LEVEL_ITERATIONS: usize = 60;
    let landscape =
        &Landscape { lipschitz: 1.0, prox: prox.clone(), rows: 1, dtype: Dtype::F64, is_local: true, optimum: None };
    let mut at = Iterate::new(f, point.to_vec())?;
    let (mut lowest, mut level_iterations) = (at.loss, 0);
    for _ in 0..MOST_ITERATIONS {
        let limit = Dtype::F64.divergence_limit();
        // Towards a cusp the slope grows without bound too, but what is left to gain vanishes.
        let is_at_pole = !within(&at.gradient, limit) && dot(&at.gradient, &at.point).abs() > 1e-30;
        if !at.loss.is_finite() || at.loss < -limit || !within(&at.point, limit) || is_at_pole {
            break;
        }
        let before = at.point.clone();
        descend(f, landscape, &mut at)?;
        level_iterations = if at.loss < lowest { 0 } else { level_iterations + 1 };
        lowest = lowest.min(at.loss);
        if distance(&before, &at.point) <= f64::EPSILON * norm(&before) || level_iterations > MOST_LEVEL_ITERATIONS {
            match probe(f, landscape, &at)? {
                Surroundings::Higher => return Ok(Some(at)),
                Surroundings::Lower(lower) => at = lower,
                Surroundings::Level => break,
            }
        }
    }
    Ok(None)
}

fn descend(f: &mut dyn Objective, landscape: &Landscape, at: &mut Iterate) -> Result<()> {
    let downhill = scaled(-1.0, &at.gradient);
    let free: Vec<_> = (0..downhill.len()).filter(|&j| !landscape.prox.blocks(j, at.point[j], downhill[j])).collect();
    let pull: Vec<_> = free.iter().map(|&j| downhill[j]).collect();
    if norm(&pull) == 0.0 {
        return Ok(());
    }
    if let Some(step) = solve_as_definite(submatrix(&f.hessian(&at.point)?, &free).as_ref(), &pull)? {
        let direction = &embed(&free, &step, downhill.len());
        if let Step::Evaluated(_) = (Ray { f, landscape, direction }).search(Search::Armijo, 1.0, at)? {
            return Ok(());
        }
    }
    Ray { f, landscape, direction: &downhill }.search(Search::Armijo, f64::MAX, at).map(drop)
}

fn embed(kept: &[usize], values: &[f64], size: usize) -> Vec<f64> {
    let mut whole = vec![0.0; size];
    kept.iter().zip(values).for_each(|(&j, value)| whole[j] = *value);
    whole
}

enum Surroundings {
    Higher,
    Lower(Iterate),
    /// A plateau, or the edge of one.
    Level,
}

/// Looks both ways along the Hessian's axes, each time only as far as it takes for the loss to change.
fn probe(f: &mut dyn Objective, landscape: &Landscape, at: &Iterate) -> Result<Surroundings> {
    let (prox, size) = (&landscape.prox, at.point.len());
    let (held, free): (Vec<_>, Vec<_>) =
        (0..size).partition(|&j| prox.on_bound(j, at.point[j]) && at.gradient[j] != 0.0);
    let hessian = submatrix(&f.hessian(&at.point)?, &free);
    let axes = if free.is_empty() || !hessian.is_all_finite() { Vec::new() } else { eigenpairs(hessian.as_ref())? };
    let mut axes: Vec<_> = axes.into_iter().map(|(_, axis)| embed(&free, &axis, size)).collect();
    let coordinates = if axes.is_empty() { (0..size).collect() } else { held };
    axes.extend(coordinates.into_iter().map(|j| embed(&[j], &[1.0], size)));

    let (mut rises, mut is_lopsided) = (false, false);
    for axis in axes {
        let mut levels = 0;
        for direction in [scaled(-1.0, &axis), axis] {
            levels += 1;
            // A hump may be very narrow. A rise so near may be rounding, and does not count.
            for power in (-60..-8).step_by(3).chain(-8..=-1) {
                let point = prox.step(&at.point, &direction, 10f64.powi(power) * norm(&at.point).max(1.0));
                let is_blocked = point == at.point;
                if is_blocked && power < -8 {
                    continue;
                }
                let near = Iterate::new(f, point)?;
                if near.loss < at.loss - landscape.noise(at.loss) {
                    return Ok(Surroundings::Lower(near));
                }
                if power >= -8 && (is_blocked || near.loss.is_nan() || near.loss > at.loss + landscape.noise(at.loss)) {
                    (rises, levels) = (true, levels - 1);
                    break;
                }
            }
        }
        is_lopsided |= levels == 1;
    }
    Ok(if rises && !is_lopsided { Surroundings::Higher } else { Surroundings::Level })
}

/// The least curvature at `point`, if it is clearly negative along directions that no bound holds.
pub fn negative_curvature(f: &mut dyn Objective, prox: &Prox, point: &[f64]) -> Result<Option<f64>> {
    let gradient = f.loss_and_gradient(point)?.1;
    let free: Vec<_> = (0..point.len()).filter(|&j| !prox.blocks(j, point[j], -gradient[j])).collect();
    let hessian = submatrix(&f.hessian(point)?, &free);
    if free.is_empty() || !hessian.is_all_finite() {
        return Ok(None);
    }
    let pairs = eigenpairs(hessian.as_ref())?;
    Ok(Some(pairs[0].0).filter(|least| *least < -0.01 * pairs[pairs.len() - 1].0.abs()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::objective::formula::Formula;

    fn heads_for(text: &str, start: &[f64], bound: f64) -> Option<Vec<f64>> {
        let prox = Prox::new(vec![0.0; start.len()], vec![bound; start.len()], vec![f64::INFINITY; start.len()]);
        minimum(&mut &Formula::parse(text).unwrap(), &prox, start).unwrap().map(|at| at.point)
    }

    #[test]
    fn it_finds_the_minimum_of_the_basin() {
        let free = f64::NEG_INFINITY;
        for (text, start, bound, expected) in [
            ("x^3 - 2*x^2 + 2", &[2.0][..], free, &[4.0 / 3.0][..]),
            ("x^3 - 2*x^2 + 2", &[0.0], 0.0, &[4.0 / 3.0]),
            ("(1 - x)^2 + 100*(y - x^2)^2", &[-1.2, 1.0], free, &[1.0, 1.0]),
            ("(x - 3)^4 + 1", &[0.0], free, &[3.0]),
            ("abs(x - 2)", &[0.0], free, &[2.0]),
            ("x + y", &[3.0, 2.0], 1.0, &[1.0, 1.0]),
            ("cos(x)", &[6.0], free, &[std::f64::consts::PI]),
        ] {
            assert!(distance(&heads_for(text, start, bound).unwrap(), expected) < 1e-8, "{text}");
        }
    }

    #[test]
    fn saddles_inflections_and_plateaus_are_no_minima() {
        for (text, start) in [
            ("x^2 - y^2", &[1.0, 0.0][..]),
            ("x^3 + 1", &[1.0]),
            ("exp(-x)", &[0.0]),
            ("-exp(-x^2)", &[1e4]),
            ("log(x)", &[1.0]),
        ] {
            assert_eq!(heads_for(text, start, f64::NEG_INFINITY), None, "{text}");
        }
    }
}
