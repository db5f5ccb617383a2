//! Run, compare and review optimisation experiments, on the CPU or the GPU.
//!
//! Most users need only the `oca` command and a TOML file. The library is for three things:
//!
//! - [`minimize`] a closure, or [`fit`] a [`Dataset`], with the same [`Settings`] and verdicts.
//! - Implement [`Method`], and [`register`](Methods::register) it under a name.
//! - Build the whole command with your methods in it, by calling [`main`].
//!
//! ```
//! use oca::{Generate, Outcome, Scale, Settings};
//!
//! let data = Generate { rows: 1000, columns: Some(5), noise: 0.1, ..Generate::default() }.dataset()?;
//! let result = oca::fit(&data, &Settings::new("lbfgs").scale(Scale::Standard))?;
//! assert_eq!(result.outcome, Outcome::Converged);
//! # Ok::<(), oca::Error>(())
//! ```

#![warn(missing_docs)]

mod cli;
mod cpu;
mod data;
mod error;
mod experiment;
#[cfg(test)]
mod fuzz;
mod gpu;
mod load;
mod math;
mod names;
mod objective;
mod optimizer;
mod pipeline;
mod reference;
mod report;
mod results;

pub use cli::main;
pub use data::Dataset;
pub use data::generate::{Distribution, Generate, PerColumn};
pub use data::scaling::Scale;
pub use error::{Error, Result};
pub use experiment::methods::{Custom, Methods, Setup};
pub use experiment::settings::{Backend, Settings, StepSize};
pub use load::Reading;
pub use math::batches::{Batches, Sampling};
pub use math::simd::Dtype;
pub use objective::loss::Loss;
pub use objective::prox::Prox;
pub use objective::{Evaluations, Objective, Rows, Want};
pub use optimizer::method::{Iterate, Method, Step};
pub use optimizer::schedule::Decay;
pub use optimizer::stop::{SearchFailure, Stop};
pub use pipeline::library::{fit, minimize};
pub use reference::problem::{Bounds, Start};
pub use reference::verdict::Outcome;
pub use results::records::{Milestone, RunResult, TracePoint};
