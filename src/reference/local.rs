//! The local minimum of a function that a point is heading for.

use super::convex::{embed, submatrix};
use crate::error::Result;
use crate::math::linalg::{eigenpairs, solve_as_definite};
use crate::math::simd::Dtype;
use crate::math::vector::{add_scaled, difference, distance, dot, norm, scaled, within};
use crate::objective::Objective;
use crate::objective::prox::Prox;
use crate::optimizer::Landscape;
use crate::optimizer::method::Iterate;
use crate::optimizer::search::{Ray, Search};

/// Descends from `point` in short Newton steps, slides along kinks, and leaves any stationary point that is
/// no minimum. Gives nothing if the function falls without bound, or levels out without ever rising.
pub fn minimum(f: &mut dyn Objective, prox: &Prox, point: &[f64]) -> Result<Option<Iterate>> {
    const MOST_ITERATIONS: usize = 10_000;
    /// A degenerate minimum is still being closed in on long after the loss stops showing it.
    const MOST_LEVEL_ITERATIONS: usize = 60;
    let landscape =
        &Landscape { lipschitz: 1.0, prox: prox.clone(), rows: 1, dtype: Dtype::F64, is_local: true, optimum: None };
    let mut at = Iterate::new(f, point.to_vec())?;
    let (mut lowest, mut level_iterations, mut moved) = (at.loss, 0, 0.0);
    for _ in 0..MOST_ITERATIONS {
        let limit = Dtype::F64.divergence_limit();
        // Towards a cusp the slope grows without bound too, but what is left to gain vanishes.
        let is_at_pole = !within(&at.gradient, limit) && dot(&at.gradient, &at.point).abs() > 1e-30;
        if !at.loss.is_finite() || at.loss < -limit || !within(&at.point, limit) || is_at_pole {
            break;
        }
        // Moves grow gradually, so that one from an inflection does not leap into another basin.
        let (before, longest) = (at.clone(), f64::max(2.0 * moved, 1e-4 * scale(&at)));
        newton(f, landscape, &mut at, longest)?;
        // A move that is cut far short, and leaves the gradient no smaller, has met a kink or a useless Hessian.
        if distance(&before.point, &at.point) < 0.01 * longest && norm(&at.gradient) > 0.9 * norm(&before.gradient) {
            let direction = &scaled(-1.0, &at.gradient);
            Ray { f, landscape, direction }.search(Search::Armijo, longest / norm(direction), &mut at)?;
            slide(f, landscape, &mut at)?;
        }
        moved = distance(&before.point, &at.point);
        level_iterations = if at.loss < lowest { 0 } else { level_iterations + 1 };
        lowest = lowest.min(at.loss);
        if moved <= f64::EPSILON * norm(&before.point) || level_iterations > MOST_LEVEL_ITERATIONS {
            match probe(f, landscape, &at, moved == 0.0)? {
                Surroundings::Higher => return Ok(Some(at)),
                Surroundings::Lower(lower) => at = lower,
                Surroundings::Level => break,
            }
        }
    }
    Ok(None)
}

fn scale(at: &Iterate) -> f64 {
    norm(&at.point).max(1.0)
}

fn newton(f: &mut dyn Objective, landscape: &Landscape, at: &mut Iterate, longest: f64) -> Result<()> {
    let downhill = scaled(-1.0, &at.gradient);
    let free: Vec<_> = (0..downhill.len()).filter(|&j| !landscape.prox.blocks(j, at.point[j], downhill[j])).collect();
    let pull: Vec<_> = free.iter().map(|&j| downhill[j]).collect();
    if norm(&pull) == 0.0 {
        return Ok(());
    }
    if let Some(step) = solve_as_definite(submatrix(&f.hessian(&at.point)?, &free).as_ref(), &pull)? {
        let (direction, first) = (&embed(&free, &step, downhill.len()), (longest / norm(&step)).min(1.0));
        Ray { f, landscape, direction }.search(Search::Armijo, first, at)?;
    }
    Ok(())
}

/// Takes a step along a kink, where each side's gradient points across it. The shortest mixture of the
/// gradients nearby points along it (Goldstein, 1977).
fn slide(f: &mut dyn Objective, landscape: &Landscape, at: &mut Iterate) -> Result<()> {
    let prox = &landscape.prox;
    let free = |gradient: &[f64]| -> Vec<f64> {
        (0..gradient.len()).map(|j| if prox.blocks(j, at.point[j], -gradient[j]) { 0.0 } else { gradient[j] }).collect()
    };
    for radius in (2..=10).map(|digits| 0.1f64.powi(digits) * scale(at)) {
        let (mut mixture, mut steepest) = (free(&at.gradient), 0.0);
        for _ in 0..10 + 2 * at.point.len() {
            let slope = norm(&mixture);
            if !slope.is_normal() || slope <= 1e-9 * steepest {
                break;
            }
            let near = Iterate::new(f, prox.step(&at.point, &mixture, -radius / slope))?;
            if near.is_finite() && near.loss < at.loss - landscape.noise(at.loss).max(0.1 * radius * slope) {
                *at = near;
                return Ok(());
            }
            let change = difference(&free(&near.gradient), &mixture);
            let share = -dot(&mixture, &change) / dot(&change, &change);
            if share.is_nan() || share <= 0.0 {
                break;
            }
            add_scaled(&mut mixture, share.min(1.0), &change);
            steepest = norm(&near.gradient).max(steepest);
        }
    }
    Ok(())
}

