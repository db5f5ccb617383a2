//! The machine's graphics adapters, and the choice among them.

use std::fmt;

use wgpu::{DeviceType, PowerPreference};

use crate::error::{Error, Result, list};

pub struct Adapter {
    pub handle: wgpu::Adapter,
    pub info: wgpu::AdapterInfo,
}

const INSTALL: &str = "install your card's driver with Vulkan support. To try the shaders without a card, install lavapipe \
    (Debian and Ubuntu: `sudo apt install mesa-vulkan-drivers libvulkan1`). Or run with `--backend cpu`";

/// Every adapter that `WGPU_BACKEND` allows and that can run compute shaders, the preferred first.
pub fn all() -> Vec<Adapter> {
    let descriptor = wgpu::InstanceDescriptor::new_without_display_handle_from_env();
    let backends = descriptor.backends;
    let handles = pollster::block_on(wgpu::Instance::new(descriptor).enumerate_adapters(backends));
    let computes = |handle: &wgpu::Adapter| {
        handle.get_downlevel_capabilities().flags.contains(wgpu::DownlevelFlags::COMPUTE_SHADERS)
    };
    let mut adapters: Vec<_> =
        handles.into_iter().filter(computes).map(|handle| Adapter { info: handle.get_info(), handle }).collect();
    adapters.sort_by_key(|adapter| (rank(adapter.info.device_type, PowerPreference::from_env()), !adapter.has_f64()));
    adapters
}

fn rank(kind: DeviceType, preference: Option<PowerPreference>) -> u8 {
    match kind {
        DeviceType::IntegratedGpu if preference == Some(PowerPreference::LowPower) => 0,
        DeviceType::DiscreteGpu => 1,
        DeviceType::IntegratedGpu => 2,
        DeviceType::VirtualGpu | DeviceType::Other => 3,
        DeviceType::Cpu => 4,
    }
}

/// The position of the adapter to use: the first, or the first that `WGPU_ADAPTER_NAME` matches.
pub fn choose(adapters: &[Adapter]) -> Result<usize> {
    if adapters.is_empty() {
        let restriction =
            std::env::var("WGPU_BACKEND").map(|backend| format!(" for WGPU_BACKEND={backend}")).unwrap_or_default();
        return Err(Error::new(format!("no GPU adapter was found{restriction}")).help(INSTALL));
    }
    let wanted = std::env::var("WGPU_ADAPTER_NAME").unwrap_or_default();
    adapters.iter().position(|adapter| adapter.info.name.to_lowercase().contains(&wanted.to_lowercase())).ok_or_else(
        || {
            Error::new(format!("no GPU adapter matches WGPU_ADAPTER_NAME={wanted}"))
                .help(format!("the adapters are {}", list(adapters.iter().map(|adapter| &adapter.info.name))))
        },
    )
}

impl Adapter {
    pub fn has_f64(&self) -> bool {
        self.handle.features().contains(wgpu::Features::SHADER_F64)
    }

    pub fn is_software(&self) -> bool {
        self.info.device_type == DeviceType::Cpu
    }
}

impl fmt::Display for Adapter {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let kind = match self.info.device_type {
            DeviceType::DiscreteGpu => "discrete GPU",
            DeviceType::IntegratedGpu => "integrated GPU",
            DeviceType::VirtualGpu => "virtual GPU",
            DeviceType::Other => "GPU",
            DeviceType::Cpu => "software device, slower than the CPU backend",
        };
        let precision = if self.has_f64() { "f64 and f32" } else { "f32 only" };
        write!(f, "{} ({:?}; {precision}; {kind})", self.info.name, self.info.backend)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_real_gpu_comes_before_a_software_one_at_any_power_preference() {
        let order = |preference| {
            let mut kinds = [DeviceType::Cpu, DeviceType::IntegratedGpu, DeviceType::DiscreteGpu];
            kinds.sort_by_key(|kind| rank(*kind, preference));
            kinds
        };
        assert_eq!(order(None), [DeviceType::DiscreteGpu, DeviceType::IntegratedGpu, DeviceType::Cpu]);
        assert_eq!(
            order(Some(PowerPreference::LowPower)),
            [DeviceType::IntegratedGpu, DeviceType::DiscreteGpu, DeviceType::Cpu]
        );
    }
}
