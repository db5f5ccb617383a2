#![allow(dead_code)]
mod cpu;
mod data;
mod error;
mod gpu;
mod math;
mod objective;
mod optimizer;
mod reference;
