//! Cards, modules and node meters whose drivers show plain files, as `table.rs` describes them.

mod chips;
mod rocm;
mod table;
mod values;

use super::Sensors;
use super::reader::Assembled;
use super::sysroot::{check_readable, read_number, read_start};
use crate::{Absent, Counter, Device, Gauge, Kind, Response, SensorError};
use chips::{Channel, Chip, sibling};
use hetcore::units::{Fraction, Seconds, Watts};
use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::PathBuf;
use table::{Number, Row, Unit, matched};

/// What sampling a gauge a few times a second misses, however long the run.
const GAUGE_TOLERANCE: Fraction = Fraction(0.02);
const COUNTER_TOLERANCE: Fraction = Fraction(0.001);

struct Search<'a> {
    found: &'a mut Sensors,
    chips: &'a [Chip],
    /// The number of each card, by the start of its id and [`Chip::card`].
    numbers: HashMap<(&'static str, &'a str), usize>,
    used: Vec<PathBuf>,
    /// The ids whose files may not be read. Another chip may yet serve them.
    barred: Vec<(String, Absent)>,
    /// The ids of the modules, each with the kind of device that it holds.
    holders: Vec<(String, Kind)>,
}

impl<'a> Search<'a> {
    fn card_number(&mut self, row: &Row, chip: &'a Chip) -> usize {
        let family = row.id.split('{').next().unwrap_or(row.id);
        let is_taken = |number: usize| {
            let id = format!("{family}{number}");
            self.found.has(&id)
                || self.found.absent.iter().any(|absent| absent.what == id)
                || self.numbers.iter().any(|((other, _), &taken)| *other == family && taken == number)
        };
        let free = (0..).find(|&number| !is_taken(number)).unwrap_or_default();
        *self.numbers.entry((family, &chip.card)).or_insert(free)
    }

    /// The device that a row describes, without its counter or gauge.
    fn describe(&mut self, row: &Row, chip: &'a Chip, channel: Option<&Channel>) -> Device {
        let in_chip_name = matched(row.chip, &chip.name).unwrap_or_default();
        let number = match (row.number, channel) {
            (Number::Channel, Some(channel)) => {
                channel.number.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_")
            }
            _ => self.card_number(row, chip).to_string(),
        };
        let tail = if row.number == Number::CardAndChip { in_chip_name } else { "" };
        let product = chip.pci.as_ref().filter(|_| row.kind == Kind::Gpu);
        let product = product.and_then(|(_, function)| read_start(&function.join("product_name")).ok());
        let label = channel.map_or("", |channel| &channel.label);
        let names = [product.as_deref().unwrap_or_default(), row.name, in_chip_name, label];
        let name = names.into_iter().find(|name| !name.is_empty()).unwrap_or(&chip.name);
        let id = row.id.replace("{}", &number) + tail;
        Device {
            within: row.within.map(|outer| outer.replace("{}", &number)).filter(|outer| *outer != id),
            pci: chip.pci.as_ref().map(|(address, _)| address.clone()).filter(|_| row.kind != Kind::Part),
            ..Device::new(id, name, row.kind, chip.source)
        }
    }

    fn add(&mut self, row: &Row, chip: &Chip, mut sensor: Assembled) {
        if row.number != Number::Channel
            && sensor.device.within.as_deref().is_none_or(|outer| outer == "cpu0")
        {
            let is_thermometer =
                |other: &&Chip| Some(&*other.name) == row.thermometer && other.pci == chip.pci;
            sensor.levels = values::levels(chip, self.chips.iter().find(is_thermometer).unwrap_or(chip));
            sensor.device.has_status =
                sensor.levels.temperature.is_some() || sensor.levels.utilisation.is_some();
        }
        let function =
            chip.pci.as_ref().map_or_else(|| chip.folder.join("device"), |(_, folder)| folder.clone());
        // The other drivers never suspend their devices.
        let may_sleep = ["amdgpu", "i915", "xe"].iter().any(|driver| chip.name.starts_with(driver));
        sensor.runtime_status =
            Some(function.join("power/runtime_status")).filter(|file| may_sleep && file.exists());
        self.found.add(sensor);
    }

    fn take(&mut self, row: &'static Row, chip: &'a Chip, channel: Channel) {
        if self.used.contains(&channel.file) {
            return;
        }
        let mut device = self.describe(row, chip, Some(&channel));
        if self.found.has(&device.id) {
            return;
        }
        self.used.push(channel.file.clone());
        if let Err(error) = check_readable(&channel.file) {
            let file = channel.file.display();
            let absent = Absent {
                what: format!("{} energy", device.id),
                reason: format!("cannot read {file}: {}", error.kind()),
                cure: (error.kind() == ErrorKind::PermissionDenied).then(|| format!("sudo chmod a+r {file}")),
                present: row.kind.is_component(),
            };
            return self.barred.push((device.id, absent));
        }
        set_timing(&mut device, row, &channel);
        self.holders.extend(row.holds.map(|kind| (device.id.clone(), kind)));
        self.add(row, chip, Assembled::new(device, values::meter(row, channel.file)));
    }

