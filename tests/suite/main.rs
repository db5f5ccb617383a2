//! Tests of the `oca` command and the library, as their users meet them. One binary, since each takes long to link.

mod bad_input;
mod browser;
mod docs;
mod exercises;
mod files;
mod folders;
#[path = "../support/gpu.rs"]
mod gpu;
mod methods;
mod public_data;
mod report;
mod review;
#[path = "../support/seeded.rs"]
mod seeded;
mod slurm;
mod studies;
mod support;
mod verdicts;
