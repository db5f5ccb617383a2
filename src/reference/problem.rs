//! A problem: what is minimised, over which parameters, and its reference.

use std::collections::BTreeMap;

use super::fit::Fit;
use super::{Best, Reference, Solution, local};
use crate::data::scaling::Scale;
use crate::error::{Error, Result, list, require};
use crate::math::digits::{counted, rounded, shortest};
use crate::math::linalg::{eigenpairs, square};
use crate::math::simd::Dtype;
use crate::math::vector::{norm, within};
use crate::objective::closure::{Closure, Function};
use crate::objective::formula::Formula;
use crate::objective::prox::Prox;
use crate::objective::quadratic::Quadratic;
use crate::objective::{Evaluations, Objective, Rows, Want};
use crate::optimizer::trace::Measure;
use crate::optimizer::{Landscape, Optimum};

/// A point in original units.
#[derive(Clone, Debug, PartialEq, serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
#[serde(untagged, expecting = "expected a number, a list of numbers, or a table of numbers by parameter name")]
pub enum Start {
    /// For a single parameter.
    Number(f64),
    /// In the parameters' order, intercept first.
    List(Vec<f64>),
    /// By name. A parameter that is left out starts at zero.
    Named(BTreeMap<String, f64>),
}

/// Lower and upper bounds by parameter name, in original units.
pub type Bounds = BTreeMap<String, [f64; 2]>;

pub enum Kind<'a> {
    Fit(Fit),
    Formula(Formula),
    Closure(Function<'a>),
}

/// What is minimised. It is cheap to make, so that settings are checked before anything is solved.
pub struct Statement<'a> {
    pub kind: Kind<'a>,
    pub names: Vec<String>,
    /// In the optimiser's space.
    pub prox: Prox,
}

impl<'a> Statement<'a> {
    pub fn new(kind: Kind<'a>, names: Vec<String>, l1: f64, bounds: &Bounds) -> Result<Self> {
        let (mut lower, mut upper) = (vec![f64::NEG_INFINITY; names.len()], vec![f64::INFINITY; names.len()]);
        let design = if let Kind::Fit(fit) = &kind { Some(&fit.design) } else { None };
        for (name, range) in bounds {
            let j = position(&names, name, "bounds")?;
            let spread = match design.map(|design| (design, j.checked_sub(design.scaling().first_weight()))) {
                None => 1.0,
                Some((design, Some(feature))) => design.scaling().spreads[feature],
                Some((design, None)) => {
                    require!(
                        design.scale == Scale::None,
                        "bounds",
                        "the intercept of a scaled model cannot be bounded, since it depends on every weight"
                    );
                    1.0
                }
            };
            require!(
                spread > 0.0 || (range[0]..=range[1]).contains(&0.0),
                "bounds",
                "`{name}` is constant, so scaling holds its weight at 0, outside its bounds"
            );
            if spread > 0.0 {
                (lower[j], upper[j]) = (range[0] * spread, range[1] * spread);
            }
        }
        let l1 = design.map_or_else(|| vec![0.0; names.len()], |design| design.on_weights(l1));
        Ok(Self { kind, names, prox: Prox::new(l1, lower, upper) })
    }

    pub fn fit(&self) -> Option<&Fit> {
        if let Kind::Fit(fit) = &self.kind { Some(fit) } else { None }
    }

    /// The smooth part on the host, in f64.
    pub fn objective(&self) -> Result<Box<dyn Objective + '_>> {
        Ok(match &self.kind {
            Kind::Fit(fit) => fit.on_cpu(Dtype::F64)?,
            Kind::Formula(formula) => Box::new(formula),
            Kind::Closure(function) => Box::new(Closure { function: *function, dimension: self.names.len() }),
        })
    }

    pub fn to_original(&self, point: &[f64]) -> Vec<f64> {
        self.fit().map_or_else(|| point.to_vec(), |fit| fit.design.scaling().to_original(point))
    }

    pub fn to_scaled(&self, original: &[f64]) -> Vec<f64> {
        self.fit().map_or_else(|| original.to_vec(), |fit| fit.design.scaling().to_scaled(original))
    }

    /// The `start` setting as a list.
    pub fn original_start(&self, start: Option<&Start>) -> Result<Vec<f64>> {
        Ok(match start {
            None => vec![0.0; self.names.len()],
            Some(Start::Number(value)) => vec![*value],
            Some(Start::List(values)) => values.clone(),
            Some(Start::Named(values)) => {
                let mut point = vec![0.0; self.names.len()];
                for (name, value) in values {
                    point[position(&self.names, name, "start")?] = *value;
                }
                point
            }
        })
    }

    /// The `start` setting in the optimiser's space, within the bounds.
    pub fn start(&self, start: Option<&Start>) -> Result<Vec<f64>> {
        let original = self.original_start(start)?;
        let (given, wanted) = (counted(original.len() as u64, "value"), counted(self.names.len() as u64, "parameter"));
        require!(
            original.len() == self.names.len(),
            "start",
            "`start` has {given} for {wanted}: {}",
            list(&self.names)
        );
        require!(within(&original, f64::MAX), "start", "`start` must be finite");
        if matches!((&self.kind, start), (Kind::Formula(_), Some(Start::List(_)))) && self.names.len() > 1 {
            let table: Vec<_> = self
                .names
                .iter()
                .zip(&original)
                .map(|(name, value)| format!("{name} = {}", shortest(*value)))
                .collect();
            return Err(Error::setting("start", "a formula of several parameters needs its `start` by name")
                .help(format!("such as `start = {{ {} }}`", table.join(", "))));
        }
        let point = self.prox.project(&self.to_scaled(&original));
        if self.fit().is_none() {
            let (loss, gradient) = self.objective()?.loss_and_gradient(&point)?;
            let key = if start.is_some() { "start" } else { "formula" };
            require!(
                loss.is_finite() && within(&gradient, f64::MAX),
                key,
                "the function or its gradient is not finite at the start, {}; set another `start`",
                self.describe(&point, 6)
            );
        }
        Ok(point)
    }

    /// "x = 1, y = 2", from a point in original units.
    pub fn describe(&self, original: &[f64], digits: usize) -> String {
        const MOST: usize = 6;
        let pairs = self
            .names
            .iter()
            .zip(original)
            .map(|(name, value)| format!("{name} = {}", shortest(rounded(*value, digits))));
        pairs.take(MOST).chain((original.len() > MOST).then(|| "…".into())).collect::<Vec<_>>().join(", ")
    }
}

