//! The probe.

use crate::*;

#[test]
fn every_group_gives_figures_with_their_energy() {
    let folder = Folder::new();
    let shown = energy::with_rapl(
        &folder,
        &mut folder.command("probe --quick --device cpu --out out --max-time 1ms --timeout 10min"),
    );
    assert_has(&shown, "J/op");
    let findings = folder.table("out/probe.csv");
    let mut groups: Vec<_> = findings.iter().map(|finding| finding["group"].as_str()).collect();
    groups.dedup();
    assert_eq!(groups, ["overhead", "transfer", "latency", "bandwidth", "divergence", "arithmetic", "power"]);
    let value = |test: &str, setting: &str| {
        number(
            findings.iter().find(|finding| finding["test"] == test && finding["setting"] == setting).unwrap(),
            "value",
        )
    };
    assert_near(value("penalty", "32"), value("paths", "1") / value("paths", "32"));
    assert!((25.0..100.0).contains(&value("idle", "")));
    // A compiler that dropped a kernel's work would give an absurd rate.
    for rate in findings.iter().filter(|finding| finding["unit"].ends_with("/s")) {
        assert!((1e3..1e14).contains(&number(rate, "value")), "{rate:?}");
    }
}
