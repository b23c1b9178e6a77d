//! The energy of processors without a sensor, from declared watts and measured CPU time.

use super::{CPU_ESTIMATE, Sensors, Sysroot, host};
use crate::{Absent, Counter, Device, Kind, Response, Sensor, SensorError, clock};
use hetcore::machine::DeclaredCpu;
use hetcore::units::{Joules, Seconds};

/// The kernel gives CPU time in steps of this length.
const TICK: Seconds = Seconds(0.01);

struct Estimate {
    root: Sysroot,
    name: String,
    declared: DeclaredCpu,
}

impl Sensor for Estimate {
    fn device(&self) -> Device {
        Device {
            // Its idle part grows at every read, so no result has to wait for it.
            counter: Some(Counter { update_period_s: Seconds(0.001), may_rest: true, ..Counter::default() }),
            response: Response { timing_error_s: TICK, ..Response::default() },
            estimated: true,
            ..Device::new("cpu", &self.name, Kind::Cpu, "estimate")
        }
    }

    fn energy(&mut self) -> Result<Joules, SensorError> {
        let busy =
            host::busy_time(&self.root).ok_or_else(|| SensorError("/proc/stat gives no CPU time".into()))?;
        Ok(self.declared.idle_w * clock::now() + self.declared.core_w * busy)
    }
}

pub fn add(found: &mut Sensors, declared: Option<DeclaredCpu>) {
    match declared {
        Some(declared) => {
            found.add(Estimate { root: found.root.clone(), name: found.machine.cpu.clone(), declared });
        }
        None => found.absent.push(Absent {
            what: CPU_ESTIMATE.into(),
            reason: "no power is declared for the processors".into(),
            cure: Some("put idle_w and core_w under [declared.cpu] in the machine file".into()),
            present: true,
        }),
    }
}
