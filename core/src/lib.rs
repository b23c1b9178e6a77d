//! What all the hetmeter tools share: units, statistics and the safe display of users' text.

pub mod stats;
pub mod text;
pub mod units;
