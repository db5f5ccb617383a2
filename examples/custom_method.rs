//! The whole `oca` command, with one more method:
//! `cargo run --release --example custom_method -- run examples/custom_method.toml`

use oca::{Custom, Iterate, Method, Methods, Objective, Step};

/// Malitsky and Mishchenko's adaptive descent, whose step follows the curvature between the last two iterates.
struct Adaptive {
    caution: f64,
    step_size: f64,
    growth: f64,
    before: Option<Iterate>,
}

fn distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt()
}

impl Method for Adaptive {
    fn step(&mut self, _: &mut dyn Objective, at: &mut Iterate) -> oca::Result<Step> {
        if let Some(before) = self.before.replace(at.clone()) {
            let curvature = distance(&at.gradient, &before.gradient) / distance(&at.point, &before.point);
            let next = ((1.0 + self.growth).sqrt() * self.step_size).min(self.caution / curvature);
            (self.growth, self.step_size) = (next / self.step_size, next);
        }
        at.point.iter_mut().zip(&at.gradient).for_each(|(value, slope)| *value -= self.step_size * slope);
        Ok(Step::Moved(self.step_size))
    }
}

fn main() -> std::process::ExitCode {
    let adaptive = Custom::new("adaptive", |setup| Adaptive {
        caution: setup.constants["caution"],
        step_size: setup.step_size,
        growth: f64::INFINITY,
        before: None,
    });
    oca::main(&Methods::default().register(adaptive.constant("caution", 0.5)))
}
