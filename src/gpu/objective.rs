//! Data on the device as an objective that the host drives, one submit an evaluation.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use super::data::{GpuData, decode};
use super::shader::{Shape, encode_term};
use super::workspace::{Capacity, Dispatch, Job, Status, Tick, Workspace, most_runs};
use crate::error::Result;
use crate::math::batches::Batches;
use crate::objective::loss::{Model, Term};
use crate::objective::{Evaluations, Objective, Rows, Want};

/// A shader, a number of points, and their batches.
type Request = (Shape, usize, Option<Batches>);

pub struct GpuObjective<'a> {
    data: &'a GpuData<'a>,
    model: Model,
    prepared: HashMap<Request, (Workspace<'a>, Vec<Dispatch>)>,
}

impl GpuData<'_> {
    pub(super) fn shape(&self, model: Model, runs: usize, curvature: bool) -> Shape {
        // Four runs' sums of very wide data would not fit in a thread's registers.
        let is_tiled = runs > 1 && self.features <= 2048;
        Shape {
            dtype: self.dtype,
            features: self.features,
            intercept: model.intercept,
            loss: encode_term(model.term).0,
            is_tiled,
            curvature,
        }
    }
}

impl<'a> GpuObjective<'a> {
    /// Compiles the shaders for a single point, which is set-up and no part of a run's time.
    pub fn new(data: &'a GpuData<'a>, model: Model) -> Result<Self> {
        let mut objective = Self { data, model, prepared: HashMap::new() };
        objective.prepare(data.shape(model, 1, false), 1, None)?;
        Ok(objective)
    }

    fn prepare(
        &mut self,
        shape: Shape,
        runs: usize,
        batches: Option<Batches>,
    ) -> Result<&(Workspace<'a>, Vec<Dispatch>)> {
        if self.prepared.len() > 16 {
            self.prepared.clear();
        }
        Ok(match self.prepared.entry((shape, runs, batches)) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let capacity = Capacity { ticks: 1, state: (runs + 1) * shape.dimension(), trace: 0 };
                let workspace =
                    Workspace::new(self.data, shape, Job { runs: runs as u32, ..Job::default() }, batches, &capacity)?;
                workspace.write_reals(&workspace.problem, 0, [encode_term(self.model.term).1]);
                let pass = workspace.pass(batches, false)?;
                entry.insert((workspace, pass))
            }
        })
    }

    /// With a `base`, the points are directions, and each gradient is the Hessian there times its direction.
    fn average(
        &mut self,
        points: &[f64],
        base: Option<&[f64]>,
        rows: Rows,
        want: Want,
        out: &mut Evaluations,
    ) -> Result<()> {
        let (data, dimension, count) = (self.data, self.dimension(), rows.count(self.data.rows));
        let (batches, step) = match rows {
            Rows::All => (None, 0),
            Rows::Batch(batches, step) => (Some(batches), step),
        };
        let (shape, factor) =
            (data.shape(self.model, points.len() / dimension, base.is_some()), self.model.weight / count as f64);
        let mut slots = out.slots(points, dimension);
        for points in points.chunks(dimension * most_runs(data, shape, batches)) {
            let runs = points.len() / dimension;
            let (workspace, pass) = self.prepare(shape, runs, batches)?;
            let flags = if want == Want::Gradient { 0 } else { Tick::WITH_LOSS };
            workspace.write(&workspace.ticks, &[Tick::new(flags, batches, step, data.rows)]);
            workspace.write(
                &workspace.status,
                &vec![Status { key: batches.map_or(0, |batches| batches.key()), ..Status::default() }; runs],
            );
            workspace.write_reals(&workspace.state, 0, points.iter().chain(base.unwrap_or_default()).copied());
            let reads = [workspace.status_range(), (&workspace.partials, workspace.reals(0..runs * shape.width()))];
            let read = workspace.execute(pass, data.gpu.max_work, &reads)?;
            for status in bytemuck::pod_collect_to_vec::<u8, Status>(&read[0]) {
                workspace.require_rows(&status, count as u64)?;
            }
            for (sums, (_, loss, gradient)) in decode(data.dtype, &read[1]).chunks(shape.width()).zip(&mut slots) {
                *loss = factor * sums[dimension];
                gradient.iter_mut().zip(sums).for_each(|(entry, sum)| *entry = factor * sum);
            }
        }
        Ok(())
    }
}

impl Objective for GpuObjective<'_> {
    fn dimension(&self) -> usize {
        self.data.features + usize::from(self.model.intercept)
    }

    fn evaluate(&mut self, points: &[f64], rows: Rows, want: Want, out: &mut Evaluations) -> Result<()> {
        self.average(points, None, rows, want, out)
    }

    fn hessian(&mut self, point: &[f64]) -> Result<Vec<f64>> {
        let identity: Vec<_> =
            (0..point.len() * point.len()).map(|at| f64::from(at % (point.len() + 1) == 0)).collect();
        let mut out = Evaluations::default();
        self.average(&identity, Some(point), Rows::All, Want::Gradient, &mut out)?;
        Ok(out.gradients)
    }

    fn curvature(&mut self, direction: &[f64]) -> Result<Option<f64>> {
        if self.model.term != Term::Squared {
            return Ok(None);
        }
        let mut out = Evaluations::default();
        self.average(direction, Some(direction), Rows::All, Want::Loss, &mut out)?;
        Ok(Some(2.0 * out.losses[0]))
    }
}
