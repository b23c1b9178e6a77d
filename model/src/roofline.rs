//! A kernel takes as long as the slower of its arithmetic and its memory traffic.

use crate::features::{Features, KernelFeatures, Operations};
use crate::profile::Profile;
use hetcore::units::Seconds;

/// The time of one call on a device that is open and has the program.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Prediction {
    /// Kernels and their launches.
    pub compute: Seconds,
    /// Transfers, and the fixed cost of a call.
    pub transfer: Seconds,
}

impl Prediction {
    /// Both parts.
    pub fn total(self) -> Seconds {
        Seconds(self.compute.0 + self.transfer.0)
    }
}

impl Profile {
    /// The time of one call, without [`open`](Self::open) and [`build`](Self::build).
    pub fn predict(&self, features: &Features) -> Prediction {
        let bytes = features.to_device_bytes + features.from_device_bytes;
        Prediction {
            compute: Seconds(features.kernels.iter().map(|kernel| self.kernel_time(kernel)).sum()),
            transfer: Seconds(self.call.0 + self.transfer_bandwidth.map_or(0.0, |rate| bytes / rate)),
        }
    }

    /// The time that one lane takes for these operations.
    pub fn lane_time(&self, counts: &Operations) -> Seconds {
        let costs = &self.costs;
        let nanoseconds = counts.integer * costs.integer
            + counts.single * costs.single
            + counts.double * costs.double
            + counts.divisions * costs.divisions
            + counts.math * costs.math
            + counts.branches * costs.branches
            + counts.atomics * costs.atomics
            + counts.accesses * costs.accesses
            + counts.uncoalesced * costs.uncoalesced
            + counts.strided * costs.strided;
        Seconds(nanoseconds * 1e-9)
    }

    fn kernel_time(&self, kernel: &KernelFeatures) -> f64 {
        let gain = if kernel.operations.are_regular() { self.vector_gain } else { 1.0 };
        let arithmetic =
            self.lane_time(&kernel.operations).0 / gain / kernel.work_items.min(self.lanes).max(1.0);
        let memory = kernel.launches * kernel.footprint_bytes / self.memory_bandwidth;
        kernel.launches * self.launch.0 + arithmetic.max(memory)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gpu_wins(launches: f64, work_items: f64, double: f64, bytes: f64) -> bool {
        let operations = Operations { double, ..Operations::default() };
        let kernels = vec![KernelFeatures { launches, work_items, operations, footprint_bytes: bytes }];
        let features = Features { kernels, to_device_bytes: bytes, from_device_bytes: bytes };
        Profile::gpu(132).predict(&features).total() < Profile::host(1).predict(&features).total()
    }

    #[test]
    fn a_gpu_wins_only_with_wide_and_heavy_launches() {
        assert!(gpu_wins(1.0, 1e6, 1e10, 1e7));
        assert!(!gpu_wins(1.0, 1e8, 1e8, 8e8), "a stream is bound by its transfers");
        assert!(!gpu_wins(1.0, 4.0, 1e10, 1e3), "four work items leave it idle");
        assert!(!gpu_wins(1e7, 1e3, 1e10, 1e3), "launches outweigh their work");
    }
}
