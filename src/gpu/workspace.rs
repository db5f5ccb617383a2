//! The buffers of `shaders/bindings.wgsl` for a set of runs, and the dispatches that make a pass.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use wgpu::{Buffer, BufferUsages};

use super::data::{GpuData, encode};
use super::shader::{Entry, MAX_TRIPS, Shape, THREADS};
use crate::error::Result;
use crate::math::batches::Batches;

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Job {
    pub rows: u32,
    pub runs: u32,
    pub sampling: u32,
    pub decays: u32,
    pub milestones: u32,
    pub has_prox: u32,
    pub gap: u32,
    pub padding: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Tick {
    pub flags: u32,
    pub counter: u32,
    pub offset: u32,
    pub trace_slot: u32,
    pub span: u32,
}

impl Tick {
    pub const TEST: u32 = 1;
    pub const UPDATE: u32 = 2;
    pub const SAMPLED: u32 = 4;
    pub const DUE: u32 = 8;
    pub const WITH_LOSS: u32 = 16;
    pub const UNTRACED: u32 = u32::MAX;

    /// A pass over batch `step` of `batches`, or over all rows.
    pub fn new(flags: u32, batches: Option<Batches>, step: u64, rows: usize) -> Self {
        let (counter, offset) = batches.map_or((0, 0), |batches| batches.position(step, rows as u32));
        let flags = flags | if batches.is_some() { Self::SAMPLED } else { 0 };
        Self { flags, counter, offset, trace_slot: Self::UNTRACED, span: 1 }
    }

    pub fn has(&self, flag: u32) -> bool {
        self.flags & flag != 0
    }
}

#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Status {
    pub rule: u32,
    pub decay: u32,
    pub key: u32,
    pub budget: u32,
    pub is_tested: u32,
    pub stopped: u32,
    pub crossed: u32,
    pub tick: u32,
    pub ticks_taken: u32,
    pub updates: u32,
    pub rows_read: u32,
}

/// Numbers in a `Recipe`, before the coordinates of a `Problem`, and in each `Coordinate`.
pub const RECIPE: usize = 10;
pub const PROBLEM: usize = 5;
pub const COORDINATE: usize = 6;

const MAX_WORKGROUPS: usize = 65_535;
/// What a dispatch costs however little it does, in values read.
const DISPATCH_WORK: u64 = 20_000;

pub struct Dispatch {
    pipeline: wgpu::ComputePipeline,
    bindings: wgpu::BindGroup,
    groups: [usize; 3],
    /// Values read, for each tick that it takes.
    pub work: u64,
}

/// How many numbers or ticks the variable buffers hold.
pub struct Capacity {
    pub ticks: usize,
    pub state: usize,
    pub trace: usize,
}

pub struct Workspace<'a> {
    pub data: &'a GpuData<'a>,
    pub shape: Shape,
    pub job: Job,
    job_buffer: Buffer,
    pub ticks: Buffer,
    pub recipes: Buffer,
    pub problem: Buffer,
    pub status: Buffer,
    pub state: Buffer,
    pub partials: Buffer,
    pub trace: Buffer,
    staging: Buffer,
}

/// The workgroups of a pass over one chunk.
struct Stretch {
    chunk: usize,
    count: usize,
    per_group: usize,
}

fn stretches(data: &GpuData, shape: Shape, batches: Option<Batches>) -> Vec<Stretch> {
    let per_group = shape.group_rows(
        batches.map_or(data.rows, |batches| batches.size as usize),
        batches.map(|batches| batches.sampling),
    );
    // Each chunk draws the whole batch, and sums the rows that it holds.
    let count = |chunk: usize| batches.map_or(data.chunks[chunk].rows.len(), |batches| batches.size as usize);
    (0..data.chunks.len()).map(|chunk| Stretch { chunk, count: count(chunk), per_group }).collect()
}

/// The slots of each level of a pass's tree. The last is slot 0.
fn levels(data: &GpuData, shape: Shape, batches: Option<Batches>) -> Vec<Range<usize>> {
    let mut count: usize =
        stretches(data, shape, batches).iter().map(|stretch| stretch.count.div_ceil(stretch.per_group)).sum();
    let (mut levels, mut next) = (Vec::new(), 1);
    while count > 1 {
        levels.push(next..next + count);
        (next, count) = (next + count, count.div_ceil(shape.fan_in()));
    }
    levels.push(0..1);
    levels
}

fn slots(data: &GpuData, shape: Shape, batches: Option<Batches>) -> usize {
    [None, batches]
        .into_iter()
        .flat_map(|batches| levels(data, shape, batches))
        .map(|level| level.end)
        .max()
        .unwrap_or(1)
}

