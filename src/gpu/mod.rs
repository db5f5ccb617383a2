//! The GPU backend, over `shaders/`: an objective that the host drives, and cohorts that stay resident.

pub mod adapter;
pub mod cohort;
pub mod data;
pub mod device;
pub mod objective;
mod rounds;
mod shader;
#[cfg(test)]
mod tests;
mod workspace;
