//! A C compiler driver that runs hot loops on OpenCL devices. `docs/hetcc.md` is its manual.
//!
//! `cc -E` output is read into a typed IR (`front`, `ir`). Loops are proved parallel or guarded (`analysis`),
//! gathered into regions (`regions`), and written as OpenCL C with a description for the library that runs
//! them (`emit`, and the `hetregion` package). The original statements stay in place as the fallback.

mod analysis;
mod driver;
mod emit;
mod front;
mod ir;
mod regions;
mod target;
mod translation;

pub use driver::{capture, preprocess, run};
pub use hetregion::outline;
