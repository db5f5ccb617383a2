//! A formula as an objective, with exact first and second derivatives from its tape.

mod operations;
mod parse;

use super::{Evaluations, Objective, Rows, Want};
use crate::error::Result;
use operations::{Local, Operation};

/// A parsed formula. Its parameters are in the order of their names.
#[derive(Clone, Debug)]
pub struct Formula {
    /// Each node reads only earlier ones.
    tape: Vec<Node>,
    result: usize,
    names: Vec<String>,
}

#[derive(Clone, Copy, Debug)]
enum Node {
    Constant(f64),
    Parameter(usize),
    /// An operation of one argument names it twice.
    Apply(Operation, [usize; 2]),
}

/// A product in which zero wins, so that an unused branch's infinite slope does no harm.
fn times(a: f64, b: f64) -> f64 {
    if a == 0.0 || b == 0.0 { 0.0 } else { a * b }
}

impl Formula {
    pub fn names(&self) -> &[String] {
        &self.names
    }

    fn forward(&self, point: &[f64]) -> Vec<Local> {
        let mut locals: Vec<Local> = Vec::with_capacity(self.tape.len());
        for node in &self.tape {
            locals.push(match *node {
                Node::Constant(value) => Local { value, ..Local::default() },
                Node::Parameter(j) => Local { value: point[j], ..Local::default() },
                Node::Apply(operation, [a, b]) => operation(locals[a].value, locals[b].value),
            });
        }
        locals
    }

    /// Carries `adjoints` from each node back to its arguments, and from there into `totals`.
    fn backward(&self, locals: &[Local], adjoints: &mut [f64], totals: &mut [f64]) {
        totals.fill(0.0);
        for (index, node) in self.tape.iter().enumerate().rev() {
            match *node {
                Node::Constant(_) => {}
                Node::Parameter(j) => totals[j] += adjoints[index],
                Node::Apply(_, arguments) => {
                    for (argument, slope) in arguments.into_iter().zip(locals[index].slopes) {
                        adjoints[argument] += times(adjoints[index], slope);
                    }
                }
            }
        }
    }

    /// Each node's effect on the result.
    fn adjoints(&self, locals: &[Local], gradient: &mut [f64]) -> Vec<f64> {
        let mut adjoints = vec![0.0; self.tape.len()];
        adjoints[self.result] = 1.0;
        self.backward(locals, &mut adjoints, gradient);
        adjoints
    }
}

impl Objective for &Formula {
    fn dimension(&self) -> usize {
        self.names.len()
    }

    fn evaluate(&mut self, points: &[f64], _: Rows, _: Want, out: &mut Evaluations) -> Result<()> {
        for (point, loss, gradient) in out.slots(points, self.names.len()) {
            let locals = self.forward(point);
            *loss = locals[self.result].value;
            self.adjoints(&locals, gradient);
            // The slope of log(x) is finite left of zero, where there is no function to descend.
            if !loss.is_finite() {
                gradient.fill(f64::NAN);
            }
        }
        Ok(())
    }

    /// Forward mode over reverse, a row for each parameter.
    fn hessian(&mut self, point: &[f64]) -> Result<Vec<f64>> {
        let (size, locals) = (point.len(), self.forward(point));
        let adjoints = self.adjoints(&locals, &mut vec![0.0; size]);
        let mut hessian = vec![0.0; size * size];
        for (parameter, row) in hessian.chunks_mut(size).enumerate() {
            let (mut tangents, mut changes) = (vec![0.0; locals.len()], vec![0.0; locals.len()]);
            for (index, (node, local)) in self.tape.iter().zip(&locals).enumerate() {
                tangents[index] = match *node {
                    Node::Constant(_) => 0.0,
                    Node::Parameter(j) => f64::from(j == parameter),
                    Node::Apply(_, [a, b]) => {
                        let along = |by_a, by_b| times(by_a, tangents[a]) + times(by_b, tangents[b]);
                        let [aa, ab, bb] = local.curvatures;
                        changes[a] += times(adjoints[index], along(aa, ab));
                        changes[b] += times(adjoints[index], along(ab, bb));
                        along(local.slopes[0], local.slopes[1])
                    }
                };
            }
            self.backward(&locals, &mut changes, row);
        }
        Ok(hessian)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::objective::closure::Closure;

    fn value(text: &str, point: &[f64]) -> f64 {
        (&Formula::parse(text).unwrap()).loss_and_gradient(point).unwrap().0
    }

    #[test]
    fn formulas_read_as_mathematics_does() {
        for (text, expected) in [
            ("-x^2", -9.0),
            ("2^3^2 + 0*x", 512.0),
            ("2**-1 * x", 1.5),
            ("x.^2 ./ 2.*x", 13.5),
            ("1 - x - 1", -3.0),
            ("x - -x^2", 12.0),
            ("2^-x*8", 1.0),
            ("max(x, 1e1) − cos(pi)", 11.0),
            ("(-x)^3", -27.0),
        ] {
            assert_eq!(value(text, &[3.0]), expected, "{text}");
        }
    }

    #[test]
    fn parameters_are_ordered_by_name_and_number() {
        assert_eq!(Formula::parse("y + x10 + x2 + a + e").unwrap().names, ["a", "x2", "x10", "y"]);
    }

    #[test]
    fn every_operation_has_the_derivatives_that_differences_give() {
        let calls = operations::FUNCTIONS.iter().map(|(name, arguments, _)| match arguments {
            1 => format!("{name}(x*y)"),
            _ => format!("{name}(x*y, x + y)"),
        });
        for text in calls.chain(["x/y - x^y + (x - y)^3 * x^2.5".into()]) {
            let (mut formula, point) = (&Formula::parse(&text).unwrap(), [0.7, 0.4]);
            let gradient = formula.loss_and_gradient(&point).unwrap().1;
            let slope = (value(&text, &[0.7 + 1e-6, 0.4]) - value(&text, &[0.7 - 1e-6, 0.4])) / 2e-6;
            assert!((gradient[0] - slope).abs() < 1e-8, "{text}");
            let function = move |point: &[f64], out: &mut [f64]| {
                out.copy_from_slice(&{ formula }.loss_and_gradient(point).unwrap().1);
                0.0
            };
            let differences = Closure { function: &function, dimension: 2 }.hessian(&point).unwrap();
            for (exact, estimate) in formula.hessian(&point).unwrap().iter().zip(differences) {
                assert!((exact - estimate).abs() < 1e-7, "{text}: {exact} against {estimate}");
            }
        }
    }
}
