//! Large zeroed arrays: aligned for SIMD, on huge pages where possible, and refused if they cannot fit.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Range};

use bytemuck::Pod;
use memmap2::MmapMut;

use crate::error::{Error, Result};
use crate::math::digits::bytes;

const HUGE_PAGE: usize = 2 << 20;

pub struct Buffer<T> {
    pages: MmapMut,
    used: Range<usize>,
    element: PhantomData<T>,
}

impl<T: Pod> Buffer<T> {
    pub fn zeroed(length: usize) -> Result<Self> {
        let size = length.saturating_mul(size_of::<T>());
        require_memory(size as u64, "the data")?;
        // Only whole, aligned stretches can become huge pages. Address space that is never touched costs nothing.
        let alignment = if size >= HUGE_PAGE { HUGE_PAGE } else { 1 };
        let pages = MmapMut::map_anon(size.saturating_add(2 * (alignment - 1)))
            .map_err(|cause| Error::new(format!("cannot allocate {} for the data: {cause}", bytes(size as u64))))?;
        // Only a hint: it spares page faults, and the address translations of scattered batches.
        #[cfg(target_os = "linux")]
        let _ = pages.advise(memmap2::Advice::HugePage);
        let start = pages.as_ptr().align_offset(alignment);
        Ok(Self { pages, used: start..start + size, element: PhantomData })
    }
}

impl<T: Pod> Deref for Buffer<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.pages[self.used.clone()])
    }
}

impl<T: Pod> DerefMut for Buffer<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.pages[self.used.clone()])
    }
}

/// Fails if `size` more bytes would not fit in the memory that is available now.
pub fn require_memory(size: u64, purpose: &str) -> Result<()> {
    const NOT_WORTH_ASKING: u64 = 64 << 20;
    if size <= NOT_WORTH_ASKING {
        return Ok(());
    }
    // Where the system cannot be asked, the allocation itself is left to fail.
    let Ok(mut system) = sysinfo::System::new() else { return Ok(()) };
    system.refresh_memory();
    // A container's file cache can be reclaimed, so only its resident memory counts against it.
    let container = system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory.saturating_sub(limits.rss));
    let available = system.available_memory().min(container);
    if size > available {
        return Err(Error::new(format!(
            "{purpose} needs {} of memory, and {} is available",
            bytes(size),
            bytes(available)
        )));
    }
    Ok(())
}