/// The most runs that one workspace should hold.
pub fn most_runs(data: &GpuData, shape: Shape, batches: Option<Batches>) -> usize {
    let per_run = slots(data, shape, batches).max(8) * shape.width() * shape.dtype.bytes();
    (data.gpu.max_binding.min(256 << 20) as usize / per_run).clamp(1, 4096)
}

impl<'a> Workspace<'a> {
    pub fn new(
        data: &'a GpuData<'a>,
        shape: Shape,
        job: Job,
        batches: Option<Batches>,
        capacity: &Capacity,
    ) -> Result<Self> {
        let (gpu, runs, real) = (data.gpu, job.runs as usize, shape.dtype.bytes());
        let job = Job { rows: data.rows as u32, sampling: batches.map_or(0, |batches| batches.sampling as u32), ..job };
        let storage = |size| gpu.buffer(size, BufferUsages::STORAGE);
        let schedule = job.milestones as usize + capacity.ticks * job.decays as usize;
        let read_back = (capacity.state + capacity.trace + runs * shape.width()) * real + runs * size_of::<Status>();
        let workspace = Self {
            job_buffer: gpu.buffer(size_of::<Job>(), BufferUsages::UNIFORM)?,
            ticks: storage(capacity.ticks * size_of::<Tick>())?,
            recipes: storage(runs * RECIPE * real)?,
            problem: storage((PROBLEM + COORDINATE * shape.dimension() + schedule + 1) * real)?,
            status: storage(runs * size_of::<Status>())?,
            state: storage(capacity.state * real)?,
            partials: storage(slots(data, shape, batches) * runs * shape.width() * real)?,
            trace: storage(capacity.trace * real)?,
            staging: gpu.buffer(read_back, BufferUsages::MAP_READ)?,
            data,
            shape,
            job,
        };
        workspace.write(&workspace.job_buffer, &[job]);
        Ok(workspace)
    }

    pub fn write<T: Pod>(&self, buffer: &Buffer, values: &[T]) {
        self.data.gpu.queue.write_buffer(buffer, 0, bytemuck::cast_slice(values));
    }

    /// Writes numbers in the shader's precision, from its `first` number on.
    pub fn write_reals(&self, buffer: &Buffer, first: usize, values: impl IntoIterator<Item = f64>) {
        let dtype = self.shape.dtype;
        self.data.gpu.queue.write_buffer(buffer, (first * dtype.bytes()) as u64, &encode(dtype, values));
    }

