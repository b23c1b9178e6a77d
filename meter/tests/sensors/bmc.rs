//! IPMI against OpenIPMI's simulator, with `ipmitool` as the second opinion.

use super::*;
use hetmeter::Meter;
use rustix::process::{Pid, Signal, kill_process};
use std::net::UdpSocket;
use std::process::{Child, Command, Stdio};

const PASSWORD: &str = "simpass";
const TRAPS: (&str, &str) = ("TRAPS", "1");
const DCMI: (&str, &str) = ("DCMI", "1");
/// Makes "PS1 In Power" of the simulator's sensor for the whole node.
const ONLY_A_SUPPLY: (&str, &str) =
    ("POWER_NAME", "0x50 0x53 0x31 0x20 0x49 0x6e 0x20 0x50 0x6f 0x77 0x65 0x72");

struct Simulator {
    process: Child,
    port: u16,
    /// The simulator keeps its state at the top of the sample machine.
    tree: Tree,
}

impl Simulator {
    fn start(options: &[(&str, &str)]) -> Self {
        let port = UdpSocket::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let tree = Tree::of("kria");
        let mut start = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sensors/ipmi-sim/start"));
        start.arg(port.to_string()).arg(tree.root()).envs(options.iter().copied()).stdout(Stdio::null());
        let mut simulator = Self { process: start.spawn().unwrap(), port, tree };
        eventually(|| {
            assert!(simulator.process.try_wait().unwrap().is_none(), "`scripts/test` installs the simulator");
            simulator.ipmitool("sdr").contains("200,Watts")
        });
        simulator
    }

    fn ipmitool(&self, words: &str) -> String {
        let words = format!("-c -I lanplus -C 3 -H 127.0.0.1 -p {} -U admin -E {words}", self.port);
        let output = Command::new("ipmitool").args(words.split(' ')).env("IPMI_PASSWORD", PASSWORD).output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    }

    fn sensors_as(&self, user: &str, password: &str, more: &str) -> Sensors {
        let file = format!(
            "[bmc]\naddress = '127.0.0.1:{}'\nuser = '{user}'\npassword = '{password}'\n{more}",
            self.port
        );
        self.tree.sensors_with(&file, false)
    }

    fn sensors(&self, more: &str) -> Sensors {
        self.sensors_as("admin", PASSWORD, more)
    }

    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.process), signal).unwrap();
    }

    fn stop(&self) {
        self.signal(Signal::STOP);
        eventually(|| {
            std::fs::read_to_string(format!("/proc/{}/stat", self.process.id())).unwrap().contains(") T ")
        });
    }

    /// The sessions besides the one that asks.
    fn open_sessions(&self) -> u8 {
        let reply = self.ipmitool("raw 6 0x3d 0");
        u8::from_str_radix(reply.split_whitespace().nth(2).unwrap(), 16).unwrap() - 1
    }

    /// Checks each sensor against `ipmitool`, and gives the readings.
    fn compare(&self, sensors: &mut Sensors) -> Vec<Option<f64>> {
        let theirs = self.ipmitool("sdr");
        let theirs = theirs.lines().map(|line| line.split(',').collect::<Vec<_>>());
        let theirs: Vec<_> =
            theirs.map(|fields| (fields[0].to_owned(), fields[1].parse::<f64>().ok())).collect();
        let details = sensors.sensor_mut("bmc").unwrap().details().into_iter().skip(1);
        let ours: Vec<_> =
            details.map(|(name, value)| (name, value.split(' ').next().unwrap().parse().ok())).collect();
        assert_eq!(ours, theirs);
        ours.into_iter().map(|(_, value)| value).collect()
    }
}

