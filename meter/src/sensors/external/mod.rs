//! Meters that a command from the machine file reads.

mod process;

use super::Sensors;
use super::reader::Assembled;
use crate::{Absent, Counter, Device, Gauge, Kind, Response, SensorError};
use hetcore::machine::{Covers, ExternalMeter, MeterUnit};
use hetcore::text::printable;
use hetcore::units::{Fraction, Seconds};
use process::{Group, Running};
use std::time::{Duration, Instant};

pub const SOURCE: &str = "command";
const PERIOD: Seconds = Seconds(1.0);
/// A command is ended when it has given nothing for this long beyond its period.
const PATIENCE: Duration = Duration::from_secs(5);
/// A flood of output is passed over for no longer than this.
const LONGEST_DRAIN: Duration = Duration::from_millis(20);

/// The watts or joules in `text`: one number, and perhaps its unit. Anything else could be an error's code.
fn parse(text: &str, declared: MeterUnit) -> Result<f64, String> {
    let text = text.trim().trim_matches('"');
    let number = text.trim_end_matches(|c: char| c.is_alphabetic());
    let unit = match &text[number.len()..] {
        "" => Some(declared),
        unit => MeterUnit::try_from(unit.to_owned()).ok().filter(|unit| unit.is_energy == declared.is_energy),
    };
    let wanted = if declared.is_energy { "an energy, such as 1520.5" } else { "a power, such as 215.5" };
    let value = unit.zip(number.trim().parse::<f64>().ok()).map(|(unit, number)| number * unit.size);
    value.ok_or_else(|| format!("the command printed \"{:.60}\", and not just {wanted}", printable(text)))
}

struct Command {
    meter: ExternalMeter,
    period: Seconds,
    group: Option<Group>,
    stream: Option<Running>,
    /// A counter's latest value, and when it first showed.
    standing: Option<(f64, Instant)>,
}

fn ended(running: &mut Running, deadline: Instant) -> Result<(), String> {
    match running.finish(deadline).map_err(|error| format!("the command was lost: {error}"))? {
        Some(status) if status.success() => Ok(()),
        Some(status) => {
            let errors = String::from_utf8_lossy(&running.errors.bytes);
            let last = errors.trim().lines().last().map(|line| format!(": {:.200}", printable(line)));
            Err(format!("the command failed ({status}){}", last.unwrap_or_default()))
        }
        None => {
            Err("the command did not end; if it prints one reading after another, set stream = true".into())
        }
    }
}

/// The next whole line. Those that are waiting are passed over, since their age is unknown.
fn fresh_line(stream: &mut Running, deadline: Instant) -> Result<Vec<u8>, String> {
    let mut skipping_until = Some(Instant::now() + LONGEST_DRAIN);
    loop {
        let came = stream.listen(if skipping_until.is_some() { Instant::now() } else { deadline });
        let whole = stream.out.bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
        let lines: Vec<u8> = stream.out.bytes.drain(..whole).collect();
        let last = lines.trim_ascii().rsplit(|&byte| byte == b'\n').next().filter(|line| !line.is_empty());
        match (skipping_until, last) {
            (Some(until), _) => skipping_until = Some(until).filter(|&until| came && Instant::now() < until),
            (None, Some(line)) => return Ok(line.to_vec()),
            (None, None) if stream.out.has_ended() => {
                return ended(stream, deadline).and(Err("the command ended, although stream is set".into()));
            }
            (None, None) if Instant::now() >= deadline => {
                return Err("the command printed no line; it must flush each one".into());
            }
            (None, None) => {}
        }
    }
}

impl Command {
    fn output(&mut self) -> Result<Vec<u8>, String> {
        let deadline = Instant::now() + Duration::from_secs_f64(self.period.0) + PATIENCE;
        let cannot_start = |error| format!("the command cannot be started: {error}");
        // After any error the group is dropped, which ends whatever hangs in it.
        let group = self.group.take().map_or_else(Group::new, Ok).map_err(cannot_start)?;
        let mut running =
            self.stream.take().map_or_else(|| group.run(&self.meter.command), Ok).map_err(cannot_start)?;
        let output = if self.meter.stream {
            let line = fresh_line(&mut running, deadline)?;
            self.stream = Some(running);
            line
        } else {
            ended(&mut running, deadline)?;
            std::mem::take(&mut running.out.bytes)
        };
        self.group = Some(group);
        Ok(output)
    }