    /// `slice` is the `begin`, `count`, `per_group` and `slot` of a `Slice`.
    fn dispatch(
        &self,
        entry: Entry,
        chunk: usize,
        slice: [usize; 4],
        groups: [usize; 3],
        work: usize,
    ) -> Result<Dispatch> {
        let (gpu, chunk) = (self.data.gpu, &self.data.chunks[chunk]);
        let uniform = gpu.buffer(32, BufferUsages::UNIFORM)?;
        let fields: Vec<_> =
            [chunk.rows.start, chunk.rows.len()].into_iter().chain(slice).map(|field| field as u32).collect();
        self.write(&uniform, &fields);
        let Self { job_buffer, ticks, recipes, problem, status, state, partials, trace, .. } = self;
        let buffers = [job_buffer, &uniform, &chunk.buffer, ticks, recipes, problem, status, state, partials, trace];
        let entries: Vec<_> = (0..)
            .zip(buffers)
            .map(|(binding, buffer)| wgpu::BindGroupEntry { binding, resource: buffer.as_entire_binding() })
            .collect();
        let bindings = gpu.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &gpu.layout,
            entries: &entries,
        });
        Ok(Dispatch { pipeline: gpu.pipeline(self.shape, entry)?, bindings, groups, work: work as u64 + DISPATCH_WORK })
    }

    /// The dispatches that sum a batch or all rows into slot 0, and then end the tick if `advances`.
    pub fn pass(&self, batches: Option<Batches>, advances: bool) -> Result<Vec<Dispatch>> {
        let (shape, runs) = (self.shape, self.job.runs as usize);
        let levels = levels(self.data, shape, batches);
        let (mut dispatches, mut slot) = (Vec::new(), levels[0].start);
        for Stretch { chunk, count, per_group } in stretches(self.data, shape, batches) {
            let per_row = (shape.features + 1) * runs;
            let most = per_group * (self.data.gpu.max_work as usize / (per_group * per_row)).clamp(1, MAX_WORKGROUPS);
            for begin in (0..count).step_by(most) {
                let count = most.min(count - begin);
                let groups = [runs.div_ceil(shape.tile()), count.div_ceil(per_group), 1];
                dispatches.push(self.dispatch(
                    Entry::SumRows,
                    chunk,
                    [begin, count, per_group, slot],
                    groups,
                    count * per_row,
                )?);
                slot += groups[1];
            }
        }
        let fold = |level: &[Range<usize>]| [level[0].start, level[0].len(), shape.fan_in(), level[1].start];
        let mut folds: Vec<_> = levels.windows(2).collect();
        let left_to_advance = folds.pop_if(|_| advances && shape.width() <= THREADS).map_or([0; 4], fold);
        for level in folds {
            let groups = [runs, level[1].len(), shape.width().div_ceil(shape.fold_columns())];
            dispatches.push(self.dispatch(
                Entry::FoldPartials,
                0,
                fold(level),
                groups,
                level[0].len() * runs * shape.width(),
            )?);
        }
        if advances {
            dispatches.push(self.dispatch(Entry::Advance, 0, left_to_advance, [runs, 1, 1], self.advance_work())?);
        }
        Ok(dispatches)
    }

    fn advance_work(&self) -> usize {
        self.job.runs as usize * (8 * self.shape.width() + 1000)
    }

    /// The dispatch that loops over mini-batch steps, and the most that it may take, if one workgroup can sum a batch.
    pub fn looping(&self, batches: Batches) -> Result<Option<(Dispatch, usize)>> {
        let (shape, runs, size) = (self.shape, self.job.runs as usize, batches.size as usize);
        // With few runs, a large batch is better spread over the device.
        let is_small = size * shape.width() <= (1 << 15) * runs.min(64);
        if self.data.chunks.len() > 1 || size > shape.most_rows(Some(batches.sampling)) || !is_small {
            return Ok(None);
        }
        let work = size * (shape.features + 1) * runs + self.advance_work();
        let trips = (MAX_TRIPS - self.job.milestones as usize) / shape.step_trips(size, batches.sampling);
        let dispatch = self.dispatch(Entry::SampleAndAdvance, 0, [0, size, size, 0], [runs, 1, 1], 0)?;
        Ok(Some((Dispatch { work: work as u64, ..dispatch }, trips.min(self.data.gpu.max_work as usize / work).max(1))))
    }

    /// Runs the dispatches, in as many submits as keep each under `budget`, and reads ranges of bytes back.
    pub fn execute<'d>(
        &self,
        dispatches: impl IntoIterator<Item = &'d Dispatch>,
        budget: u64,
        reads: &[(&Buffer, Range<usize>)],
    ) -> Result<Vec<Vec<u8>>> {
        let (gpu, mut dispatches) = (self.data.gpu, dispatches.into_iter().peekable());
        let mut encoder = loop {
            let (mut encoder, mut work) = (gpu.encoder(), 0);
            let mut pass = encoder.begin_compute_pass(&Default::default());
            while let Some(dispatch) = dispatches.next_if(|next| work == 0 || work + next.work <= budget) {
                pass.set_pipeline(&dispatch.pipeline);
                pass.set_bind_group(0, &dispatch.bindings, &[]);
                let [x, y, z] = dispatch.groups.map(|count| count as u32);
                pass.dispatch_workgroups(x, y, z);
                work += dispatch.work;
            }
            drop(pass);
            if dispatches.peek().is_none() {
                break encoder;
            }
            gpu.run(encoder, || ())?;
        };
        let mut size = 0;
        for (buffer, range) in reads {
            encoder.copy_buffer_to_buffer(buffer, range.start as u64, &self.staging, size, range.len() as u64);
            size += range.len() as u64;
        }
        let mut bytes = &gpu.run_and_read(encoder, &self.staging, size)?[..];
        Ok(reads.iter().map(|(_, range)| bytes.split_off(..range.len()).unwrap_or_default().to_vec()).collect())
    }

    pub fn status_range(&self) -> (&Buffer, Range<usize>) {
        (&self.status, 0..self.job.runs as usize * size_of::<Status>())
    }

    /// The bytes of a range of numbers.
    pub fn reals(&self, numbers: Range<usize>) -> Range<usize> {
        numbers.start * self.shape.dtype.bytes()..numbers.end * self.shape.dtype.bytes()
    }

    /// Fails unless the shader read as many rows as it was told to. Its count wraps at 2³².
    pub fn require_rows(&self, status: &Status, expected: u64) -> Result<()> {
        if status.rows_read != expected as u32 {
            return Err(self.data.gpu.failure(format!(
                "a shader read {} rows of {expected}, so its result was discarded",
                status.rows_read
            )));
        }
        Ok(())
    }
}
