//! The loops that `hetcc` offloads, as the compiler describes them and as a running program executes them.
//!
//! The compiler proves what it can and states the rest in a [`Description`]. For each call, [`offer`] puts in the
//! real values: it bounds every subscript, checks the guards, asks the cost model, and runs the kernels or
//! leaves the call to the original loops.

mod binding;
mod call;
mod capture;
mod choice;
mod description;
mod estimate;
mod execute;
mod extent;
mod layout;
mod linear;
mod poly;
mod process;
mod ranges;
mod session;
mod symbols;

pub use capture::{MANIFEST, outline};
pub use description::{
    Access, Base, Description, Guard, KernelWork, ON_CPU, Origin, Scalar, Shape, VERSION, length_name,
    start_name,
};
pub use estimate::GUESSED_TRIPS;
pub use linear::{Interval, System};
pub use poly::{AtomId, Monomial, Poly};
pub use session::offer;
pub use symbols::{Atom, Condition, Count, Function, Int, Loop, Scope, nest};
