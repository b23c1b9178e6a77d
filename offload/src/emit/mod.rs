//! From a plan to OpenCL C, a description for the library, and the host's code.

mod describe;
mod expressions;
mod folding;
mod host;
mod kernel;
mod names;
mod program;
mod sequential;
mod writer;

pub use describe::{Described, describe};
pub use host::splice;
