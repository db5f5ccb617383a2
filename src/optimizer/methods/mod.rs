//! The built-in [`Method`](super::method::Method)s.

mod conjugate;
mod descent;
mod fista;
mod lbfgs;
mod newton;
mod svrg;

pub use conjugate::ConjugateGradient;
pub use descent::{BarzilaiBorwein, Descent};
pub use fista::Fista;
pub use lbfgs::Lbfgs;
pub use newton::Newton;
pub use svrg::Svrg;
