//! The C library, `libhetmeter`. Its header is generated from these sources.

mod measuring;
mod offload;
mod results;
