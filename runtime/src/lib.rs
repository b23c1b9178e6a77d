//! Runs workloads on OpenCL devices.
//!
//! A [`Workload`] is a [`Program`] (kernels, and launches and loops as functions of parameters) with
//! [`Bindings`] (the parameters' values, and memory that is owned or borrowed and may overlap). A
//! [`Manifest`] reads both from a TOML file. A [`Job`] runs a workload in stages inside a [`Context`],
//! which keeps built programs and resident data from one job to the next.
//!
//! ```
//! use hetruntime::*;
//!
//! let source = "kernel void scale(float factor, global float *x) { x[get_global_id(0)] *= factor; }";
//! let mut program = Program::new("scale", Code::source(source));
//! program.buffers.push(Buffer::new("x", Type::Float, "n".parse()?, Role::InOut));
//! program.steps.push(Launch::new("scale", vec!["n".parse()?]).into());
//!
//! let mut x = [1.0f32, 2.0, 3.0];
//! let mut bindings = Bindings::default();
//! bindings.set("n", Value::Int(3)).set("factor", Value::Float(2.0)).bind("x", Memory::from_mut(&mut x));
//!
//! let device = Device::find("cpu")?;
//! Context::open(&device, Settings::default())?.run(&program, &mut bindings)?;
//! assert_eq!(x, [2.0, 4.0, 6.0]);
//! # Ok::<(), Error>(())
//! ```
//!
//! A program's code is trusted like code that is linked in: on a CPU device, a kernel that writes outside
//! its buffers damages the process. [`isolation`] runs such code in a process of its own.

mod cache;
mod device;
mod error;
mod executor;
mod expr;
mod host;
pub mod isolation;
mod manifest;
mod memory;
mod program;
mod sensors;
mod value;

pub use cache::{Cache, digest};
pub use device::{Device, DeviceKind};
pub use error::{Error, Result};
pub use executor::{Budget, BuildReport, Checkpoint, Context, Job, Progress, Settings, Traffic, Transfers};
pub use expr::Expr;
pub use host::HostProgram;
pub use manifest::{Manifest, Variant};
pub use memory::{Bindings, Memory};
pub use program::{
    Action, Arg, Buffer, Code, Counter, HostVersion, Launch, Program, Role, Statement, Step, Workload,
};
pub use sensors::host_sensors;
pub use value::{Type, Value, Values};
