//! What all the hetmeter tools share: units, statistics, the machine file and the safe display of users' text.

pub mod machine;
pub mod signal;
pub mod stats;
pub mod text;
pub mod units;
