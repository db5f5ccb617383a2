//! Which settings a run can use, and which pairs cannot work together.

use super::methods::{Family, Methods};
use super::settings::{Settings, StepSize};
use crate::error::{Error, Result, list};
use crate::reference::inspect::Inspect;

/// A run's settings so far, with what they imply.
#[derive(Clone, Copy)]
pub struct Usage<'a> {
    pub settings: &'a Settings,
    pub family: Option<Family>,
    /// Whether it minimises a formula or a closure.
    pub is_function: bool,
}

impl<'a> Usage<'a> {
    pub fn of(settings: &'a Settings, methods: &Methods) -> Result<Self> {
        let family = settings.method.as_deref().map(|name| methods.family(name)).transpose()?;
        Ok(Self { settings, family, is_function: settings.formula.is_some() })
    }

    pub fn has_batches(self) -> bool {
        self.settings.batch.is_some() || matches!(self.family, Some(Family::Sgd | Family::Svrg))
    }

    /// The step rule, where it is set or is a search by default.
    pub fn step_size(self) -> Option<StepSize> {
        let is_quadratic = !self.is_function && self.settings.loss.unwrap_or_default().is_squared();
        self.settings.step_size.or(match self.family? {
            Family::Gd if self.is_function && self.settings.decay.is_none() => Some(StepSize::Armijo),
            Family::Fista if self.is_function => Some(StepSize::Armijo),
            Family::Cg if is_quadratic => Some(StepSize::Exact),
            Family::Cg | Family::Lbfgs | Family::Newton => Some(StepSize::Wolfe),
            _ => None,
        })
    }

    /// Whether the method updates each coordinate on a fixed schedule.
    pub fn is_rule(self) -> bool {
        use Family::*;
        matches!(self.family, Some(Gd | Sgd | Momentum | Nesterov | Adagrad | RmsProp | Adam))
            && !self.step_size().is_some_and(StepSize::adapts)
    }

    /// Whether the method takes `key`, or with `step_size` its value.
    fn method_takes(self, key: &str) -> bool {
        use Family::*;
        let settings = self.settings;
        let Some(family) = self.family else {
            let checks = settings.inspect.iter().flatten().any(|inspect| *inspect == Inspect::Gradient);
            return match key {
                "start" => checks || self.is_function,
                "dtype" => checks,
                _ => Settings::KEYS
                    .iter()
                    .take_while(|key| **key != "step_size")
                    .chain(&["inspect", "backend"])
                    .any(|known| *known == key),
            };
        };
        match key {
            "step_size" => match (family, settings.step_size) {
                (ClosedForm, _) => false,
                (Gd, _) | (_, None | Some(StepSize::Fixed(_))) | (Fista, Some(StepSize::Armijo)) => true,
                (Cg | Lbfgs | Newton, Some(rule)) => !matches!(rule, StepSize::Lipschitz | StepSize::Bb),
                (_, Some(rule)) => rule == StepSize::Lipschitz,
            },
            "decay" => matches!(family, Gd | Sgd | Momentum | Nesterov | Adagrad | RmsProp | Adam),
            "batch" | "sampling" | "seed" => !matches!(family, ClosedForm | Fista | Cg | Lbfgs | Newton),
            "momentum" => matches!(family, Momentum | Nesterov),
            "beta1" => family == Adam,
            "beta2" => matches!(family, Adam | RmsProp),
            "epsilon" => matches!(family, Adam | RmsProp | Adagrad),
            "memory" => family == Lbfgs,
            "inner" => family == Svrg,
            "constants" => matches!(family, Custom(..)),
            "start" => family != ClosedForm || settings.inspect.is_some(),
            "precompute" | "stop" | "dtype" | "trace" | "milestones" => family != ClosedForm,
            _ => true,
        }
    }

