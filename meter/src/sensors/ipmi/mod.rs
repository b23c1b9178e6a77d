//! The BMC as a meter for the whole node. Discovery never talks to it: its first reading does.

mod link;
mod sdr;

use super::Sensors;
use super::sysroot::check_readable;
use crate::{Absent, Detail, Device, Gauge, Kind, Response, Sensor, SensorError, Status};
use hetcore::machine::{self, Password};
use hetcore::units::{Celsius, Fraction, Seconds, Watts};
use link::{Command, Endpoint, Link};
use sdr::{Record, Repository, Unit};
use std::io::ErrorKind;
use std::time::{Duration, Instant};

pub const SOURCE: &str = "ipmi";
const DEVICES: [&str; 3] = ["/dev/ipmi0", "/dev/ipmi/0", "/dev/ipmidev/0"];
const PASSWORD_VARIABLE: &str = "IPMI_PASSWORD";
const PERIOD: Seconds = Seconds(1.0);
const DCMI_POWER: Command = (0x2c, 0x02);
const DCMI_GROUP: u8 = 0xdc;
/// The longest that one search for the temperature sensor keeps the power readings waiting.
const SEARCH_SLICE: Duration = Duration::from_millis(200);

/// A sensor covers the whole node if its name has no word but these. The longer ones come first.
const NODE_WORDS: &str = "consumption platform chassis current reading server system input level meter power total usage watts \
     draw node pwr sys ac in";
const INLET_WORDS: [&str; 3] = ["inlet", "ambient", "intake"];

fn names_the_node(name: &str) -> bool {
    let rest = NODE_WORDS.split(' ').fold(name.to_lowercase(), |name, word| name.replace(word, " "));
    !name.is_empty() && !rest.contains(char::is_alphanumeric)
}

/// Where the power comes from. It is chosen once, since two views of one node differ.
enum PowerSource {
    Dcmi,
    Sum(Vec<Record>),
}

struct Bmc {
    settings: machine::Bmc,
    link: Link,
    repository: Repository,
    source: Option<PowerSource>,
}

/// DCMI's present power, or why there is none. Its mean can span weeks, and is never used.
fn dcmi(link: &mut Link) -> Result<Result<Watts, &'static str>, SensorError> {
    const MEASURING: u8 = 0x40;
    Ok(match link.ask(DCMI_POWER, 0, &[DCMI_GROUP, 1, 0, 0])?.as_deref() {
        Ok(reply @ &[DCMI_GROUP, low, high, ..]) if reply.len() > 17 => match u16::from_le_bytes([low, high])
        {
            _ if reply[17] & MEASURING == 0 => Err("the BMC's DCMI power measurement is not active"),
            0 | u16::MAX => Err("the BMC's DCMI power reading is empty"),
            watts => Ok(Watts(watts.into())),
        },
        _ => Err("the BMC gives no DCMI power reading"),
    })
}

impl Bmc {
    fn names(&mut self, unit: Unit) -> Result<String, SensorError> {
        let records = self.repository.all(&mut self.link)?.iter().filter(|record| record.unit == unit);
        Ok(records.map(|record| format!("{:?}", record.name)).collect::<Vec<_>>().join(", "))
    }

    fn named(&mut self, name: &str, unit: Unit, deadline: Option<Instant>) -> Result<Record, SensorError> {
        let is_it = |record: &Record| record.unit == unit && record.name.eq_ignore_ascii_case(name.trim());
        match self.repository.find(&mut self.link, deadline, is_it)? {
            Some(record) => Ok(record),
            None => Err(SensorError(format!("the BMC has no sensor {name:?} among [{}]", self.names(unit)?))),
        }
    }

    fn choose_power(&mut self) -> Result<PowerSource, SensorError> {
        if !self.settings.power_sensor.is_empty() {
            let names = self.settings.power_sensor.clone();
            let records = names.iter().map(|name| self.named(name, Unit::Watts, None));
            return Ok(PowerSource::Sum(records.collect::<Result<_, _>>()?));
        }
        let Err(no_dcmi) = dcmi(&mut self.link)? else { return Ok(PowerSource::Dcmi) };
        let is_whole = |record: &Record| record.unit == Unit::Watts && names_the_node(&record.name);
        if let Some(record) = self.repository.find(&mut self.link, None, is_whole)? {
            return Ok(PowerSource::Sum(vec![record]));
        }
        Err(SensorError(match self.names(Unit::Watts)?.as_str() {
            "" => format!("{no_dcmi}, and it has no power sensor"),
            names => format!(
                "{no_dcmi}; in the machine file, set power_sensor to those of [{names}] that add up to the node"
            ),
        }))
    }

    fn thermometer(&mut self) -> Result<Option<Record>, SensorError> {
        let deadline = Some(Instant::now() + SEARCH_SLICE);
        if let Some(name) = self.settings.temperature_sensor.clone() {
            return self.named(&name, Unit::Celsius, deadline).map(Some);
        }
        let is_thermometer = |record: &Record| record.unit == Unit::Celsius;
        let is_inlet = |record: &Record| {
            is_thermometer(record) && INLET_WORDS.iter().any(|word| record.name.to_lowercase().contains(word))
        };
        match self.repository.find(&mut self.link, deadline, is_inlet)? {
            None => self.repository.find(&mut self.link, deadline, is_thermometer),
            inlet => Ok(inlet),
        }
    }
}

