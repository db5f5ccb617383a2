//! An open device: its buffers, submits and reads, with every failure turned into an error.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, mpsc};

use wgpu::BufferUsages;

use super::adapter::{self, Adapter};
use super::shader::{Entry, Shape};
use crate::error::{Error, Result};

pub struct Gpu {
    pub adapter: Adapter,
    pub(super) device: wgpu::Device,
    pub(super) queue: wgpu::Queue,
    pub(super) layout: wgpu::BindGroupLayout,
    /// The largest buffer that a shader can see whole.
    pub(super) max_binding: u64,
    /// The most that the data may take, from `OCA_GPU_MEMORY`.
    pub(super) max_data: u64,
    /// The values that one dispatch may read: about a tenth of a second on a slow device of its kind.
    pub(super) max_work: u64,
    pipelines: Mutex<HashMap<(Shape, Entry), wgpu::ComputePipeline>>,
    /// The first failure, after which nothing on the device is trusted.
    fault: Arc<OnceLock<Fault>>,
    submits: AtomicU64,
}

enum Fault {
    OutOfMemory,
    Other(String),
}

impl Gpu {
    pub fn open() -> Result<Self> {
        let mut adapters = adapter::all();
        let adapter = adapters.swap_remove(adapter::choose(&adapters)?);
        let limits = adapter.handle.limits();
        let descriptor = wgpu::DeviceDescriptor {
            required_features: adapter.handle.features() & wgpu::Features::SHADER_F64,
            required_limits: limits.clone(),
            ..Default::default()
        };
        let (device, queue) = pollster::block_on(adapter.handle.request_device(&descriptor))
            .map_err(|cause| Error::new(format!("cannot open {adapter}: {cause}")))?;

        let fault = Arc::new(OnceLock::new());
        let (on_error, on_loss) = (fault.clone(), fault.clone());
        device.on_uncaptured_error(Arc::new(move |error| {
            on_error.get_or_init(|| match error {
                wgpu::Error::OutOfMemory { .. } => Fault::OutOfMemory,
                other => Fault::Other(format!("it refused a command: {other}")),
            });
        }));
        device.set_device_lost_callback(move |reason, message| {
            on_loss.get_or_init(|| Fault::Other(format!("the device was lost ({reason:?}) {message}")));
        });

        let binding = |binding: u32| {
            let kind = if binding < 2 {
                wgpu::BufferBindingType::Uniform
            } else {
                wgpu::BufferBindingType::Storage { read_only: binding < 6 }
            };
            let ty = wgpu::BindingType::Buffer { ty: kind, has_dynamic_offset: false, min_binding_size: None };
            wgpu::BindGroupLayoutEntry { binding, visibility: wgpu::ShaderStages::COMPUTE, ty, count: None }
        };
        let entries: Vec<_> = (0..10).map(binding).collect();
        let max_data = match std::env::var("OCA_GPU_MEMORY") {
            Ok(size) => {
                size.parse::<bytesize::ByteSize>()
                    .map_err(|_| Error::new(format!("OCA_GPU_MEMORY must be a size such as 4GB, not `{size}`")))?
                    .0
            }
            Err(_) => u64::MAX,
        };
        let gpu = Self {
            layout: device
                .create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries: &entries }),
            // A gigabyte keeps every index, in bytes too, well inside a signed 32-bit integer.
            max_binding: limits.max_storage_buffer_binding_size.min(limits.max_buffer_size).min(1 << 30),
            max_work: if adapter.is_software() { 1 << 24 } else { 1 << 28 },
            pipelines: Mutex::default(),
            submits: AtomicU64::new(0),
            adapter,
            device,
            queue,
            max_data,
            fault,
        };
        gpu.check().map(|()| gpu)
    }

    pub fn submits(&self) -> u64 {
        self.submits.load(Ordering::Relaxed)
    }

    pub(super) fn is_out_of_memory(&self) -> bool {
        matches!(self.fault.get(), Some(Fault::OutOfMemory))
    }

    pub(super) fn failure(&self, cause: impl std::fmt::Display) -> Error {
        let cause = match self.fault.get() {
            Some(Fault::OutOfMemory) => "it ran out of memory".into(),
            Some(Fault::Other(cause)) => cause.trim().to_owned(),
            None => cause.to_string(),
        };
        Error::new(format!("the GPU, {}, failed: {cause}", self.adapter.info.name))
            .help("try again with `--resume`, or use `--backend cpu`")
    }

    pub(super) fn check(&self) -> Result<()> {
        if self.fault.get().is_some() { Err(self.failure("")) } else { Ok(()) }
    }

    /// A zeroed buffer that shaders can bind, and the host can write and copy from.
    pub(super) fn buffer(&self, size: usize, usage: BufferUsages) -> Result<wgpu::Buffer> {
        let copies = if usage == BufferUsages::MAP_READ {
            BufferUsages::COPY_DST
        } else {
            BufferUsages::COPY_DST | BufferUsages::COPY_SRC
        };
        // No binding may be smaller than one element of its type.
        let size = size.max(128).next_multiple_of(16) as u64;
        let buffer = self.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size,
            usage: usage | copies,
            mapped_at_creation: false,
        });
        self.check().map(|()| buffer)
    }

    pub(super) fn pipeline(&self, shape: Shape, entry: Entry) -> Result<wgpu::ComputePipeline> {
        let mut pipelines = self.pipelines.lock().map_err(|cause| self.failure(cause))?;
        let pipeline = pipelines.entry((shape, entry)).or_insert_with(|| {
            let source = wgpu::ShaderModuleDescriptor {
                label: Some("oca"),
                source: wgpu::ShaderSource::Wgsl(shape.source().into()),
            };
            let checks =
                wgpu::ShaderRuntimeChecks { force_loop_bounding: false, ..wgpu::ShaderRuntimeChecks::checked() };
            // SAFETY: every loop in `shaders/` ends. naga's own loop counters would keep drivers from unrolling them.
            let module = unsafe { self.device.create_shader_module_trusted(source, checks) };
            let layout = wgpu::PipelineLayoutDescriptor {
                label: None,
                bind_group_layouts: &[Some(&self.layout)],
                immediate_size: 0,
            };
            self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: Some(entry.name()),
                layout: Some(&self.device.create_pipeline_layout(&layout)),
                module: &module,
                entry_point: Some(entry.name()),
                // Every shader writes its shared memory before reading it.
                compilation_options: wgpu::PipelineCompilationOptions {
                    zero_initialize_workgroup_memory: false,
                    constants: &[],
                },
                cache: None,
            })
        });
        self.check().map(|()| pipeline.clone())
    }

    pub(super) fn encoder(&self) -> wgpu::CommandEncoder {
        self.device.create_command_encoder(&Default::default())
    }

    /// Submits the commands and waits for them.
    pub(super) fn run(&self, encoder: wgpu::CommandEncoder, after_submit: impl FnOnce()) -> Result<()> {
        self.check()?;
        self.submits.fetch_add(1, Ordering::Relaxed);
        // wgpu panics here on some losses of the device.
        let waited = catch_unwind(AssertUnwindSafe(|| {
            self.queue.submit([encoder.finish()]);
            after_submit();
            self.device.poll(wgpu::PollType::wait_indefinitely())
        }));
        waited.map_err(|_| self.failure("the device was lost"))?.map_err(|cause| self.failure(cause))?;
        self.check()
    }

    /// Submits the commands, and then reads the first `size` bytes of `staging`.
    pub(super) fn run_and_read(
        &self,
        encoder: wgpu::CommandEncoder,
        staging: &wgpu::Buffer,
        size: u64,
    ) -> Result<Vec<u8>> {
        let (sender, receiver) = mpsc::channel();
        self.run(encoder, || staging.map_async(wgpu::MapMode::Read, ..size, move |mapped| drop(sender.send(mapped))))?;
        receiver.recv().map_err(|cause| self.failure(cause))?.map_err(|cause| self.failure(cause))?;
        let bytes = staging.get_mapped_range(..size).map_err(|cause| self.failure(cause))?.to_vec();
        staging.unmap();
        Ok(bytes)
    }
}
