//! The shaders against their CPU twins, and the guards against a device that fails.

use std::sync::Arc;

use super::cohort::Resident;
use super::device::Gpu;
use super::objective::GpuObjective;
use super::workspace::{Capacity, Job, Status, Tick, Workspace};
use crate::cpu::CpuObjective;
use crate::data::generate::{Generate, PerColumn};
use crate::data::scaled::Scaled;
use crate::data::scaling::Scale;
use crate::math::batches::{Batches, Sampling};
use crate::math::simd::Dtype;
use crate::math::vector::{distance, norm};
use crate::objective::loss::{Loss, Model};
use crate::objective::{Evaluations, Objective, Rows, Want};
use crate::optimizer::cohort::{self, Member, Recipe};
use crate::optimizer::monitor::Monitor;
use crate::optimizer::rule::Rule;
use crate::optimizer::schedule::Decay;
use crate::optimizer::stop::{Limits, Stop, StoppedBy};
use crate::optimizer::trace::{Thinning, Trace};
use crate::reference::design::{Analysed, Design};
use crate::reference::fit::Fit;
use crate::reference::problem::{Bounds, Kind, Problem, Statement};

include!("../../tests/support/gpu.rs");

fn gpu() -> Option<Gpu> {
    available(
        Gpu::open()
            .map_err(|error| error.to_string())
            .and_then(|gpu| if gpu.adapter.has_f64() { Ok(gpu) } else { Err("no f64".into()) }),
    )
}

fn design(rows: usize, columns: usize, labels: bool) -> Arc<Design> {
    let weights = Some(PerColumn::All(1.0 / (columns as f64).sqrt()));
    let generate =
        Generate { rows, columns: Some(columns), weights, intercept: 0.5, noise: 1.0, labels, ..Generate::default() };
    Arc::new(Design::new(Analysed::new(generate.dataset().unwrap()).unwrap(), Scale::None, true))
}

fn assert_close(actual: &[f64], expected: &[f64], tolerance: f64, context: impl std::fmt::Debug) {
    let error = distance(actual, expected);
    assert!(
        actual.len() == expected.len() && error <= tolerance * norm(expected),
        "{context:?}: off by {error} in {}",
        norm(expected)
    );
}

fn evaluated(f: &mut dyn Objective, points: &[f64], rows: Rows) -> Vec<f64> {
    let mut out = Evaluations::default();
    f.evaluate(points, rows, Want::Both, &mut out).unwrap();
    [out.losses, out.gradients].concat()
}

fn compare_objectives(gpu: &Gpu, data: &Scaled, loss: Loss, dtype: Dtype, point_count: usize) {
    let model = Model::new(loss, true, 0.0);
    let uploaded = gpu.upload(data, dtype).unwrap();
    let (mut device, mut host) =
        (GpuObjective::new(&uploaded, model).unwrap(), CpuObjective::new(&*data.raw, model, None).unwrap());
    let points: Vec<_> = (0..point_count * host.dimension())
        .map(|k| (k as f64).cos() * 10f64.powi((k / host.dimension()) as i32 - 1))
        .collect();
    let (tolerance, context) =
        (if dtype == Dtype::F64 { 1e-12 } else { 1e-5 }, (loss, dtype, data.raw.rows(), data.raw.features()));
    let batch = |size, sampling| Rows::Batch(Batches { size, sampling, seed: 9 }, 5_000_000_011);
    for rows in
        [Rows::All, batch(70, Sampling::Replacement), batch(2500, Sampling::Shuffle), batch(333, Sampling::Cyclic)]
    {
        assert_close(
            &evaluated(&mut device, &points, rows),
            &evaluated(&mut host, &points, rows),
            tolerance,
            (context, rows),
        );
    }
    if point_count > 1 {
        let point = &points[..host.dimension()];
        assert_close(&device.hessian(point).unwrap(), &host.hessian(point).unwrap(), tolerance, context);
        assert_close(
            device.curvature(point).unwrap().as_slice(),
            host.curvature(point).unwrap().as_slice(),
            tolerance,
            context,
        );
    }
}

