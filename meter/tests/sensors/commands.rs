//! External meters.

use super::*;

fn meter(tree: &Tree, command: &str, more: &str) -> Sensors {
    let file = format!("[[meter]]\nid = 'wall'\ncommand = '''cd {:?}; {command}'''\n{more}", tree.root());
    tree.sensors_with(&file, false)
}

fn has_ended(tree: &Tree) -> bool {
    let pid = std::fs::read_to_string(tree.root().join("pid")).unwrap();
    std::fs::read_to_string(format!("/proc/{}/stat", pid.trim())).map_or(true, |stat| stat.contains(") Z "))
}

#[test]
fn a_command_gives_power_or_energy_and_outranks_other_node_meters() {
    let tree = Tree::of("acpi-server");
    assert_near(play(meter(&tree, "echo 0.25", "unit = 'kW'"), 10, |_| {}).node_energy_j, 2500.0);
    let run = play(meter(&tree, "cat wh", "unit = 'Wh'"), 10, |time| tree.set("wh", 812.0 + 0.1 * time));
    assert_near(run.node_energy_j, 3600.0);
    assert_eq!(run.energy.energy_j, None);
}

#[test]
fn a_failure_says_why_and_the_next_meter_takes_over() {
    let tree = Tree::of("acpi-server");
    for (command, reason) in [
        ("echo 200; echo no route >&2; exit 3", "the command failed (exit status: 3): no route"),
        ("echo Error 404", "the command printed \"Error 404\", and not just a power, such as 215.5"),
        ("echo -5", "the sensor gave an impossible power"),
    ] {
        let run = play(meter(&tree, command, "unit = 'W'"), 2, |_| {});
        assert_eq!(run.sensor("wall").unwrap().problem.as_deref(), Some(reason));
        assert_near(run.node_energy_j, 368.0);
    }
}

#[test]
fn a_stream_gives_fresh_lines_and_ends_with_its_meter() {
    let tree = Tree::of("acpi-server");
    tree.set("watts", 100);
    let command = "sleep 600 & echo $! > pid; while cat watts; do sleep 0.05; done";
    let mut sensors = meter(&tree, command, "unit = 'W'\nstream = true\nperiod = '5s'");
    assert_eq!(reading(&mut sensors, "wall"), Ok(100.0));
    tree.set("watts", 300);
    eventually(|| reading(&mut sensors, "wall") == Ok(300.0));
    drop(sensors);
    eventually(|| has_ended(&tree));
}

#[test]
fn a_command_that_hangs_or_floods_is_ended() {
    let tree = Tree::of("acpi-server");
    let mut sensors = meter(
        &tree,
        "sleep 600 & echo $! > pid; nice yes 1 | head -c 1000000; wait",
        "unit = 'W'\nperiod = '10ms'",
    );
    assert!(reading(&mut sensors, "wall").unwrap_err().starts_with("the command did not end"));
    eventually(|| has_ended(&tree));
}

#[test]
fn a_counter_that_is_coarser_than_its_period_is_refused() {
    let tree = Tree::of("acpi-server");
    let mut sensors = meter(&tree, "echo 17", "unit = 'kWh'\nperiod = '50ms'");
    eventually(|| reading(&mut sensors, "wall").is_err_and(|reason| reason.contains("stood still")));
}

#[test]
fn a_meter_on_a_metered_device_is_never_counted_beside_it() {
    let tree = Tree::of("alveo");
    let unsure = meter(&tree, "echo 50", "unit = 'W'\ncovers = 'fpga'");
    assert!(unsure.absent().iter().any(|absent| absent.what == "wall energy" && absent.present));
    assert_near(play(unsure, 10, |_| {}).energy.energy_j, 1611.0);
    for (contains, joules) in [("['fpga1']", 1611.0 - 410.0 + 500.0), ("[]", 1611.0 + 500.0)] {
        let sensors = meter(&tree, "echo 50", &format!("unit = 'W'\ncovers = 'fpga'\ncontains = {contains}"));
        assert_near(play(sensors, 10, |_| {}).energy.energy_j, joules);
    }
    let grace = Tree::of("grace-hopper");
    for contains in ["", "contains = ['cpu0']"] {
        let sensors = meter(&grace, "echo 50", &format!("unit = 'W'\ncovers = 'cpu'\n{contains}"));
        assert_near(play(sensors, 10, |_| {}).energy.energy_j, 2100.0);
    }
    let processors = Tree::of("xeon-9242");
    assert_eq!(
        listing(meter(&processors, "echo 50", "unit = 'W'\ncovers = 'cpu'"))[1],
        "cpu0-die1 Cpu in wall 1 J"
    );
}

#[test]
fn a_slow_counter_is_not_called_dead_after_a_short_run() {
    let tree = Tree::of("acpi-server");
    let run = play(meter(&tree, "echo 17", "unit = 'J'\nperiod = '10s'"), 1, |_| {});
    assert_eq!(run.sensor("wall").unwrap().problem.as_deref(), Some("the run was too short for its counter"));
}
