//! A dataset on the device: scaled, dense, in the run's precision, and split to fit its bindings.

use rayon::prelude::*;
use wgpu::BufferUsages;

use super::device::Gpu;
use super::shader::MAX_FEATURES;
use crate::data::buffer::require_memory;
use crate::data::scaled::Scaled;
use crate::error::{Error, Result};
use crate::math::digits::{bytes, counted};
use crate::math::simd::{Dtype, Real};

pub struct GpuData<'a> {
    pub(super) gpu: &'a Gpu,
    pub(super) dtype: Dtype,
    pub(super) rows: usize,
    pub(super) features: usize,
    pub(super) chunks: Vec<Chunk>,
}

pub(super) struct Chunk {
    pub buffer: wgpu::Buffer,
    pub rows: std::ops::Range<usize>,
}

impl Gpu {
    /// Fails for data that is known not to fit, before any of it is sent.
    pub fn admit(&self, data: &Scaled, dtype: Dtype) -> Result<()> {
        let name = &self.adapter.info.name;
        if dtype == Dtype::F64 && !self.adapter.has_f64() {
            return Err(Error::setting("dtype", format!("{name} has no f64"))
                .help("set `dtype = \"f32\"`, or leave `dtype` out"));
        }
        if data.raw.features() > MAX_FEATURES {
            let (most, features) =
                (counted(MAX_FEATURES as u64, "feature"), counted(data.raw.features() as u64, "feature"));
            let size = bytes(dense_size(data, dtype));
            let message = format!(
                "the GPU backend needs dense data of at most {most}, and this has {features} ({size} when dense)"
            );
            return Err(
                Error::setting("backend", message).help("use `backend = \"cpu\"`, which keeps sparse data sparse")
            );
        }
        if dense_size(data, dtype) > self.max_data {
            return Err(self.too_large(data, dtype, &format!("OCA_GPU_MEMORY allows {}", bytes(self.max_data))));
        }
        if self.adapter.info.device_type != wgpu::DeviceType::DiscreteGpu {
            let purpose = format!("{name} shares the host's memory, where a dense copy of the data");
            require_memory(dense_size(data, dtype), &purpose).map_err(|error| error.or_key("backend"))?;
        }
        Ok(())
    }

    fn too_large(&self, data: &Scaled, dtype: Dtype, room: &str) -> Error {
        let (size, dense) =
            (bytes(dense_size(data, dtype)), if data.raw.is_sparse() { ", where it must be dense" } else { "" });
        let halve = if dtype == Dtype::F64 { "`dtype = \"f32\"`, which halves it, " } else { "" };
        Error::setting("backend", format!("the data needs {size} on the GPU{dense}, and {room}"))
            .help(format!("try {halve}fewer rows with `head`, or `backend = \"cpu\"`"))
    }

    pub fn upload(&self, data: &Scaled, dtype: Dtype) -> Result<GpuData<'_>> {
        self.admit(data, dtype)?;
        let (rows, features) = (data.raw.rows(), data.raw.features());
        let row_bytes = (features + 1) * dtype.bytes();
        let (chunk_rows, piece_rows) = (self.max_binding as usize / row_bytes, (16 << 20) / row_bytes);
        let mut chunks = Vec::new();
        for first in (0..rows).step_by(chunk_rows) {
            let end = rows.min(first + chunk_rows);
            let fill = || {
                let buffer = self.buffer((end - first) * row_bytes, BufferUsages::STORAGE)?;
                // Piece by piece, so that the host never holds a second copy of the data.
                for start in (first..end).step_by(piece_rows) {
                    let (piece, offset) = (start..end.min(start + piece_rows), ((start - first) * row_bytes) as u64);
                    match dtype {
                        Dtype::F64 => {
                            self.queue.write_buffer(&buffer, offset, bytemuck::cast_slice(&pack::<f64>(data, piece)))
                        }
                        Dtype::F32 => {
                            self.queue.write_buffer(&buffer, offset, bytemuck::cast_slice(&pack::<f32>(data, piece)))
                        }
                    }
                    self.run(self.encoder(), || ())?;
                }
                Ok(buffer)
            };
            let buffer = fill().map_err(|error| {
                let room =
                    format!("{} ran out of memory after {}", self.adapter.info.name, bytes((first * row_bytes) as u64));
                if self.is_out_of_memory() { self.too_large(data, dtype, &room) } else { error }
            })?;
            chunks.push(Chunk { buffer, rows: first..end });
        }
        Ok(GpuData { gpu: self, dtype, rows, features, chunks })
    }
}

fn dense_size(data: &Scaled, dtype: Dtype) -> u64 {
    data.raw.rows() as u64 * (data.raw.features() as u64 + 1) * dtype.bytes() as u64
}

/// Each row's scaled features, then its target.
fn pack<T: Real>(data: &Scaled, rows: std::ops::Range<usize>) -> Vec<T> {
    let features = data.raw.features();
    let mut packed = vec![T::default(); rows.len() * (features + 1)];
    packed.par_chunks_mut(features + 1).zip(rows).with_min_len(256).for_each(|(values, row)| {
        if data.raw.is_sparse() {
            (0..features).for_each(|j| values[j] = T::of(data.scaling.apply(j, 0.0)));
        }
        data.raw.for_each_entry(row, |j, value| values[j] = T::of(data.scaling.apply(j, value)));
        values[features] = T::of(data.raw.targets()[row]);
    });
    packed
}

/// Numbers as the device stores them.
pub(super) fn encode(dtype: Dtype, values: impl IntoIterator<Item = f64>) -> Vec<u8> {
    match dtype {
        Dtype::F64 => values.into_iter().flat_map(f64::to_ne_bytes).collect(),
        Dtype::F32 => values.into_iter().flat_map(|value| (value as f32).to_ne_bytes()).collect(),
    }
}

pub(super) fn decode(dtype: Dtype, bytes: &[u8]) -> Vec<f64> {
    match dtype {
        Dtype::F64 => bytes.as_chunks().0.iter().map(|bytes| f64::from_ne_bytes(*bytes)).collect(),
        Dtype::F32 => bytes.as_chunks().0.iter().map(|bytes| f32::from_ne_bytes(*bytes).into()).collect(),
    }
}
