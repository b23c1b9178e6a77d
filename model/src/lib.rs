//! The cost model: how long a computation with given [`Features`] takes on a device with a given [`Profile`].
//!
//! It touches no hardware and reads no clock, so the same question always gets the same answer.
//!
//! ```
//! use hetmodel::{Features, KernelFeatures, Operations, Profile};
//!
//! let operations = Operations { double: 2e10, accesses: 2e10, ..Operations::default() };
//! let kernel = KernelFeatures { launches: 1.0, work_items: 1e6, operations, footprint_bytes: 24e6 };
//! let features = Features { kernels: vec![kernel], to_device_bytes: 16e6, from_device_bytes: 8e6 };
//! assert!(Profile::gpu(100).predict(&features).total() < Profile::host(1).predict(&features).total());
//! ```

mod features;
mod profile;
mod roofline;

pub use features::{Features, KernelFeatures, Operations};
pub use profile::{Costs, Profile};
pub use roofline::Prediction;
