//! Random loop nests against `cc`. For a long run, set `HETCC_TEST_SEEDS=100..300`.

use super::{Built, generator, offloaded};

#[test]
fn random_nests_give_the_results_of_cc() {
    let seeds = std::env::var("HETCC_TEST_SEEDS").unwrap_or("0..3".into());
    let (first, end) = seeds.split_once("..").unwrap();
    let (mut calls, mut on_device) = (0, 0);
    for seed in first.parse::<u64>().unwrap()..end.parse().unwrap() {
        // It is kept if the test fails.
        let source = std::env::temp_dir().join(format!("hetcc-random-{seed}-{}.c", std::process::id()));
        std::fs::write(&source, generator::program(seed)).unwrap();
        let built = Built::new(&source, &["-w"], &[]);
        let trace = built.agrees(&mut built.on_fake_gpu());
        assert!(!trace.contains("running on the host"), "{trace}");
        (calls, on_device) = (calls + built.expected.lines().count(), on_device + offloaded(&trace));
        std::fs::remove_file(source).unwrap();
    }
    println!("{calls} calls of nests agree with cc; {on_device} calls of regions ran on the device");
    assert!(on_device * 4 > calls);
}
