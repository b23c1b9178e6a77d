//! The back ends on sample machines, a simulated BMC and real commands. A test that names another
//! project holds the case of a public bug report of theirs.

mod bmc;
mod cards;
mod commands;
mod faults;
mod processors;
mod tree;

use hetmeter::units::Seconds;
use hetmeter::{
    Accountant, Detail, Device, EnergyReading, Event, MachineFile, PowerReadings, Run, Sensors, Setup, Stop,
    Sysroot,
};
use std::os::unix::fs::PermissionsExt;
use tree::Tree;

impl Tree {
    fn sensors(&self) -> Sensors {
        self.sensors_with("", false)
    }

    fn sensors_with(&self, machine_file: &str, estimate: bool) -> Sensors {
        let file: MachineFile = machine_file.parse().unwrap();
        Sensors::open_at(&Sysroot::at(self.root()), &file, estimate)
    }

    fn set(&self, file: &str, value: impl std::fmt::Display) {
        self.add(&format!("{file} = {value}"));
    }

    fn forbid(&self, file: &str) {
        std::fs::set_permissions(self.root().join(file), std::fs::Permissions::from_mode(0o000)).unwrap();
    }

    /// A run of `seconds` made-up seconds. Before each reading, `change` is told the time.
    fn play(&self, seconds: u32, change: impl Fn(f64)) -> Run {
        play(self.sensors(), seconds, change)
    }
}

fn play(mut sensors: Sensors, seconds: u32, change: impl Fn(f64)) -> Run {
    let devices: Vec<Device> = sensors.devices().cloned().collect();
    let read_periods_s = devices.iter().map(|device| (device.id.clone(), Seconds(1.0))).collect();
    let setup = Setup {
        devices: devices.clone(),
        absent: sensors.absent().to_vec(),
        read_periods_s,
        ..Setup::default()
    };
    let mut accountant = Accountant::new(setup, false);
    for second in 0..=seconds {
        let t_s = Seconds(second.into());
        change(t_s.0);
        if second == seconds {
            accountant.push(&Event::Stop(Stop { t_s, ..Stop::default() }));
        }
        for device in devices.iter().filter(|device| device.meters_energy()) {
            let (sensor, id) = (sensors.sensor_mut(&device.id).unwrap(), || device.id.as_str().into());
            let event = if device.counter.is_some() {
                let reading =
                    |counter_j| EnergyReading { t_s, device: id(), read_s: Seconds(0.0), counter_j };
                sensor.energy().map(reading).map(Event::Energy)
            } else {
                let reading = |watts| PowerReadings {
                    t_s,
                    device: id(),
                    age_s: vec![Seconds(0.0)],
                    power_w: vec![watts],
                };
                sensor.power().map(reading).map(Event::Power)
            };
            accountant.push(&event.unwrap_or_else(|error| Event::Failure {
                t_s,
                device: id(),
                reason: error.0,
            }));
        }
        if second == 0 {
            accountant.push(&Event::Start { t_s, unix_s: t_s });
        }
    }
    accountant.push(&Event::End);
    accountant.finish().unwrap()
}

/// The present value of a counter or gauge, or why there is none.
fn reading(sensors: &mut Sensors, id: &str) -> Result<f64, String> {
    let sensor = sensors.sensor_mut(id).unwrap_or_else(|| panic!("there is no {id}"));
    let value = match sensor.device().counter {
        Some(_) => sensor.energy().map(|joules| joules.0),
        None => sensor.power().map(|watts| watts.0),
    };
    value.map_err(|error| error.0)
}

/// A line for each device with a meter: its id, kind, place, value and temperature.
fn listing(mut sensors: Sensors) -> Vec<String> {
    let devices: Vec<Device> = sensors.devices().filter(|device| device.meters_energy()).cloned().collect();
    let line = |device: Device| {
        let within = device.within.map(|outer| format!(" in {outer}")).unwrap_or_default();
        let value = reading(&mut sensors, &device.id).map_or_else(|error| error, |value| value.to_string());
        let status = sensors.sensor_mut(&device.id).unwrap().status(Detail::Basic).ok();
        let heat = status.and_then(|status| status.temperature_c).map(|heat| format!(" {}°C", heat.0));
        let unit = if device.counter.is_some() { "J" } else { "W" };
        format!("{} {:?}{within} {value} {unit}{}", device.id, device.kind, heat.unwrap_or_default())
    };
    devices.into_iter().map(line).collect()
}

#[track_caller]
fn assert_near(found: Option<hetmeter::units::Joules>, wanted: f64) {
    let found = found.expect("an energy").0;
    assert!((found - wanted).abs() <= 0.002 * wanted, "{found} J is not {wanted} J");
}

fn energy(run: &Run, id: &str) -> Option<hetmeter::units::Joules> {
    run.sensor(id).unwrap().usage.energy.energy_j
}

/// Does `work` as a user who is not root.
fn unprivileged<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let as_nobody = || {
        if rustix::process::geteuid().is_root() {
            rustix::thread::set_thread_uid(rustix::process::Uid::from_raw(65534)).unwrap();
        }
        work()
    };
    std::thread::scope(|scope| scope.spawn(as_nobody).join().unwrap())
}

/// Waits until `condition` holds, for far longer than it should take.
#[track_caller]
fn eventually(mut condition: impl FnMut() -> bool) {
    let mut tries =
        std::iter::repeat_with(|| std::thread::sleep(std::time::Duration::from_millis(20))).take(1500);
    assert!(condition() || tries.any(|()| condition()), "it never came about");
}