fn position(names: &[String], name: &str, key: &str) -> Result<usize> {
    let unknown =
        || Error::setting(&format!("{key}.{name}"), format!("there is no parameter `{name}`")).suggest(name, names);
    names.iter().position(|known| known == name).ok_or_else(unknown)
}

pub struct Problem<'a> {
    pub statement: Statement<'a>,
    pub reference: Reference,
}

impl<'a> Problem<'a> {
    /// Finds the reference. A function's is relative to `start`.
    pub fn new(statement: Statement<'a>, start: &[f64]) -> Result<Self> {
        if let Some(fit) = statement.fit() {
            return Ok(Self { reference: fit.reference(&statement.prox)?, statement });
        }
        let mut f = statement.objective()?;
        let ((baseline_loss, gradient), hessian) = (f.loss_and_gradient(start)?, f.hessian(start)?);
        let curvatures = if within(&hessian, f64::MAX) { eigenpairs(square(&hessian))? } else { Vec::new() };
        let lipschitz = rounded(curvatures.iter().map(|(value, _)| value.abs()).fold(0.0, f64::max), 10);
        let best = local::minimum(&mut *f, &statement.prox, start)?.map_or(Best::Unattained, |at| {
            let optimum = Optimum { point: at.point.clone(), loss: at.loss, gradient: None };
            Best::Found(Box::new(Solution { optimum, original: at.point, is_unique: true, quadratic: None }))
        });
        drop(f);
        Ok(Self {
            statement,
            reference: Reference { lipschitz, smallest: None, baseline_loss, baseline_gradient: norm(&gradient), best },
        })
    }

    /// L, or 1 where there is no curvature to go by.
    pub fn lipschitz(&self) -> f64 {
        if self.reference.lipschitz > 0.0 { self.reference.lipschitz } else { 1.0 }
    }

    pub fn rows(&self) -> usize {
        self.statement.fit().map_or(1, |fit| fit.design.rows())
    }

    pub fn landscape(&self, dtype: Dtype) -> Landscape {
        Landscape {
            lipschitz: self.lipschitz(),
            prox: self.statement.prox.clone(),
            rows: self.rows(),
            dtype,
            is_local: self.statement.fit().is_none(),
            optimum: self.reference.best.solution().map(|solution| solution.optimum.clone()),
        }
    }

    /// The whole smooth part in a form that measures a point without reading the rows.
    pub fn quadratic(&self) -> Option<&Quadratic> {
        self.reference.best.solution()?.quadratic.as_ref()
    }

    /// Measures points laid end to end, in one pass over `f` unless there is a [`Self::quadratic`].
    pub fn measure(&self, f: &mut dyn Objective, points: &[f64]) -> Result<Vec<Measure>> {
        let (prox, dimension) = (&self.statement.prox, self.statement.names.len());
        let optimum = self.reference.best.solution().map(|solution| &solution.optimum);
        let measure = |point: &[f64], loss: f64, gradient: &[f64], gap: Option<f64>| Measure {
            loss: loss + prox.penalty(point),
            gradient_norm: prox.stationarity(point, gradient, self.lipschitz()),
            gap: gap.map(|gap| self.floored(gap)),
        };
        if let Some(quadratic) = self.quadratic() {
            let mut gradient = vec![0.0; dimension];
            let from_factor = |point| {
                let rise = quadratic.rise(point, &mut gradient);
                measure(
                    point,
                    quadratic.loss + rise,
                    &gradient,
                    Some(rise + prox.penalty_change(&quadratic.center, point)),
                )
            };
            return Ok(points.chunks(dimension).map(from_factor).collect());
        }
        let (mut out, mut measures) = (Evaluations::default(), Vec::new());
        for points in points.chunks(dimension * (1 + (1 << 18) / dimension)) {
            f.evaluate(points, Rows::All, Want::Both, &mut out)?;
            for (point, loss, gradient) in out.slots(points, dimension) {
                measures.push(measure(
                    point,
                    *loss,
                    gradient,
                    optimum.map(|optimum| optimum.gap(point, *loss, gradient, prox)),
                ));
            }
        }
        Ok(measures)
    }

    /// A gap without the negative values that rounding gives. A function may really fall below a local minimum.
    pub fn floored(&self, gap: f64) -> f64 {
        if gap < 0.0 && self.statement.fit().is_some() { 0.0 } else { gap }
    }
}