    /// Why the run cannot use the setting `key`, if it cannot.
    pub fn misfit(self, key: &str, methods: &Methods) -> Option<Error> {
        let settings = self.settings;
        let refuse = |cause: &str| Some(Error::setting(key, format!("`{key}` {cause}")));
        let search = settings.step_size.filter(|step| step.adapts()).map(StepSize::rule);
        if !self.method_takes(key) {
            let Some(method) = &settings.method else { return refuse("has no effect without a `method`") };
            let what = match (key, settings.step_size) {
                ("step_size", Some(step)) if step.rule() != "fixed" => format!("step_size = \"{}\"", step.rule()),
                _ => key.into(),
            };
            let takers = self.methods_that(methods, |usage| usage.method_takes(key));
            return Some(Error::setting(key, format!("`{method}` cannot use `{what}`")).help(takers));
        }
        match key {
            "data" | "loss" | "intercept" | "scale" | "l2" | "l1" | "batch" | "sampling" | "seed" | "precompute"
            | "dtype"
                if self.is_function =>
            {
                refuse("is for fits to data, and this run minimises a function")
            }
            "step_size" if self.is_function && settings.step_size == Some(StepSize::Lipschitz) => {
                refuse("cannot be \"lipschitz\" on a function, whose curvature has no known bound")
                    .map(|error| error.help("give a number, or use \"armijo\""))
            }
            "decay" | "batch" if search.is_some() => {
                refuse(&format!("needs a fixed step, and this run's is \"{}\"", search?))
            }
            "sampling" | "seed" if !self.has_batches() => refuse("has no effect without a `batch`"),
            "precompute" if settings.precompute == Some(true) && self.has_batches() => refuse("needs full batches"),
            "precompute" if settings.precompute == Some(true) && !settings.loss.unwrap_or_default().is_squared() => {
                refuse("needs the loss \"half-mse\" or \"mse\"")
            }
            "dtype" if settings.precompute == Some(true) => {
                refuse("has no effect with `precompute`, which works in f64")
            }
            "inspect"
                if !self.is_function
                    && settings.inspect.iter().flatten().any(|inspect| *inspect == Inspect::Stationary) =>
            {
                refuse("finds stationary points of formulas only")
            }
            _ => None,
        }
    }

    fn methods_that(self, methods: &Methods, would_do: impl Fn(Self) -> bool) -> String {
        let names: Vec<_> = methods
            .all()
            .filter(|(_, family)| would_do(Self { family: Some(*family), ..self }))
            .map(|(name, _)| name)
            .collect();
        if names.is_empty() { "remove it".into() } else { format!("it works with {}", list(names)) }
    }

    /// The part of the problem that the method cannot solve. Ignoring it would change the answer.
    fn obstacle(self) -> Option<(&'static str, String)> {
        use Family::*;
        let (settings, family) = (self.settings, self.family?);
        let is_proximal = !matches!(family, ClosedForm | Cg | Lbfgs | Newton | Custom(_, false));
        let (has_l1, loss) = (settings.l1.is_some_and(|l1| l1 > 0.0), settings.loss.unwrap_or_default());
        Some(match family {
            ClosedForm | Sgd | Svrg if self.is_function => {
                ("method", "needs data, and this run minimises a function".into())
            }
            ClosedForm if !loss.is_squared() => ("loss", format!("cannot minimise the loss {loss}")),
            _ if has_l1 && !is_proximal => ("l1", "has no proximal step, so it cannot use `l1`".into()),
            _ if settings.bounds.as_ref().is_some_and(|bounds| !bounds.is_empty()) && !is_proximal => {
                ("bounds", "has no proximal step, so it cannot use `bounds`".into())
            }
            _ => return None,
        })
    }

    /// Fails for settings that cannot be ignored and cannot be honoured.
    pub fn require_solvable(self, methods: &Methods) -> Result<()> {
        let settings = self.settings;
        if let (Some((key, cause)), Some(method)) = (self.obstacle(), &settings.method) {
            let solvers = self.methods_that(methods, |usage| usage.obstacle().is_none());
            return Err(Error::setting(key, format!("`{method}` {cause}")).help(solvers));
        }
        if let (Some(step @ (StepSize::Exact | StepSize::Wolfe)), true) =
            (settings.step_size, settings.l1.is_some_and(|l1| l1 > 0.0))
        {
            let cause = format!("the \"{}\" search needs a smooth objective, and `l1` is not", step.rule());
            return Err(Error::setting("step_size", cause).help("use \"armijo\", \"bb\", \"lipschitz\" or a number"));
        }
        if let Some(Family::Custom(index, _)) = self.family {
            let known: Vec<_> = methods.custom[index].constants.keys().collect();
            if let Some(name) =
                settings.constants.iter().flatten().map(|(name, _)| name).find(|name| !known.contains(name))
            {
                return Err(Error::setting(
                    &format!("constants.{name}"),
                    format!("the method has no constant `{name}`"),
                )
                .suggest(name, &known));
            }
        }
        Ok(())
    }

    /// Every check on a run that inherits nothing.
    pub fn require_all(self, methods: &Methods) -> Result<()> {
        self.settings.validate()?;
        let mut set = Settings::KEYS.iter().filter(|key| self.settings.has(key));
        set.find_map(|key| self.misfit(key, methods)).map_or_else(|| self.require_solvable(methods), Err)
    }
}
