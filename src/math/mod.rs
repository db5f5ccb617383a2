//! Numerical building blocks that know nothing of experiments.

pub mod batches;
pub mod digits;
pub mod exp_log;
pub mod extended;
pub mod linalg;
pub mod simd;
pub mod triangle;
pub mod vector;
