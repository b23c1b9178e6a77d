//! Finds the chips and their channels. It opens only files that name things, which wake no card.

use super::table::{ROWS, Row, TEMPERATURE_WORDS, Unit, matched};
use crate::Sysroot;
use crate::sensors::sysroot::{entries, read_start};
use std::path::{Path, PathBuf};

const MI300A: &str = "0x74a0";

/// A folder of sensor files.
pub struct Chip {
    pub name: String,
    pub source: &'static str,
    pub folder: PathBuf,
    /// The address and the folder of the PCI function that it belongs to.
    pub pci: Option<(String, PathBuf)>,
    /// The same for all chips on one card.
    pub card: String,
    files: Vec<(String, PathBuf)>,
}

/// One file of a chip that a row selects.
pub struct Channel {
    pub file: PathBuf,
    pub label: String,
    /// What the row's `*` matched.
    pub number: String,
}

/// The file beside `power1_input` that ends in `suffix`, such as `power1_label`.
pub fn sibling(file: &Path, suffix: &str) -> PathBuf {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    file.with_file_name(format!("{}_{suffix}", name.split('_').next().unwrap_or_default()))
}

/// The channel's number in a file of Jetson's older driver, which is not an hwmon.
pub fn old_rail(file: &Path) -> Option<&str> {
    matched("in_power*_input", file.file_name()?.to_str()?)
}

fn label(file: &Path) -> Option<String> {
    let files = match old_rail(file) {
        Some(number) => vec![file.with_file_name(format!("rail_name_{number}"))],
        None => vec![sibling(file, "label"), sibling(file, "oem_info")],
    };
    files.iter().find_map(|file| read_start(file).ok()).filter(|label| !label.is_empty() && label != "NC")
}

fn is_pci_address(name: &str) -> bool {
    let lengths =
        name.split([':', '.']).map(|part| u32::from_str_radix(part, 16).ok().map(|_| part.len().min(4)));
    lengths.eq([4, 2, 2, 1].map(Some))
}

/// The innermost PCI function on the way to a chip.
fn pci_function(folder: &Path) -> Option<(String, PathBuf)> {
    [folder.join("device"), folder.to_owned()].iter().find_map(|link| {
        link.canonicalize().ok()?.ancestors().find_map(|folder| {
            let name = folder.file_name()?.to_str().filter(|name| is_pci_address(name))?;
            Some((name.to_owned(), folder.to_owned()))
        })
    })
}

impl Chip {
    fn new(mut name: String, source: &'static str, folder: PathBuf, earlier: &[Self]) -> Self {
        let mut files = entries(&folder);
        let pci = pci_function(&folder);
        if pci.is_none() {
            // Older drivers keep their files on the device.
            files.extend(entries(&folder.join("device")));
        }
        if name == "amdgpu" {
            // Only APUs have a north bridge.
            if read_start(&folder.join("in1_label")).is_ok_and(|label| label == "vddnb") {
                name += " apu";
            } else if read_start(&folder.join("device/device")).is_ok_and(|id| id == MI300A) {
                name += " mi300a";
            }
        }
        let card = match &pci {
            Some((address, _)) => address.split('.').next().unwrap_or(address).to_owned(),
            // Without addresses, the chips of one family pair up in their order.
            None => {
                let family = name.split('_').next().unwrap_or_default();
                let shell = ["_user", "_mgmt"].iter().find_map(|driver| name.strip_suffix(driver));
                let twins = earlier.iter().filter(|chip| chip.name == name).count();
                format!("{} {twins:04}", shell.unwrap_or(family))
            }
        };
        Self { name, source, folder, pci, card, files }
    }

    /// The rows that may apply to it, best first.
    pub fn rows(&self) -> impl Iterator<Item = &'static Row> {
        ROWS.iter().filter(|row| matched(row.chip, &self.name).is_some())
    }

    pub fn channels(&self, row: &Row) -> impl Iterator<Item = Channel> {
        self.files.iter().filter_map(|(name, file)| {
            let in_name = matched(row.file, name)?;
            let is_reading = match row.unit {
                // Past the third come shunt voltages and a sum.
                Unit::Rail => ["1", "2", "3"].contains(&in_name) || old_rail(file).is_some(),
                Unit::CrayJoules => true,
                _ => name.ends_with("_input") || name.ends_with("_average"),
            };
            let label = if row.label.is_some() && is_reading { label(file)? } else { String::new() };
            let number = row.label.map_or(Some(in_name), |pattern| matched(pattern, &label))?.to_owned();
            is_reading.then(|| Channel { file: file.clone(), label, number })
        })
    }

    pub fn file(&self, name: &str) -> Option<PathBuf> {
        self.files.iter().find(|(other, _)| other == name).map(|(_, file)| file.clone())
    }

    pub fn temperature_file(&self) -> Option<PathBuf> {
        let inputs = self.files.iter().filter(|(name, _)| matched("temp*_input", name).is_some());
        let labelled: Vec<_> =
            inputs.map(|(_, file)| (label(file).unwrap_or_default().to_lowercase(), file)).collect();
        let with = |word: &&str| labelled.iter().find(|(label, _)| label.contains(word));
        TEMPERATURE_WORDS.iter().find_map(with).map(|(_, file)| (*file).clone())
    }
}

fn is_known(name: &str) -> bool {
    ROWS.iter().any(|row| matched(row.chip, name).is_some() || row.thermometer == Some(name))
}

/// Every chip that the table knows: by card, and on one card in the table's order.
pub fn find(root: &Sysroot) -> Vec<Chip> {
    let mut chips = Vec::new();
    for (_, folder) in entries(&root.path("/sys/class/hwmon")) {
        let name = read_start(&folder.join("name")).or_else(|_| read_start(&folder.join("device/name")));
        if let Some(name) = name.ok().filter(|name| is_known(name)) {
            chips.push(Chip::new(name, "hwmon", folder, &chips));
        }
    }
    let on_bus = entries(&root.path("/sys/bus/i2c/drivers/ina3221x"));
    for (name, folder) in on_bus.iter().flat_map(|(_, device)| entries(device)) {
        if name.starts_with("iio") {
            chips.push(Chip::new("ina3221".into(), "iio", folder, &chips));
        }
    }
    chips.sort_by_cached_key(|chip| {
        (chip.card.clone(), ROWS.iter().position(|row| matched(row.chip, &chip.name).is_some()))
    });
    // Last, since it stands in for whatever the others leave uncovered.
    let cray = root.path("/sys/cray/pm_counters");
    if cray.exists() {
        chips.push(Chip::new("cray".into(), "pm_counters", cray, &chips));
    }
    chips
}