impl Sensor for Bmc {
    fn device(&self) -> Device {
        let update_period_s = self.settings.period.unwrap_or(PERIOD);
        Device {
            gauge: Some(Gauge { update_period_s, history_s: None }),
            // A BMC smooths over about a second, and its sensors step by several watts.
            response: Response {
                timing_error_s: Seconds(0.5),
                tolerance: Fraction(0.02),
                resolution_w: Watts(4.0),
                ..Response::default()
            },
            has_status: true,
            slow: true,
            ..Device::new("bmc", "management controller", Kind::Node, SOURCE)
        }
    }

    fn power(&mut self) -> Result<Watts, SensorError> {
        let source = self.source.take().map_or_else(|| self.choose_power(), Ok)?;
        match self.source.insert(source) {
            PowerSource::Dcmi => dcmi(&mut self.link)?.map_err(|reason| SensorError(reason.into())),
            PowerSource::Sum(records) => {
                match records.iter().map(|record| record.read(&mut self.link)).sum::<Result<f64, _>>()? {
                    0.0 => Err(SensorError("the BMC's power sensor reads 0 W".into())),
                    watts => Ok(Watts(watts)),
                }
            }
        }
    }

    fn status(&mut self, _detail: Detail) -> Result<Status, SensorError> {
        // A second wait for a silent BMC would keep back the news of the first.
        if !self.link.is_connected() {
            return Ok(Status::default());
        }
        let degrees = self.thermometer()?.map(|record| record.read(&mut self.link)).transpose()?;
        Ok(Status { temperature_c: degrees.map(Celsius), ..Status::default() })
    }

    fn details(&mut self) -> Vec<(String, String)> {
        let Ok(power) = dcmi(&mut self.link) else { return Vec::new() };
        let used = |is_used: bool| if is_used { " (used)" } else { "" };
        let power = power.map_or("no reading".into(), |watts| format!("{} W", watts.0));
        let mut details = vec![("DCMI".into(), power + used(matches!(self.source, Some(PowerSource::Dcmi))))];
        for record in self.repository.all(&mut self.link).unwrap_or_default() {
            let symbol = if record.unit == Unit::Watts { "W" } else { "°C" };
            let value =
                record.read(&mut self.link).map_or("no reading".into(), |value| format!("{value} {symbol}"));
            let is_used = matches!(&self.source, Some(PowerSource::Sum(sum)) if sum.iter().any(|part| part.name == record.name));
            details.push((record.name.clone(), value + used(is_used)));
        }
        details
    }
}

fn absent(reason: impl Into<String>, cure: impl Into<String>) -> Absent {
    Absent { what: "BMC".into(), reason: reason.into(), cure: Some(cure.into()), present: false }
}

fn lacking() -> Absent {
    absent(
        format!("there is no {}", DEVICES[0]),
        "on a server, `sudo modprobe -a ipmi_si ipmi_devintf`, or put its address under [bmc] in the machine file",
    )
}

fn password(settings: &machine::Bmc) -> Result<Password, Absent> {
    if let Some(file) = &settings.password_file {
        let text = std::fs::read_to_string(file).map_err(|error| {
            absent(
                format!("cannot read {}: {error}", file.display()),
                "correct password_file in the machine file",
            )
        })?;
        return Ok(Password(text.lines().next().unwrap_or_default().to_owned()));
    }
    settings.password.clone().or_else(|| std::env::var(PASSWORD_VARIABLE).ok().map(Password)).ok_or_else(
        || absent("no password is given", format!("set password_file under [bmc], or {PASSWORD_VARIABLE}")),
    )
}

fn endpoint(found: &Sensors, settings: &machine::Bmc) -> Result<Endpoint, Absent> {
    if let Some(address) = &settings.address {
        let (address, user) = (address.trim().to_owned(), settings.user.clone().unwrap_or_default());
        return password(settings).map(|password| Endpoint::Network { address, user, password });
    }
    let local = DEVICES.iter().find_map(|device| match check_readable(&found.root.path(device)) {
        Ok(()) => Some(Ok(Endpoint::Device(found.root.path(device)))),
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Some(Err(absent(
            format!("only root may open {device}"),
            format!("sudo setfacl -m u:$USER:rw {device}, which gives full control of the BMC"),
        ))),
        Err(_) => None,
    });
    local.unwrap_or_else(|| Err(lacking()))
}

/// Adds the BMC that the machine file names, else the local one.
pub fn add(found: &mut Sensors, named: Option<&machine::Bmc>) {
    let settings = named.cloned().unwrap_or_default();
    match endpoint(found, &settings) {
        Ok(endpoint) => {
            let (link, closer) = Link::new(endpoint);
            found.closers.push(Box::new(closer));
            found.add(Bmc { settings, link, repository: Repository::default(), source: None });
        }
        // Whoever names a BMC wants to hear why it is missing.
        Err(absent) if named.is_some() => found.absent.push(absent),
        Err(absent) => found.asides.push(absent),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_name_without_any_part_is_taken_for_the_node() {
        for name in ["System Power", "Pwr Consumption", "Power Meter", "Total_Power", "SysPower", "POWER"] {
            assert!(super::names_the_node(name), "{name}");
        }
        for name in ["PS1 Input Power", "Total CPU Power", "Sys Fan Pwr", "Storage Power", "Avg Power", ""] {
            assert!(!super::names_the_node(name), "{name}");
        }
    }
}
