//! What it costs to watch two sockets, eight GPUs and four FPGAs, on a sample tree.
//!
//! `cargo bench -p hetmeter --bench overhead`

#[path = "../tests/sensors/tree.rs"]
mod tree;

use hetmeter::units::{Fraction, Seconds};
use hetmeter::{Meter, Sensors, Sysroot, now};
use rustix::time::{ClockId, clock_gettime};
use std::time::Duration;

const RUN: Seconds = Seconds(30.0);
const TARGET: Fraction = Fraction(0.003);

/// The CPU time of all threads but this one, which plays the hardware.
fn meters_time() -> Seconds {
    let seconds = |clock| Seconds::from(Duration::try_from(clock_gettime(clock)).unwrap());
    seconds(ClockId::ProcessCPUTime) - seconds(ClockId::ThreadCPUTime)
}

fn main() {
    let tree = tree::Tree::of("large-node");
    let began = now();
    let mut meter = Meter::new(Sensors::discover(&Sysroot::at(tree.root())));
    println!("discovery: {}", now() - began);

    let before = meters_time();
    let measurement = meter.start();
    while now() - began < RUN {
        for zone in ["0", "0:0", "1", "1:0"] {
            let microjoules = ((now() - began).0 * 1e8) as u64 + 1_000_000;
            tree.add(&format!("sys/class/powercap/intel-rapl:{zone}/energy_uj = {microjoules}"));
        }
        std::thread::sleep(Duration::from_millis(50));
    }
    let run = measurement.finish();
    let share = Fraction((meters_time() - before) / run.wall_s);
    println!("{} devices: {share} of a core (target {TARGET})", run.counted().count());
}
