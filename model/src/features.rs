//! What a computation asks of any device.

use serde::{Deserialize, Serialize};

/// Counts of operations, by what they cost.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Operations {
    /// Integer and bitwise arithmetic.
    pub integer: f64,
    /// Additions, products and comparisons of `float`.
    pub single: f64,
    /// The same of `double`.
    pub double: f64,
    /// Divisions, remainders and square roots.
    pub divisions: f64,
    /// Calls of functions such as `exp` and `sin`.
    pub math: f64,
    /// Conditional branches.
    pub branches: f64,
    /// Atomic updates of global memory.
    pub atomics: f64,
    /// Loads and stores of global memory.
    pub accesses: f64,
    /// Those accesses that lie far from the same access of the next work item.
    pub uncoalesced: f64,
    /// Those accesses that lie far from the same access of the next iteration, in sequential order.
    pub strided: f64,
}

impl Operations {
    /// Whether a compiler is likely to vectorise code with these counts.
    pub fn are_regular(&self) -> bool {
        let obstacles = self.branches + self.math + self.divisions + self.atomics + self.strided;
        // Long chains of arithmetic between accesses, as in a hash, stay scalar.
        obstacles <= 0.001 * self.accesses && self.integer + self.single + self.double <= 12.0 * self.accesses
    }

    /// Adds `times` the other counts.
    pub fn add(&mut self, other: &Self, times: f64) {
        self.integer += other.integer * times;
        self.single += other.single * times;
        self.double += other.double * times;
        self.divisions += other.divisions * times;
        self.math += other.math * times;
        self.branches += other.branches * times;
        self.atomics += other.atomics * times;
        self.accesses += other.accesses * times;
        self.uncoalesced += other.uncoalesced * times;
        self.strided += other.strided * times;
    }
}

/// One kernel, over all its launches.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct KernelFeatures {
    /// How often it is launched.
    pub launches: f64,
    /// The work items of a mean launch.
    pub work_items: f64,
    /// The sum over all launches and work items.
    pub operations: Operations,
    /// The distinct bytes that one launch touches.
    pub footprint_bytes: f64,
}

/// One call of a computation, at its real sizes.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Features {
    /// Its kernels.
    pub kernels: Vec<KernelFeatures>,
    /// What a device with memory of its own must be sent.
    pub to_device_bytes: f64,
    /// What must come back from it.
    pub from_device_bytes: f64,
}