#[test]
fn every_loss_and_sampling_matches_the_cpu_on_both_kernels_in_both_precisions() {
    let Some(gpu) = gpu() else { return };
    for columns in [3, 17] {
        let design = design(1500, columns, false);
        for (loss, dtype) in [Loss::Mse, Loss::Logistic, Loss::Huber(0.7)]
            .into_iter()
            .flat_map(|loss| [(loss, Dtype::F64), (loss, Dtype::F32)])
        {
            // The fifth point has margins in the thousands.
            compare_objectives(&gpu, &design.scaled, loss, dtype, 5);
        }
    }
}

#[test]
fn an_f32_gradient_over_ten_million_rows_keeps_five_digits_of_its_terms() {
    let Some(gpu) = gpu() else { return };
    let (design, model) = (design(10_000_000, 1, false), Model::new(Loss::HalfMse, true, 0.0));
    let uploaded = gpu.upload(&design.scaled, Dtype::F32).unwrap();
    // Far from the optimum the terms share a sign, which is the worst case for a sum.
    let point = [1000.0, 1000.0];
    let single = GpuObjective::new(&uploaded, model).unwrap().loss_and_gradient(&point).unwrap().1;
    let double = CpuObjective::new(&*design.scaled.raw, model, None).unwrap().loss_and_gradient(&point).unwrap().1;
    assert_close(&single, &double, 1e-6, "f32");
}

fn problem(design: Arc<Design>, loss: Loss, l2: f64, l1: f64, bounds: &Bounds) -> Problem<'static> {
    let names = ["intercept".to_owned()].into_iter().chain(design.data.dataset.features.clone()).collect();
    Problem::new(Statement::new(Kind::Fit(Fit::new(design, loss, l2).unwrap()), names, l1, bounds).unwrap(), &[])
        .unwrap()
}

fn plain(rows: usize, columns: usize) -> Problem<'static> {
    problem(design(rows, columns, false), Loss::HalfMse, 0.0, 0.0, &Bounds::new())
}

fn descent(step_size: f64, batches: Option<Batches>, iterations: u64) -> (Recipe, Stop) {
    (
        Recipe { rule: Rule::Gd, step_size, decay: None, batches },
        Stop { iterations: Some(iterations), ..Stop::default() },
    )
}

/// Runs a cohort on both backends, checks that they agree, and returns why each run stopped and when.
fn compare_cohorts(gpu: &Gpu, problem: &Problem, runs: &[(Recipe, Stop)]) -> Vec<(StoppedBy, u64)> {
    let (fit, landscape) = (problem.statement.fit().unwrap(), problem.landscape(Dtype::F64));
    let member = |(recipe, stop): &(Recipe, Stop)| {
        let trace = Trace { thinning: Thinning::AtMost(120), measures_now: false, samples: Vec::new() };
        let milestones = if runs.len() > 1 { vec![1e-1, 1e-2, 1e-4] } else { Vec::new() };
        Member {
            tag: 0,
            recipe: *recipe,
            point: problem.statement.start(None).unwrap(),
            monitor: Monitor::new(Limits::of(stop), trace, milestones),
        }
    };
    let mut on_device: Vec<_> = runs.iter().map(member).collect();
    let data = gpu.upload(&fit.design.scaled, Dtype::F64).unwrap();
    Resident { data: &data, model: fit.model, l2: fit.design.on_weights(fit.l2), landscape: &landscape }
        .run(&mut on_device, &|_| true, &mut |_| Ok(()))
        .unwrap();
    let compare = |(run, device): (&(Recipe, Stop), Member)| {
        let mut host = [member(run)];
        cohort::run(&mut *problem.statement.objective().unwrap(), &landscape, &mut host, &|_| true, &mut |_| Ok(()))
            .unwrap();
        let course = |Member { monitor, .. }: &Member| {
            let samples: Vec<_> = monitor
                .trace
                .samples
                .iter()
                .map(|sample| (sample.spent.iterations, sample.spent.epochs, sample.step_size))
                .collect();
            let crossings: Vec<_> = monitor.crossings.iter().map(|spent| spent.iterations).collect();
            (monitor.stopped_by, monitor.spent.evaluations, crossings, samples)
        };
        assert_eq!(course(&device), course(&host[0]), "{run:?}");
        for (device, host) in device.monitor.trace.samples.iter().zip(&host[0].monitor.trace.samples) {
            assert_close(&device.point, &host.point, 1e-10, (run, host.spent.iterations));
        }
        (device.monitor.stopped_by.unwrap(), device.monitor.spent.iterations)
    };
    runs.iter().zip(on_device).map(compare).collect()
}

