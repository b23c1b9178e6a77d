//! Finds out whether statements can run as kernels, and under which guards.
//!
//! An [`Instance`] gathers the code. Its [`Trace`] has every access as a polynomial. The [`Planner`] proves loops
//! parallel from that, and divides the code into kernels.

mod algebra;
mod dependence;
mod flow;
mod instance;
mod parallel;
mod plan;
mod reduction;
mod shape;
mod trace;
mod truncation;

pub use flow::{Flow, Later, Use};
pub use instance::Instance;
pub use plan::{Kernel, Piece, Plan, Planner, atom_name, formula, kernels};
pub use reduction::{Fold, Reduction};
pub use trace::{Root, Trace, Word, intern};
