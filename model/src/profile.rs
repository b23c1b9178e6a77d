//! What a device can do.

use crate::features::Operations;
use hetcore::units::Seconds;
use serde::{Deserialize, Serialize};

/// The nanoseconds for which one operation of each kind occupies one lane.
pub type Costs = Operations;

/// A device's side of the roofline.
///
/// The constructors give typical figures for a kind of device. They lean towards the host, because a loop
/// that is wrongly kept there costs nothing that it did not cost before.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    /// The work items that it takes to keep the whole device busy.
    pub lanes: f64,
    /// The cost of operations.
    pub costs: Costs,
    /// How much faster [regular](Operations::are_regular) code runs, through vector instructions.
    pub vector_gain: f64,
    /// Bytes per second from its main memory.
    pub memory_bandwidth: f64,
    /// Bytes per second to and from the program's memory; `None` if it works there directly.
    pub transfer_bandwidth: Option<f64>,
    /// The cost of each launch.
    pub launch: Seconds,
    /// The cost of each call, whatever it launches.
    pub call: Seconds,
    /// The cost of loading the driver and opening the device, once in a process.
    pub open: Seconds,
    /// The cost of building or loading a program, once in a process.
    pub build: Seconds,
}

const CORE: Costs = Costs {
    integer: 0.04,
    single: 0.1,
    double: 0.12,
    divisions: 1.0,
    math: 8.0,
    branches: 0.15,
    atomics: 0.3,
    accesses: 0.06,
    uncoalesced: 0.0,
    strided: 0.6,
};

impl Profile {
    /// The original loops, on so many threads.
    pub fn host(threads: u32) -> Self {
        let lanes = f64::from(threads.max(1));
        Self {
            lanes,
            costs: CORE,
            vector_gain: 1.0,
            memory_bandwidth: 12e9 * lanes.sqrt(),
            transfer_bandwidth: None,
            launch: Seconds(0.0),
            call: Seconds(0.0),
            open: Seconds(0.0),
            build: Seconds(0.0),
        }
    }

    /// An OpenCL device on so many of the host's cores.
    pub fn cpu(cores: u32) -> Self {
        // Kernels run slower than the original loops, and their libm much slower.
        let mut costs = Costs { atomics: 10.0 * f64::from(cores), math: 24.0, ..Costs::default() };
        costs.add(&CORE, 1.7);
        Self {
            costs,
            // Results are backed up before they are overwritten in place.
            transfer_bandwidth: Some(8e9),
            launch: Seconds(40e-6),
            call: Seconds(300e-6),
            open: Seconds(0.1),
            build: Seconds(0.15),
            ..Self::host(cores)
        }
    }

    /// A discrete GPU with so many multiprocessors.
    pub fn gpu(compute_units: u32) -> Self {
        let units = f64::from(compute_units.max(1));
        let costs = Costs {
            integer: 3.0,
            single: 2.0,
            double: 5.0,
            divisions: 40.0,
            math: 100.0,
            branches: 6.0,
            atomics: 2000.0,
            accesses: 20.0,
            uncoalesced: 100.0,
            strided: 0.0,
        };
        Self {
            lanes: 256.0 * units,
            costs,
            vector_gain: 1.0,
            memory_bandwidth: 12e9 * units,
            transfer_bandwidth: Some(10e9),
            launch: Seconds(6e-6),
            call: Seconds(400e-6),
            open: Seconds(0.6),
            build: Seconds(0.05),
        }
    }
}