enum Surroundings {
    Higher,
    Lower(Iterate),
    /// A plateau, or the edge of one.
    Level,
}

/// Looks both ways along the Hessian's axes, each time only as far as it takes for the loss to change.
fn probe(f: &mut dyn Objective, landscape: &Landscape, at: &Iterate, is_stuck: bool) -> Result<Surroundings> {
    let (prox, size) = (&landscape.prox, at.point.len());
    let (held, free): (Vec<_>, Vec<_>) =
        (0..size).partition(|&j| prox.on_bound(j, at.point[j]) && at.gradient[j] != 0.0);
    let hessian = submatrix(&f.hessian(&at.point)?, &free);
    let axes = if free.is_empty() || !hessian.is_all_finite() { Vec::new() } else { eigenpairs(hessian.as_ref())? };
    let mut axes: Vec<_> = axes.into_iter().map(|(_, axis)| embed(&free, &axis, size)).collect();
    let coordinates = if axes.is_empty() { (0..size).collect() } else { held };
    axes.extend(coordinates.into_iter().map(|j| embed(&[j], &[1.0], size)));

    let (mut rises, mut levels_out, noise) = (false, false, landscape.noise(at.loss));
    for axis in axes {
        let (mut risen_sides, mut sloping_sides, mut has_wall) = (0, 0, false);
        for direction in [scaled(-1.0, &axis), axis] {
            let point = |power: i32| prox.step(&at.point, &direction, 10f64.powi(power) * scale(at));
            // A hump may be very narrow. A rise so near may be rounding, and does not count.
            let very_near = (-60..-8).step_by(3).filter(|power| is_stuck && point(*power) != at.point);
            for power in very_near.chain(-8..=-1) {
                let near = Iterate::new(f, point(power))?;
                if near.loss < at.loss - noise {
                    return Ok(Surroundings::Lower(near));
                }
                if power >= -8 && (near.point == at.point || near.loss.is_nan() || near.loss > at.loss + noise) {
                    risen_sides += 1;
                    break;
                }
            }
            // A large constant hides a rise from the loss, and not from its gradient.
            let far = Iterate::new(f, point(-1))?;
            sloping_sides += usize::from(dot(&far.gradient, &direction) > 0.0);
            // Beside a flat floor, an asymptote rises only as far as rounding has hidden it.
            has_wall |= far.loss > at.loss + (1e6 * noise).max(1e-100);
        }
        rises |= risen_sides > 0 || sloping_sides == 2;
        levels_out |= risen_sides == 1 && sloping_sides < 2 && !has_wall;
    }
    Ok(if rises && !levels_out { Surroundings::Higher } else { Surroundings::Level })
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
            ("10*abs(y - x) + (1 - x)^2", &[-1.0, 1.5], free, &[1.0, 1.0]),
            ("100*abs(y - x^2) + (1 - x)^2", &[-1.0, 1.5], free, &[1.0, 1.0]),
            ("max(x, y) + x^2 + y^2", &[3.0, 1.0], free, &[-0.25, -0.25]),
            ("(x - 1)^2 + 1e12", &[0.0], free, &[1.0]),
            ("max(0, 1 - x)^2", &[-2.0], free, &[1.0]),
            ("sin(x)", &[1000.0], free, &[317.5 * std::f64::consts::PI]),
            ("cos(x)", &[6.0], free, &[std::f64::consts::PI]),
        ] {
            let found = heads_for(text, start, bound).expect(text);
            // Along a kink, steps are at least 1e-10 long, which settles the loss to about that and the point to its root.
            let tolerance =
                if text.contains('y') && (text.contains("abs") || text.contains("max")) { 1e-4 } else { 1e-8 };
            assert!(distance(&found, expected) < tolerance, "{text}: {found:?}");
        }
    }

    #[test]
    fn saddles_inflections_and_plateaus_are_no_minima() {
        for (text, start) in [
            ("x^2 - y^2", &[1.0, 0.0][..]),
            ("x^3 + 1", &[1.0]),
            ("exp(-x)", &[0.0]),
            ("1 + exp(-x)", &[0.0]),
            ("x^2 + exp(-y)", &[1.0, 0.0]),
            ("-exp(-x^2)", &[1e4]),
            ("log(x)", &[1.0]),
        ] {
            assert_eq!(heads_for(text, start, f64::NEG_INFINITY), None, "{text}");
        }
    }
}
