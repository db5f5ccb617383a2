//! One run from Rust, with no experiment file.

use std::collections::HashMap;

use super::execute::Status;
use super::posing::Inputs;
use super::{Options, Plan};
use crate::data::Dataset;
use crate::error::{Error, Result, require};
use crate::experiment::Run;
use crate::experiment::methods::Methods;
use crate::experiment::settings::Settings;
use crate::experiment::usage::Usage;
use crate::objective::closure::Function;
use crate::results::records::RunResult;

/// Minimises a function that writes its gradient into the second slice and returns its value.
///
/// The settings need a method and a `start`. The parameters are called `x1`, `x2`, …
///
/// ```
/// let parabola = |x: &[f64], gradient: &mut [f64]| {
///     gradient[0] = 2.0 * (x[0] - 3.0);
///     (x[0] - 3.0).powi(2)
/// };
/// let result = oca::minimize(parabola, &oca::Settings::new("lbfgs").start([0.0]))?;
/// assert_eq!(result.outcome, oca::Outcome::Converged);
/// assert!((result.parameters[0] - 3.0).abs() < 1e-9);
/// # Ok::<(), oca::Error>(())
/// ```
pub fn minimize(function: impl Fn(&[f64], &mut [f64]) -> f64 + Sync, settings: &Settings) -> Result<RunResult> {
    Methods::default().minimize(function, settings)
}

/// Fits a linear model to a dataset.
///
/// ```
/// let data = oca::Dataset::from_columns(&[("x", &[0.0, 1.0, 2.0])], &[1.0, 3.0, 5.0])?;
/// let result = oca::fit(&data, &oca::Settings::new("closed-form"))?;
/// assert_eq!(result.parameters, [1.0, 2.0]);
/// # Ok::<(), oca::Error>(())
/// ```
pub fn fit(dataset: &Dataset, settings: &Settings) -> Result<RunResult> {
    Methods::default().fit(dataset, settings)
}

impl Methods {
    /// [`minimize`], with these methods.
    pub fn minimize(
        &self,
        function: impl Fn(&[f64], &mut [f64]) -> f64 + Sync,
        settings: &Settings,
    ) -> Result<RunResult> {
        self.solve(None, Some(&function), settings)
    }

    /// [`fit`], with these methods.
    pub fn fit(&self, dataset: &Dataset, settings: &Settings) -> Result<RunResult> {
        self.solve(Some(dataset), None, settings)
    }

    fn solve(&self, dataset: Option<&Dataset>, closure: Option<Function>, settings: &Settings) -> Result<RunResult> {
        let file_only = ["formula", "data", "inspect", "best"].into_iter().find(|key| settings.has(key));
        require!(file_only.is_none(), "method", "`{}` is for experiment files", file_only.unwrap_or_default());
        const NAME: &str = "data";
        let run = Run::of(Settings { data: dataset.map(|_| NAME.into()), ..settings.clone() });
        Usage { is_function: dataset.is_none(), ..Usage::of(&run.settings, self)? }.require_all(self)?;
        // Inside the pool, a pass starts on a thread that takes part in it.
        rayon::scope(|_| {
            let mut inputs =
                Inputs::new(self, HashMap::from_iter(dataset.map(|dataset| (NAME, dataset.clone()))), closure);
            let mut runs = vec![inputs.pose(&run)?];
            let problems = inputs.solve(&mut runs)?;
            let plan =
                Plan { methods: self, runs, run_count: 1, problems, data_hashes: Default::default(), gpu: inputs.gpu };
            let (mut results, _) = plan.execute(Options::default(), &Status::default())?;
            results.remove(&0).ok_or(Error::new("the settings need a `method`"))
        })
    }
}
