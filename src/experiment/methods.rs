//! The methods by name: the built-in ones, and those that a user registers.

use std::collections::BTreeMap;

use crate::error::{Error, Result};
use crate::math::batches::Batches;
use crate::objective::prox::Prox;
use crate::optimizer::method::Method;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Gd,
    Sgd,
    ClosedForm,
    Momentum,
    Nesterov,
    Adagrad,
    RmsProp,
    Adam,
    Svrg,
    Fista,
    Cg,
    Lbfgs,
    Newton,
    /// With its place in the [`Methods`], and whether it has a proximal step.
    Custom(usize, bool),
}

const BUILT_IN: [(&str, Family); 13] = [
    ("gd", Family::Gd),
    ("sgd", Family::Sgd),
    ("closed-form", Family::ClosedForm),
    ("momentum", Family::Momentum),
    ("nesterov", Family::Nesterov),
    ("adagrad", Family::Adagrad),
    ("rmsprop", Family::RmsProp),
    ("adam", Family::Adam),
    ("svrg", Family::Svrg),
    ("fista", Family::Fista),
    ("cg", Family::Cg),
    ("lbfgs", Family::Lbfgs),
    ("newton", Family::Newton),
];

/// What a registered method is built from, for one run.
pub struct Setup {
    /// The run's `step_size`, or else one that is safe for gradient descent on its batches.
    pub step_size: f64,
    /// The largest curvature.
    pub lipschitz: f64,
    /// How many rows the data has; 1 for a function.
    pub rows: usize,
    /// The run's mini-batches, if it sets `batch`.
    pub batches: Option<Batches>,
    /// The run's l1 penalty and bounds.
    pub prox: Prox,
    /// Every declared constant, with the run's value or else the default.
    pub constants: BTreeMap<String, f64>,
}

type Build = Box<dyn Fn(Setup) -> Box<dyn Method> + Send + Sync>;

/// A [`Method`] of your own, under the name that experiment files call it by.
pub struct Custom {
    name: String,
    is_proximal: bool,
    pub(crate) constants: BTreeMap<String, f64>,
    pub(crate) build: Build,
}

impl Custom {
    /// `build` makes the method's state at the start of each run.
    pub fn new<M: Method + 'static>(name: &str, build: impl Fn(Setup) -> M + Send + Sync + 'static) -> Self {
        let build: Build = Box::new(move |setup| Box::new(build(setup)));
        Self { name: name.into(), is_proximal: false, constants: BTreeMap::new(), build }
    }

    /// Declares a constant that runs may set, and sweep, as `constants.NAME`.
    pub fn constant(mut self, name: &str, default: f64) -> Self {
        self.constants.insert(name.into(), default);
        self
    }

    /// Declares that the method applies [`Setup::prox`], so that it accepts `l1` and `bounds`.
    pub fn proximal(self) -> Self {
        Self { is_proximal: true, ..self }
    }
}

/// The methods that settings may name: the built-in ones, and any that are registered.
#[derive(Default)]
pub struct Methods {
    pub(crate) custom: Vec<Custom>,
}

impl Methods {
    /// Adds a method. It replaces any other of the same name.
    pub fn register(mut self, method: Custom) -> Self {
        self.custom.retain(|known| known.name != method.name);
        self.custom.push(method);
        self
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = (&str, Family)> {
        let custom = self
            .custom
            .iter()
            .enumerate()
            .map(|(index, method)| (&*method.name, Family::Custom(index, method.is_proximal)));
        custom.chain(BUILT_IN)
    }

    pub(crate) fn family(&self, name: &str) -> Result<Family> {
        let unknown = || {
            let names: Vec<_> = self.all().map(|(name, _)| name).collect();
            Error::setting("method", format!("there is no method `{name}`")).suggest(name, &names)
        };
        self.all().find(|(known, _)| *known == name).map(|(_, family)| family).ok_or_else(unknown)
    }
}