#[test]
fn fixed_steps_match_the_cpu_at_awkward_sizes() {
    let Some(gpu) = gpu() else { return };
    let small = [1, 255, 257].into_iter().flat_map(|rows| [1, 3, 17, 300, 2000].map(|columns| (rows, columns)));
    for (rows, columns) in
        small.chain([(65_537, 1), (65_537, 3), (65_537, 17), (65_537, 300), (9000, 2000), (20_000_000, 1)])
    {
        let problem = plain(rows, columns);
        let batches = Batches { size: 100, sampling: Sampling::Replacement, seed: 1 };
        compare_cohorts(&gpu, &problem, &[descent(0.5 / problem.lipschitz(), None, 3)]);
        compare_cohorts(&gpu, &problem, &[descent(0.1 / problem.lipschitz(), Some(batches), 3)]);
    }
}

#[test]
fn two_hundred_thousand_sgd_steps_match_the_cpu_in_few_submits() {
    let Some(gpu) = gpu() else { return };
    let batches = Batches { size: 8, sampling: Sampling::Replacement, seed: 0 };
    assert_eq!(
        compare_cohorts(&gpu, &plain(1000, 1), &[descent(0.01, Some(batches), 200_000)]),
        [(StoppedBy::Iterations, 200_000)]
    );
    assert!(gpu.submits() <= 2000);
}

#[test]
fn a_sweep_stops_and_diverges_at_the_iterations_that_the_cpu_does() {
    let Some(gpu) = gpu() else { return };
    let tolerances = [
        Stop { gradient: Some(1e-5), ..Stop::default() },
        Stop { step: Some(1e-6), ..Stop::default() },
        Stop { gap: Some(1e-7), ..Stop::default() },
    ];
    let run = |k: usize| {
        (descent(0.004 * 1.9f64.powi(k as i32), None, 0).0, Stop { iterations: Some(900), ..tolerances[k % 3] })
    };
    for columns in [2, 70] {
        let mut endings = compare_cohorts(&gpu, &plain(700, columns), &(0..14).map(run).collect::<Vec<_>>());
        for reason in [StoppedBy::Iterations, StoppedBy::Gradient, StoppedBy::Step, StoppedBy::Gap, StoppedBy::Overflow]
        {
            assert!(endings.iter().any(|ending| ending.0 == reason), "{reason:?} in {endings:?}");
        }
        endings.dedup();
        assert!(endings.len() >= 10);
    }
}

#[test]
fn every_rule_decay_and_sampling_matches_the_cpu_under_penalties_and_bounds() {
    let Some(gpu) = gpu() else { return };
    let (momentum, beta2, epsilon) = (0.8, 0.99, 1e-3);
    let rules = [
        Rule::Gd,
        Rule::Momentum { momentum },
        Rule::Nesterov { momentum },
        Rule::Adagrad { epsilon },
        Rule::RmsProp { beta2, epsilon },
        Rule::Adam { beta1: 0.9, beta2, epsilon },
    ];
    let decays = [
        None,
        Some(Decay::Compound(1e-4)),
        Some(Decay::Inverse(0.01)),
        Some(Decay::Sqrt(0.1)),
        Some(Decay::Exponential(0.99)),
        Some(Decay::Cosine(400)),
    ];
    let bounded = Bounds::from([("x1".to_owned(), [0.0, 0.2])]);
    for problem in [
        problem(design(300, 3, true), Loss::Logistic, 0.01, 0.02, &bounded),
        problem(design(300, 12, false), Loss::Mse, 0.1, 0.05, &bounded),
    ] {
        for sampling in [None, Some(Sampling::Replacement), Some(Sampling::Shuffle), Some(Sampling::Cyclic)] {
            let run = |k: usize| {
                let batches = sampling.map(|sampling| Batches { size: 77, sampling, seed: k as u64 });
                (
                    Recipe { rule: rules[k], step_size: 0.01, decay: decays[k], batches },
                    Stop { iterations: Some(310), gradient: Some(0.03), ..Stop::default() },
                )
            };
            compare_cohorts(&gpu, &problem, &(0..6).map(run).collect::<Vec<_>>());
        }
    }
}

