//! Programs that parallelisers get wrong, and the applications.
//!
//! In `programs/`, a loop marked `HOT` must be offloaded unless the file's name starts with `s`. One marked
//! `HOST` must not be.

use super::{Built, TESTS, offloaded};
use std::path::Path;

fn check(name: &str, flags: &[&str]) -> String {
    let (built, is_parallel) = (Built::program(name, flags), !name.starts_with('s'));
    let source = std::fs::read_to_string(Path::new(TESTS).join("programs").join(name)).unwrap();
    for (index, line) in
        source.lines().enumerate().filter(|(_, line)| line.contains("/* HOT") || line.contains("/* HOST"))
    {
        let is_offloaded = built.explanation.contains(&format!("{name}:{}: offloaded", index + 1));
        assert_eq!(is_offloaded, is_parallel && line.contains("/* HOT"), "{line}\n{}", built.explanation);
    }
    let trace = built.agrees(&mut built.on_fake_gpu());
    assert!(!is_parallel || offloaded(&trace) > 0, "{trace}");
    assert!(!trace.contains("running on the host"), "{trace}");
    // Only guards may keep a call on the host.
    assert!(name.starts_with('g') || !trace.contains(": host: "), "{trace}");
    trace
}

macro_rules! programs {
    ($($name:ident $($flag:literal)*,)*) => {
        $(#[test] fn $name() { check(concat!(stringify!($name), ".c"), &[$($flag),*]); })*
    };
}

programs! {
    g02_flat_stride,
    g05_stale_copy,
    g06_bounds,
    g07_neighbours "-pthread",
    g09_float_modes,
    p01_struct_array,
    p02_helper_calls,
    p06_odd_tiles,
    p07_int_reductions,
    p09_c_semantics,
    p10_arrays,
    p11_scalars,
    p12_openmp "-fopenmp",
    p13_clauses "-fopenmp",
    p14_read_only,
    p15_shared_flag "-pthread",
    s01_float_sum,
    s02_early_exit,
    s03_unproved "-w",
    s04_serial_teams "-fopenmp",
    s05_math_errors,
    s06_float_flags,
}

#[test]
fn g01_alias() {
    let trace = check("g01_alias.c", &[]);
    assert_eq!(
        trace.matches("overlap").count(),
        2,
        "only the calls with shifted pointers stay on the host:\n{trace}"
    );
}

#[test]
fn a_cpu_device_works_in_place() {
    let built = Built::program("g01_alias.c", &[]);
    let trace = built.agrees(&mut built.command("cpu"));
    assert!(trace.contains("launched, 0 B sent, 0 B received"), "{trace}");
}

#[test]
fn only_the_needed_bytes_move() {
    let built = Built::program("g08_chain.c", &[]);
    let trace = built.agrees(&mut built.on_fake_gpu());
    assert!(trace.contains("3 launched, 7.81 KiB sent, 11.7 KiB received"), "{trace}");
}

#[test]
fn each_application_runs_as_one_region() {
    let folder = Path::new(TESTS).join("../../kernels/c");
    for name in
        ["2mm", "bsop", "enhance", "fir", "heat2D", "motion", "nbody", "raytrace", "sha256", "stereo2D"]
    {
        let built = Built::new(&folder.join(name).with_extension("c"), &[], &["101"]);
        let trace = built.agrees(&mut built.on_fake_gpu());
        assert!((1..=2).contains(&offloaded(&trace)) && !trace.contains("host"), "{trace}");
        assert!(name != "sha256" || built.expected.starts_with("ba7816bf"));
    }
}

#[test]
fn the_linker_may_replace_a_weak_function() {
    let strong = format!("{TESTS}/programs/strong.c");
    check("s07_weak.c", &[&strong]);
}

#[test]
fn fast_math_is_offloaded_though_it_flushes_subnormals() {
    let built = Built::program("g08_chain.c", &["-ffast-math"]);
    assert!(offloaded(&built.agrees(&mut built.on_fake_gpu())) > 0);
}
