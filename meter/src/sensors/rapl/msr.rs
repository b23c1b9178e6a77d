//! RAPL through the model-specific registers, for processors that are newer than their kernel.

use super::{Counters, Domain, Processor, Refusal, counter};
use crate::SensorError;
use crate::sensors::sysroot::{field, read_start};
use hetcore::units::Joules;
use rustix::fs::{Mode, OFlags};
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

pub const SOURCE: &str = "msr";
pub const FIRST_DEVICE: &str = "/dev/cpu/0/msr";

struct Registers {
    unit: u64,
    counters: &'static [(Domain, u64)],
}

const INTEL: Registers = Registers {
    unit: 0x606,
    counters: &[
        (Domain::Package, 0x611),
        (Domain::Cores, 0x639),
        (Domain::Graphics, 0x641),
        (Domain::Memory, 0x619),
        (Domain::Platform, 0x64d),
    ],
};
const AMD: Registers = Registers { unit: 0xc001_0299, counters: &[(Domain::Package, 0xc001_029b)] };

/// The joules in one tick. Some of Intel's family 6 do not go by their unit register.
fn tick(unit_register: u32, domain: Domain, family_6_model: Option<u32>) -> f64 {
    let exponent = (unit_register >> 8 & 0x1f) as i32;
    match (family_6_model, domain) {
        // Haswell to Ice Lake servers, and Xeon Phi.
        (Some(0x3f | 0x4f | 0x55 | 0x56 | 0x57 | 0x6a | 0x6c | 0x85), Domain::Memory) => 2f64.powi(-16),
        // Sapphire Rapids and Emerald Rapids.
        (Some(0x8f | 0xcf), Domain::Platform) => 1.0,
        // Silvermont and Airmont.
        (Some(0x37 | 0x4a | 0x4c | 0x5a), _) => 2f64.powi(exponent) / 1e6,
        _ => 2f64.powi(-exponent),
    }
}

/// The low half of a register, which is all that a counter uses.
fn read(device: &File, register: u64) -> io::Result<u32> {
    let mut bytes = [0; 8];
    device.read_exact_at(&mut bytes, register)?;
    Ok(u64::from_le_bytes(bytes) as u32)
}

fn open_device(processor: &Processor, cpu: u16) -> Result<File, Refusal> {
    let path = processor.root.path(format!("/dev/cpu/{cpu}/msr"));
    let opened = rustix::fs::open(&path, OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NONBLOCK, Mode::empty());
    opened.map(File::from).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound if cpu == 0 => Refusal::lacking(
            format!("there is no {FIRST_DEVICE}"),
            processor.should_have_rapl().then_some("sudo modprobe msr, and run as root"),
        ),
        io::ErrorKind::PermissionDenied if processor.is_virtual() => {
            Refusal::lacking("only root may read the registers, and a guest's seldom count", None)
        }
        // Loading the kernel's own driver is the better cure, so that one comes first.
        io::ErrorKind::PermissionDenied => {
            Refusal::lacking("only root may read the registers", Some("run as root"))
        }
        _ => Refusal::barred(format!("cannot open {}: {error}", path.display()), None),
    })
}

pub fn open(processor: &Processor) -> Result<Counters, Refusal> {
    open_device(processor, 0)?;
    let registers = if processor.is_amd() { AMD } else { INTEL };
    let is_family_6 = !processor.is_amd() && field(&processor.info, "cpu family") == Some("6");
    let model = field(&processor.info, "model").and_then(|model| model.parse().ok()).filter(|_| is_family_6);
    let online =
        read_start(&processor.root.path("/sys/devices/system/cpu/online")).unwrap_or_else(|_| "0".into());
    let mut counters = Counters::default();
    for (index, (cpu, number)) in processor.one_of_each_package(&online).into_iter().enumerate() {
        let device = Arc::new(open_device(processor, cpu)?);
        // As for the kernel, a register that fails or holds zero is not there.
        let present = |register| read(&device, register).ok().filter(|&value| value != 0);
        let Some(unit) = present(registers.unit) else { continue };
        for &(domain, register) in registers.counters {
            if present(register).is_none() || (domain == Domain::Platform && index > 0) {
                continue;
            }
            let (tick, device) = (tick(unit, domain, model), device.clone());
            let read = move || match read(&device, register) {
                Ok(ticks) => Ok(f64::from(ticks) * tick),
                Err(error) => Err(SensorError(format!("cannot read register {register:#x}: {error}"))),
            };
            let wrap = Joules(2f64.powi(32) * tick);
            counters.sensors.push(counter(
                processor.device(SOURCE, domain, &number),
                Some(wrap),
                Box::new(read),
            ));
        }
    }
    if counters.sensors.is_empty() {
        Err(Refusal::lacking("the energy registers are empty", None))
    } else {
        Ok(counters)
    }
}