#[test]
fn split_data_split_dispatches_and_split_cohorts_match_the_cpu() {
    let Some(mut gpu) = gpu() else { return };
    (gpu.max_binding, gpu.max_work) = (100_000, 30_000);
    for columns in [2, 70] {
        let problem = plain(30_000 / columns, columns);
        compare_objectives(&gpu, &problem.statement.fit().unwrap().design.scaled, Loss::HalfMse, Dtype::F64, 1);
        for batches in [None, Some(Batches { size: 900, sampling: Sampling::Shuffle, seed: 2 })] {
            compare_cohorts(
                &gpu,
                &problem,
                &(1..40).map(|k| descent(0.01 * f64::from(k), batches, 2)).collect::<Vec<_>>(),
            );
        }
    }
}

#[test]
fn a_pass_of_more_workgroups_than_one_dispatch_allows_is_split() {
    let Some(mut gpu) = gpu() else { return };
    gpu.max_work = u64::MAX / 4;
    let (design, model) = (design(10, 1, false), Model::new(Loss::HalfMse, true, 0.0));
    let data = gpu.upload(&design.scaled, Dtype::F32).unwrap();
    let (shape, capacity) = (data.shape(model, 1, false), Capacity { ticks: 1, state: 4, trace: 0 });
    let batches = Some(Batches { size: 70_000 * shape.most_rows(None) as u32, sampling: Sampling::Cyclic, seed: 0 });
    let workspace = Workspace::new(&data, shape, Job { runs: 1, ..Job::default() }, batches, &capacity).unwrap();
    // The run is marked as stopped, so the device validates and launches every workgroup, and each returns at once.
    workspace.write(&workspace.ticks, &[Tick::new(0, batches, 0, 10)]);
    workspace.write(&workspace.status, &[Status { stopped: 1, ..Status::default() }]);
    let pass = workspace.pass(batches, false).unwrap();
    assert_eq!(pass.len(), 4, "two dispatches over the rows, and two folds");
    workspace.execute(&pass, u64::MAX, &[workspace.status_range()]).unwrap();
}

#[test]
fn a_shader_that_reads_too_few_rows_is_caught() {
    let Some(gpu) = gpu() else { return };
    let (design, model) = (design(5000, 1, false), Model::new(Loss::HalfMse, true, 0.0));
    let mut data = gpu.upload(&design.scaled, Dtype::F32).unwrap();
    data.chunks[0].rows.end -= 1;
    let error = GpuObjective::new(&data, model).unwrap().loss_and_gradient(&[0.0, 0.0]).unwrap_err();
    assert!(error.to_string().contains("read 4999 rows of 5000"), "{error}");
}

#[test]
fn a_lost_device_is_an_error_that_keeps_the_finished_runs() {
    let Some(gpu) = gpu() else { return };
    let problem = plain(100, 1);
    let (fit, landscape) = (problem.statement.fit().unwrap(), problem.landscape(Dtype::F64));
    let mut members = [5, 100_000].map(|iterations| {
        let (recipe, stop) = descent(1e-6, None, iterations);
        let trace = Trace { thinning: Thinning::Every(1000), measures_now: false, samples: Vec::new() };
        Member { tag: 0, recipe, point: vec![0.0; 2], monitor: Monitor::new(Limits::of(&stop), trace, Vec::new()) }
    });
    let data = gpu.upload(&fit.design.scaled, Dtype::F64).unwrap();
    let lose_it = |iteration| {
        if iteration > 5 {
            gpu.device.destroy();
        }
        true
    };
    let error = Resident { data: &data, model: fit.model, l2: vec![0.0; 2], landscape: &landscape }
        .run(&mut members, &lose_it, &mut |_| Ok(()))
        .unwrap_err();
    assert!(error.to_string().contains("lost"), "{error}");
    assert_eq!(members.map(|member| member.monitor.stopped_by), [Some(StoppedBy::Iterations), None]);
}

#[test]
fn a_refused_buffer_is_an_error_and_no_panic() {
    let Some(gpu) = gpu() else { return };
    let error = gpu.buffer(usize::MAX / 4, wgpu::BufferUsages::STORAGE).unwrap_err();
    assert!(error.to_string().contains("refused a command"), "{error}");
}