impl Drop for Simulator {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

#[test]
fn every_trap_agrees_with_ipmitool_also_after_a_stall() {
    let simulator = Simulator::start(&[TRAPS]);
    let mut sensors = simulator.sensors("");
    let wanted =
        [Some(200.0), Some(25.0), Some(154.0), Some(120.5), Some(25.0), Some(60.0), Some(144.0), None];
    assert_eq!(simulator.compare(&mut sensors), wanted);
    assert_eq!(reading(&mut sensors, "bmc"), Ok(200.0));

    // The simulator answers this request when it wakes, and that must answer no later one.
    simulator.stop();
    assert_eq!(reading(&mut sensors, "bmc").unwrap_err(), "the BMC does not answer");
    simulator.signal(Signal::CONT);
    assert_eq!(simulator.compare(&mut sensors), wanted);
    assert_eq!(simulator.open_sessions(), 1);
}

/// ipmi_exporter failed altogether on a BMC without DCMI.
#[test]
fn without_dcmi_the_nodes_sensor_is_read() {
    let simulator = Simulator::start(&[TRAPS]);
    assert_eq!(listing(simulator.sensors(""))[1], "bmc Node 200 W 25°C");
    let named = "power_sensor = ['lun1 power', 'Frac Power']\ntemperature_sensor = 'NegM Temp'";
    assert_eq!(listing(simulator.sensors(named))[1], "bmc Node 274.5 W 60°C");
    let refusal =
        |name| reading(&mut simulator.sensors(&format!("power_sensor = '{name}'")), "bmc").unwrap_err();
    assert_eq!(refusal("Absent Power"), "the BMC's sensor \"Absent Power\" has no reading");
    assert!(refusal("Typo").starts_with("the BMC has no sensor \"Typo\" among [\"System Power\", "));
}

/// Users of ipmi_exporter saw a mean over two weeks, and a DCMI reading 10 W off the sensor's.
#[test]
fn dcmi_gives_its_present_value_and_is_never_mixed_with_the_sensor() {
    let simulator = Simulator::start(&[DCMI]);
    simulator.tree.set("dcmi", "215 176 1");
    assert!(simulator.ipmitool("dcmi power reading").contains("215"));
    assert_near(play(simulator.sensors(""), 10, |_| {}).node_energy_j, 2150.0);
    let mut sensors = simulator.sensors("");
    assert_eq!(reading(&mut sensors, "bmc"), Ok(215.0));
    simulator.tree.set("dcmi", "215 176 0");
    assert_eq!(reading(&mut sensors, "bmc").unwrap_err(), "the BMC's DCMI power measurement is not active");
}

/// ipmi_exporter and OpenBMC showed such readings, of 0 W and of 360 W.
#[test]
fn an_inactive_measurement_is_no_reading_and_one_supply_is_not_the_node() {
    let simulator = Simulator::start(&[DCMI, ONLY_A_SUPPLY]);
    for state in ["0 0 0", "360 360 0"] {
        simulator.tree.set("dcmi", state);
        let reason = reading(&mut simulator.sensors(""), "bmc").unwrap_err();
        assert!(
            reason.contains("is not active")
                && reason.contains("power_sensor to those of [\"PS1 In Power\"]"),
            "{reason}"
        );
    }
}

#[test]
fn a_stall_in_mid_run_is_a_gap_of_that_sensor_alone() {
    let simulator = Simulator::start(&[]);
    let measurement = Meter::new(simulator.sensors("period = '100ms'")).start();
    let power = || measurement.so_far().sensor("bmc").unwrap().usage.power_w;
    eventually(|| power().is_some());
    simulator.stop();
    eventually(|| {
        measurement
            .so_far()
            .sensor("bmc")
            .unwrap()
            .problem
            .iter()
            .any(|problem| problem.contains("not answer"))
    });
    simulator.tree.set("power_w", 400);
    simulator.signal(Signal::CONT);
    eventually(|| power().unwrap().current.0 == 400.0);
    let run = measurement.finish();
    let bmc = &run.sensor("bmc").unwrap().usage;
    assert!(bmc.gap_s.0 >= 1.0 && bmc.power_w.unwrap().min.0 >= 199.0, "{bmc:?}");
    assert_eq!(bmc.temperature_c.map(|level| (level.min.0, level.max.0)), Some((25.0, 25.0)));
    assert!(run.sensor("module0").unwrap().usage.gap_s < bmc.gap_s);
}

#[test]
fn a_dead_bmc_is_missing_and_the_rest_is_measured() {
    let simulator = Simulator::start(&[]);
    simulator.stop();
    let measurement = Meter::new(simulator.sensors("")).start();
    eventually(|| measurement.so_far().energy.get().is_some());
    assert_eq!(measurement.finish().node_energy_j, None);
}

#[test]
fn sessions_are_closed() {
    let simulator = Simulator::start(&[]);
    // More than the simulator has room for.
    for _ in 0..70 {
        assert_eq!(reading(&mut simulator.sensors(""), "bmc"), Ok(200.0));
    }
    let measurement = Meter::new(simulator.sensors("")).start();
    eventually(|| simulator.open_sessions() == 1);
    measurement.finish();
    eventually(|| simulator.open_sessions() == 0);
}

#[test]
fn a_refused_login_names_its_cure_and_never_the_password() {
    let simulator = Simulator::start(&[]);
    for (user, password, cure) in
        [("admin", "8675309", "correct them"), ("nobody", "8675309", "correct them")]
    {
        let run = play(simulator.sensors_as(user, password, ""), 3, |_| {});
        let problem = run.sensor("bmc").unwrap().problem.clone().unwrap();
        assert!(problem.contains(cure), "{user}: {problem}");
        assert!(!format!("{run:?}").contains(password));
    }
}

#[test]
fn the_local_device_is_used_where_it_may_be_opened() {
    let tree = Tree::of("kria");
    tree.set("dev/ipmi0", "not a device");
    assert!(reading(&mut tree.sensors(), "bmc").unwrap_err().starts_with("the BMC does not answer"));
    tree.forbid("dev/ipmi0");
    let (sensors, named) = unprivileged(|| (tree.sensors(), tree.sensors_with("[bmc]", false)));
    let about_bmc = |absent: &[hetmeter::Absent]| {
        absent.iter().any(|absent| absent.reason == "only root may open /dev/ipmi0")
    };
    assert!(!about_bmc(sensors.absent()) && about_bmc(named.absent()) && about_bmc(&sensors.survey().absent));
}