    /// The error bound rests on the period, so a reading that belies it is refused.
    fn read(&mut self) -> Result<f64, String> {
        let began = Instant::now();
        let value = parse(&String::from_utf8_lossy(&self.output()?), self.meter.unit)?;
        let took = Seconds::from(began.elapsed());
        if took > self.period * 2.0 + Seconds(0.25) {
            return Err(format!("a reading took {took}; set the meter's period to that or more"));
        }
        let (_, since) =
            *self.standing.insert(self.standing.filter(|last| last.0 == value).unwrap_or((value, began)));
        if self.meter.unit.is_energy && Seconds::from(began - since) > self.period * 1.5 {
            return Err("the counter stood still for longer than the meter's period; raise that".into());
        }
        Ok(value)
    }
}

/// The ids of the devices that a meter includes, which must not be counted beside it.
fn contents(found: &Sensors, meter: &ExternalMeter, kind: Kind) -> Result<Vec<String>, Absent> {
    let alike = found
        .devices()
        .filter(|device| [kind, Kind::Module].contains(&device.kind) && device.meters_energy());
    let has_module = found.covers(Kind::Module);
    let alike: Vec<String> =
        alike.filter(|device| device.source != SOURCE).map(|device| device.id.clone()).collect();
    let refuse = |reason, cure: &str| {
        Err(Absent { what: format!("{} energy", meter.id), reason, cure: Some(cure.into()), present: true })
    };
    match (&meter.contains, kind) {
        (Some(named), _) => match named.iter().find(|id| !found.has(id)) {
            Some(id) => refuse(
                format!("it contains {id:?}, which is not here"),
                "correct `contains` in the machine file",
            ),
            None => Ok(named.clone()),
        },
        (None, Kind::Node | Kind::Part) => Ok(Vec::new()),
        // There is one set of processors and one memory, so a meter for them includes what is known of them.
        (None, Kind::Cpu | Kind::Dram) if !has_module => Ok(alike),
        (None, _) if alike.is_empty() => Ok(alike),
        (None, _) => refuse(
            format!("it may measure {} a second time", alike.join(" or ")),
            "list what it includes as contains = [...] in the machine file, which may be nothing",
        ),
    }
}

pub fn add(found: &mut Sensors, meter: &ExternalMeter) {
    let kind = match meter.covers {
        Covers::Node => Kind::Node,
        Covers::Cpu => Kind::Cpu,
        Covers::Dram => Kind::Dram,
        Covers::Gpu => Kind::Gpu,
        Covers::Fpga => Kind::Fpga,
        Covers::Part => Kind::Part,
    };
    let inside = match contents(found, meter, kind) {
        Ok(inside) => inside,
        Err(absent) => return found.absent.push(absent),
    };
    let update_period_s = meter.period.unwrap_or(PERIOD);
    let is_energy = meter.unit.is_energy;
    let device = Device {
        counter: is_energy.then(|| Counter { update_period_s, ..Counter::default() }),
        gauge: (!is_energy).then_some(Gauge { update_period_s, history_s: None }),
        response: Response {
            timing_error_s: update_period_s / 2.0,
            tolerance: Fraction(0.01),
            ..Response::default()
        },
        slow: true,
        within: found
            .devices()
            .filter(|device| inside.contains(&device.id))
            .find_map(|device| device.within.clone().filter(|outer| !inside.contains(outer))),
        // The command is not shown, since it may hold a password.
        ..Device::new(&meter.id, "external meter", kind, SOURCE)
    };
    let mut command =
        Command { meter: meter.clone(), period: update_period_s, group: None, stream: None, standing: None };
    found.add(Assembled::new(device, Box::new(move || command.read().map_err(SensorError))));

    let id = found.devices().last().map(|device| device.id.clone());
    for (device, _) in found.sensors.iter_mut().filter(|(device, _)| inside.contains(&device.id)) {
        device.within.clone_from(&id);
        found.absent.retain(|absent| absent.what != format!("{} energy", device.id));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_lone_number_is_a_reading() {
        let watts = MeterUnit::try_from("W".to_owned()).unwrap();
        for text in ["215.5", " 215.5\r\n", "215.5 W", "215.5Watts", "\"215.5\"", "0.2155 kW", "2.155e2"] {
            assert_eq!(parse(text, watts), Ok(215.5), "{text}");
        }
        for text in ["", "null", "nan", "inf", "Error 404", "215,5", "1,215", "215 Wh", "215 V", "215\n216"] {
            assert!(parse(text, watts).unwrap_err().contains("not just a power"), "{text}");
        }
    }
}
