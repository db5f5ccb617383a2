//! Minimises a closure and a dataset's loss, with no experiment file: `cargo run --example minimize`

use oca::{Dataset, Loss, Outcome, Scale, Settings};

fn main() -> oca::Result<()> {
    let rosenbrock = |point: &[f64], gradient: &mut [f64]| {
        let (x, valley) = (point[0], point[1] - point[0] * point[0]);
        gradient.copy_from_slice(&[2.0 * (x - 1.0) - 400.0 * x * valley, 200.0 * valley]);
        (1.0 - x).powi(2) + 100.0 * valley * valley
    };
    let result = oca::minimize(rosenbrock, &Settings::new("lbfgs").start([-1.2, 1.0]))?;
    println!("{} at {:.6?} after {} evaluations", result.outcome, result.parameters, result.evaluations);
    assert_eq!(result.outcome, Outcome::Converged);

    // The line y = 1 + 2x with one wild value, which Huber's loss all but ignores.
    let data = Dataset::from_columns(&[("x", &[0.0, 1.0, 2.0, 3.0, 4.0])], &[1.0, 3.0, 50.0, 7.0, 9.0])?;
    let result = oca::fit(&data, &Settings::new("lbfgs").loss(Loss::Huber(0.1)).scale(Scale::Standard))?;
    println!("{}: {:?} = {:.3?}", result.outcome, result.parameter_names, result.parameters);
    assert_eq!(result.outcome, Outcome::Converged);
    Ok(())
}
