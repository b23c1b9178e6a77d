//! The real binary, driven as its users drive it.

mod clusters;
mod gate;
mod gpus;
mod node;
mod outputs;
mod recordings;
mod regions;
mod repeats;
mod signals;
mod wrapper;
