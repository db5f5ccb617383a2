//! The settings that a run used, as they are stored.

use super::posing::{Posed, Solved, bounds_text};
use super::resolve::Resolved;
use crate::experiment::methods::Methods;
use crate::math::digits::shortest;
use crate::objective::loss::Loss;
use crate::optimizer::rule::Rule;
use crate::optimizer::schedule::Decay;
use crate::results::records::{Head, Used};

/// The name by which a file gives this value, or the form that it takes.
pub fn word(value: impl serde::Serialize) -> String {
    let value = serde_json::to_value(value).unwrap_or_default();
    value.as_str().map(String::from).or_else(|| value.as_object()?.keys().next().cloned()).unwrap_or_default()
}

impl Posed<'_> {
    pub fn head(&self, solved: &Solved) -> Head {
        let (run, tuned) =
            (self.run, self.run.settings.best.as_ref().map(|names| names.all().to_vec()).unwrap_or_default());
        Head {
            run: run.id.clone(),
            name: run.name.clone(),
            problem: solved.id.clone(),
            swept: run.swept.clone(),
            tuned,
            best: false,
        }
    }

    pub fn used(&self, solved: &Solved, resolved: &Resolved, data_hash: Option<&String>, methods: &Methods) -> Used {
        let (settings, statement) = (self.usage.settings, &solved.problem.statement);
        let (fit, stop) = (statement.fit(), settings.stop.unwrap_or_default());
        let (momentum, beta1, beta2, epsilon) = match resolved.rule {
            Some(Rule::Momentum { momentum } | Rule::Nesterov { momentum }) => (Some(momentum), None, None, None),
            Some(Rule::Adagrad { epsilon }) => (None, None, None, Some(epsilon)),
            Some(Rule::RmsProp { beta2, epsilon }) => (None, None, Some(beta2), Some(epsilon)),
            Some(Rule::Adam { beta1, beta2, epsilon }) => (None, Some(beta1), Some(beta2), Some(epsilon)),
            Some(Rule::Gd) | None => (None, None, None, None),
        };
        let joined = |parts: Vec<String>| (!parts.is_empty()).then(|| parts.join(","));
        Used {
            data: settings.data.clone(),
            data_hash: data_hash.cloned(),
            formula: settings.formula.clone(),
            loss_function: fit.map(|fit| word(fit.loss)),
            huber_delta: if let Some(Loss::Huber(delta)) = settings.loss { Some(delta) } else { None },
            intercept: fit.map(|fit| fit.model.intercept),
            scale: fit.map(|fit| word(fit.design.scale)),
            l2: fit.map(|fit| fit.l2),
            l1: fit.map(|_| settings.l1.unwrap_or(0.0)),
            bounds: joined(bounds_text(settings)),
            method: settings.method.clone().unwrap_or_default(),
            step_rule: self
                .usage
                .step_size()
                .map(|step| step.rule())
                .or(resolved.step_size.map(|_| "default"))
                .map(String::from),
            step_size: resolved.step_size,
            decay: resolved.decay.map(word),
            decay_constant: resolved.decay.map(|decay| match decay {
                Decay::Compound(constant)
                | Decay::Inverse(constant)
                | Decay::Sqrt(constant)
                | Decay::Exponential(constant) => constant,
                Decay::Cosine(steps) => steps as f64,
            }),
            batch: self.batches.map(|batches| batches.size.into()),
            sampling: self.batches.map(|batches| word(batches.sampling)),
            seed: self.batches.map(|batches| batches.seed),
            precompute: settings.precompute.unwrap_or(false),
            momentum,
            beta1,
            beta2,
            epsilon,
            memory: resolved.memory.map(u64::from),
            inner: resolved.inner,
            constants: joined(
                self.constants(methods).iter().map(|(name, value)| format!("{name}={}", shortest(*value))).collect(),
            ),
            start: settings.start.as_ref().and_then(|start| statement.original_start(Some(start)).ok()),
            stop_step: stop.step,
            stop_gradient: stop.gradient,
            stop_gap: stop.gap,
            stop_iterations: stop.iterations,
            stop_epochs: stop.epochs,
            stop_seconds: stop.seconds,
            backend: word(settings.backend.unwrap_or_default()),
            dtype: word(self.dtype),
            trace: settings.trace,
            milestones: settings.milestones.clone().unwrap_or_default(),
        }
    }
}
