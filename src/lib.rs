#![allow(dead_code)]
mod cpu;
mod data;
mod error;
mod experiment;
mod gpu;
mod load;
mod math;
mod objective;
mod optimizer;
mod pipeline;
mod reference;
mod report;
mod results;