    /// Shows a card that tells no power, and says that the total lacks it.
    fn add_if_unmetered(&mut self, chip: &'a Chip) {
        let Some(row) = chip.rows().next().filter(|row| matches!(row.kind, Kind::Gpu | Kind::Fpga)) else {
            return;
        };
        let device = self.describe(row, chip, None);
        if self.found.has(&device.id) || self.barred.iter().any(|(id, _)| *id == device.id) {
            return;
        }
        let reason = "the card reports no power";
        self.found.absent.push(Absent {
            what: format!("{} energy", device.id),
            reason: reason.into(),
            cure: Some("put a [[meter]] for it in the machine file".into()),
            present: true,
        });
        self.add(row, chip, Assembled::new(device, Box::new(move || Err(SensorError(reason.into())))));
    }

    /// Puts the devices that modules hold inside them, evenly and in order, as they are built.
    fn nest(&mut self) {
        for kind in [Kind::Cpu, Kind::Gpu] {
            let mut modules: Vec<_> = self.holders.iter().filter(|(_, held)| *held == kind).collect();
            modules.sort_by_key(|(id, _)| id);
            let devices = self.found.sensors.iter_mut().map(|(device, _)| device);
            let held: Vec<_> =
                devices.filter(|device| device.kind == kind && device.within.is_none()).collect();
            let count = held.len();
            for (index, device) in held.into_iter().enumerate() {
                device.within = modules.get(index * modules.len() / count).map(|(id, _)| id.clone());
            }
        }
    }
}

fn set_timing(device: &mut Device, row: &Row, channel: &Channel) {
    let mut response = Response { timing_error_s: Seconds(row.timing_error_s), ..Response::default() };
    let mut update_period_s = Seconds(row.period_s);
    if matches!(row.unit, Unit::Microjoules | Unit::CrayJoules) {
        device.counter =
            Some(Counter { update_period_s, may_rest: row.kind == Kind::Part, ..Counter::default() });
        response.tolerance = COUNTER_TOLERANCE;
    } else {
        // An ACPI meter tells the window of its mean, in milliseconds.
        if let Ok(window @ 1..) = read_number::<u32>(&sibling(&channel.file, "average_interval")) {
            let window = Seconds(f64::from(window) / 1e3);
            update_period_s = Seconds(window.0.clamp(0.05, 1.0));
            response.timing_error_s = window / 2.0;
        }
        device.gauge = Some(Gauge { update_period_s, history_s: None });
        (response.tolerance, response.resolution_w) = (GAUGE_TOLERANCE, Watts(row.resolution_w));
        // The firmware asks the BMC.
        device.slow = row.kind == Kind::Node;
    }
    device.response = response;
}

/// Adds the chips' sensors. The better ones of RAPL and NVML must have been looked for already.
pub fn discover(found: &mut Sensors) {
    let chips = chips::find(&found.root);
    if chips.is_empty() {
        return;
    }
    let mut search = Search {
        found,
        chips: &chips,
        numbers: HashMap::new(),
        used: Vec::new(),
        barred: Vec::new(),
        holders: Vec::new(),
    };
    for chip in &chips {
        let rows: Vec<_> = chip
            .rows()
            .filter(|row| row.stands_in_for.is_none_or(|kind| !search.found.covers(kind)))
            .collect();
        for row in rows {
            chip.channels(row).for_each(|channel| search.take(row, chip, channel));
        }
    }
    chips.iter().for_each(|chip| search.add_if_unmetered(chip));
    search.nest();
    let mut barred = search.barred;
    barred.dedup_by(|(a, _), (b, _)| a == b);
    barred.retain(|(id, _)| !found.has(id));
    found.absent.extend(barred.into_iter().map(|(_, absent)| absent));

    let ids: Vec<String> = found.devices().map(|device| device.id.clone()).collect();
    for (device, _) in &mut found.sensors {
        device.within.take_if(|outer| !ids.contains(outer));
    }
    let amd_cards = chips.iter().filter(|chip| chip.name.starts_with("amdgpu"));
    let addresses: Vec<&str> = amd_cards.filter_map(|chip| Some(&*chip.pci.as_ref()?.0)).collect();
    rocm::hide_unselected(found, &addresses, |name| std::env::var(name).ok());
}
