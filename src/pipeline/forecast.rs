//! What can be told of a run without running it: that its step is unstable, or its budget too small.

use super::posing::Posed;
use super::resolve::Resolved;
use crate::error::Result;
use crate::math::digits::{counted, significant};
use crate::math::linalg::right_singular_pairs;
use crate::math::vector::{difference, dot};
use crate::optimizer::rule::Rule;
use crate::optimizer::schedule::{Decay, Factors};
use crate::reference::notes::instability;
use crate::reference::problem::Problem;

/// A problem's curvatures and their directions, where it is a quadratic of modest size.
pub struct Forecast<'a> {
    problem: &'a Problem<'a>,
    axes: Option<Vec<(f64, Vec<f64>)>>,
}

impl<'a> Forecast<'a> {
    pub fn new(problem: &'a Problem<'a>) -> Result<Self> {
        let quadratic = problem.quadratic().filter(|quadratic| quadratic.center.len() <= 500);
        Ok(Self {
            problem,
            axes: quadratic.map(|quadratic| right_singular_pairs(quadratic.factor.view())).transpose()?,
        })
    }

    pub fn warning(&self, run: &Posed, resolved: &Resolved) -> Result<Option<String>> {
        let (problem, lipschitz) = (self.problem, self.problem.lipschitz());
        let (Some(step), Some(stable)) = (resolved.step_size, resolved.stable_limit) else { return Ok(None) };
        if step * problem.reference.lipschitz > stable {
            // Only a quadratic has its largest curvature everywhere.
            let is_sure = self.axes.is_some() && resolved.decay.is_none() && !problem.statement.prox.is_active();
            let cause = instability(step, stable / lipschitz, lipschitz);
            return Ok(Some(format!("{} diverge: {cause}", if is_sure { "will" } else { "may" })));
        }
        let (iterations, is_plain) =
            (resolved.limits.iterations, resolved.rule == Some(Rule::Gd) && !problem.statement.prox.is_active());
        let (Some(good), Some(total), true) = (problem.good_gap(), total_steps(resolved.decay, iterations), is_plain)
        else {
            return Ok(None);
        };
        let least = match (&self.axes, problem.quadratic()) {
            // Along each axis, a step multiplies the error by 1 − ηλ. With batches, that is the mean error.
            (Some(axes), Some(quadratic)) => {
                let error = difference(&resolved.start, &quadratic.center);
                let left = |(root, axis): &(f64, Vec<f64>)| {
                    let shrink = (1.0 - step * root * root).abs();
                    let is_bound = resolved.decay.is_none() || step * root * root < 1.0;
                    if is_bound { 0.5 * (root * dot(&error, axis) * shrink.powf(total)).powi(2) } else { 0.0 }
                };
                axes.iter().map(left).sum()
            }
            // On a convex loss the gradient never grows, and a step gains at most η‖g‖².
            _ if run.batches.is_none() => {
                let first = problem.measure(&mut *problem.statement.objective()?, &resolved.start)?[0];
                first.gap.unwrap_or(0.0) - step * total * first.gradient_norm.powi(2)
            }
            _ => 0.0,
        };
        let [least_text, good_text] = [least, good].map(|gap| significant(gap, 2));
        let budget =
            if resolved.decay.is_some() { "its decaying steps".into() } else { counted(iterations, "iteration") };
        Ok((least > good).then(|| {
            format!("cannot converge: {budget} leave a gap of at least {least_text}, where good is at most {good_text}")
        }))
    }
}

/// The sum of a decay's factors, unless it would take too long to add.
fn total_steps(decay: Option<Decay>, iterations: u64) -> Option<f64> {
    if iterations == u64::MAX || (decay.is_some() && iterations > 10_000_000) {
        return None;
    }
    let mut factors = Factors::new(decay);
    Some(match decay {
        None => iterations as f64,
        Some(_) => (0..iterations).map(|_| factors.advance()).take_while(|factor| *factor > 1e-20).sum(),
    })
}
