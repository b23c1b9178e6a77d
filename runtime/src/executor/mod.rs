//! Runs programs on a device, in stages.

mod build;
mod call;
mod context;
mod job;
mod plan;
mod queue;
mod resident;
mod staging;

pub use build::BuildReport;
pub use context::{Context, Settings, Traffic, Transfers};
pub use job::{Budget, Checkpoint, Job, Progress};
