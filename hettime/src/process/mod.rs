//! Runs a command so that it cannot tell that it is wrapped.

mod child;
mod signals;
mod witness;

pub use child::{Child, Ended, exec_status};
pub use signals::{Signals, die_by};
