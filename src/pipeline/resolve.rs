//! A run's defaults, which depend on its problem: its step, schedule, tolerance and budget.

use super::posing::Posed;
use crate::error::Result;
use crate::experiment::methods::{Family, Methods, Setup};
use crate::experiment::settings::StepSize;
use crate::optimizer::Landscape;
use crate::optimizer::method::Method;
use crate::optimizer::methods::{BarzilaiBorwein, ConjugateGradient, Descent, Fista, Lbfgs, Newton, Svrg};
use crate::optimizer::rule::Rule;
use crate::optimizer::schedule::Decay;
use crate::optimizer::search::Search;
use crate::optimizer::stop::{Limits, StoppedBy};
use crate::reference::problem::Problem;

pub struct Resolved {
    /// In the optimiser's space.
    pub start: Vec<f64>,
    /// For a run that can join a cohort.
    pub rule: Option<Rule>,
    /// The first step, where it is not searched for.
    pub step_size: Option<f64>,
    pub decay: Option<Decay>,
    /// The product of step and L beyond which it diverges.
    pub stable_limit: Option<f64>,
    pub memory: Option<u32>,
    pub inner: Option<u64>,
    pub limits: Limits,
}

impl Posed<'_> {
    fn rule(&self) -> Option<Rule> {
        let settings = self.usage.settings;
        let (momentum, epsilon) = (settings.momentum.unwrap_or(0.9), settings.epsilon.unwrap_or(1e-8));
        Some(match self.usage.family.filter(|_| self.usage.is_rule())? {
            Family::Momentum => Rule::Momentum { momentum },
            Family::Nesterov => Rule::Nesterov { momentum },
            Family::Adagrad => Rule::Adagrad { epsilon },
            Family::RmsProp => Rule::RmsProp { beta2: settings.beta2.unwrap_or(0.99), epsilon },
            Family::Adam => {
                Rule::Adam { beta1: settings.beta1.unwrap_or(0.9), beta2: settings.beta2.unwrap_or(0.999), epsilon }
            }
            _ => Rule::Gd,
        })
    }

    fn default_step(&self, problem: &Problem, start: &[f64]) -> Result<f64> {
        let lipschitz = problem.lipschitz();
        let safe = match (problem.statement.fit(), self.batches) {
            (Some(fit), Some(batches)) => fit.batch_step(lipschitz, batches.size)?,
            _ => 1.0 / lipschitz,
        };
        // An adaptive rule's step is a length, so it follows how far there is to go.
        let way = || -> Result<f64> {
            if self.usage.is_function {
                return Ok(0.1 * crate::math::vector::norm(start).max(1.0));
            }
            let loss = problem.measure(&mut *problem.statement.objective()?, start)?[0].loss;
            Ok(Some(crate::math::digits::rounded((2.0 * loss / lipschitz).sqrt(), 3))
                .filter(|way| way.is_normal())
                .unwrap_or(1.0))
        };
        Ok(match self.rule() {
            Some(Rule::Adagrad { .. }) => way()?,
            Some(Rule::Adam { .. }) => 0.1 * way()?,
            Some(Rule::RmsProp { .. }) => 0.01 * way()?,
            // The velocity adds up the batches' noise, and on a function L holds only at the start.
            Some(Rule::Momentum { momentum } | Rule::Nesterov { momentum })
                if self.batches.is_some() || self.usage.is_function =>
            {
                safe * (1.0 - momentum)
            }
            _ => safe,
        })
    }

    pub fn resolve(&self, problem: &Problem) -> Result<Resolved> {
        let (settings, family, rule) = (self.usage.settings, self.usage.family, self.rule());
        let start = problem.statement.start(settings.start.as_ref())?;
        let step_size = match self.usage.step_size() {
            _ if matches!(family, None | Some(Family::ClosedForm)) => None,
            Some(StepSize::Fixed(size)) => Some(size),
            Some(StepSize::Lipschitz) => Some(1.0 / problem.lipschitz()),
            Some(_) => None,
            None => Some(self.default_step(problem, &start)?),
        };
        let (stop, rows) = (settings.stop.unwrap_or_default(), problem.rows() as f64);
        let rows_read = self.batches.map_or(rows, |batches| batches.size.into());
        let updates_in = |epochs: f64| (epochs * rows / rows_read).ceil() as u64;

        let mut limits = Limits::of(&stop);
        if !stop.has_tolerance() && !stop.has_budget() {
            limits.gradient = 1e-8 * problem.reference.baseline_gradient;
            limits.rounding = 4.0 * self.dtype.epsilon() * problem.reference.lipschitz;
        }
        if let (Some(_), Some(epochs)) = (rule, stop.epochs) {
            limits.cap_iterations(updates_in(epochs), StoppedBy::Epochs);
        }
        // Noise, or a step of constant length, keeps these from settling unless the step dies away.
        let hovers = rule.is_some_and(|rule| match rule {
            Rule::Adam { .. } | Rule::RmsProp { .. } => true,
            Rule::Adagrad { .. } => false,
            _ => self.batches.is_some(),
        });
        let schedule =
            if limits.iterations < u64::MAX { limits.iterations.max(1) } else { updates_in(100.0).max(10_000) };
        let decay = settings.decay.or((hovers && settings.step_size.is_none()).then_some(Decay::Cosine(schedule)));
        if let Some(Decay::Cosine(steps)) = decay {
            limits.cap_iterations(steps, StoppedBy::Schedule);
        } else if !stop.has_budget() {
            let reads_rows = problem.statement.fit().filter(|_| settings.precompute != Some(true));
            let work = reads_rows.map_or(0.0, |fit| rows_read * fit.design.scaled.raw.features().max(1) as f64);
            limits.cap_iterations((1e11 / work).clamp(1e3, 1e6) as u64, StoppedBy::Iterations);
        }
        let stable_limit = match family {
            Some(Family::Fista) => Some(4.0 / 3.0),
            Some(Family::Svrg) => Some(2.0),
            _ => rule.and_then(Rule::stable_limit),
        };
        let memory = (family == Some(Family::Lbfgs)).then(|| settings.memory.unwrap_or(10));
        let inner = (family == Some(Family::Svrg)).then(|| settings.inner.unwrap_or(updates_in(1.0)));
        Ok(Resolved { start, rule, step_size, decay, stable_limit, memory, inner, limits })
    }

    /// The run's constants, for a registered method.
    pub fn constants(&self, methods: &Methods) -> std::collections::BTreeMap<String, f64> {
        let Some(Family::Custom(index, _)) = self.usage.family else { return Default::default() };
        methods.custom[index]
            .constants
            .clone()
            .into_iter()
            .chain(self.usage.settings.constants.clone().unwrap_or_default())
            .collect()
    }

    /// The state of a run that is no rule.
    pub fn method<'a>(&self, resolved: &Resolved, landscape: &'a Landscape, methods: &Methods) -> Box<dyn Method + 'a> {
        let (family, step_size) = (self.usage.family, resolved.step_size.unwrap_or(0.0));
        let search = match self.usage.step_size() {
            Some(StepSize::Exact) => Search::Exact,
            Some(StepSize::Armijo) => Search::Armijo,
            // Conjugacy needs a step near the ray's minimum.
            Some(StepSize::Wolfe) => Search::Wolfe { flatness: if family == Some(Family::Cg) { 0.1 } else { 0.9 } },
            _ => Search::Fixed(step_size),
        };
        match (family, self.batches) {
            (Some(Family::Custom(index, _)), batches) => (methods.custom[index].build)(Setup {
                step_size,
                lipschitz: landscape.lipschitz,
                rows: landscape.rows,
                batches,
                prox: landscape.prox.clone(),
                constants: self.constants(methods),
            }),
            (Some(Family::Svrg), Some(batches)) => {
                Box::new(Svrg::new(landscape, step_size, batches, resolved.inner.unwrap_or(1)))
            }
            (Some(Family::Fista), _) => Box::new(Fista::new(landscape, search)),
            (Some(Family::Cg), _) => Box::new(ConjugateGradient::new(landscape, search)),
            (Some(Family::Lbfgs), _) => Box::new(Lbfgs::new(landscape, search, resolved.memory.unwrap_or(1) as usize)),
            (Some(Family::Newton), _) => Box::new(Newton { landscape, search }),
            _ if self.usage.step_size() == Some(StepSize::Bb) => Box::new(BarzilaiBorwein::new(landscape)),
            _ => Box::new(Descent::new(landscape, search)),
        }
    }
}
