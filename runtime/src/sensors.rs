//! Which of the meter's sensors measure a device.

use crate::device::{Device, DeviceKind};
use hetmeter::{Device as Sensor, Kind};

/// The sensors of the host's processors and memory, none inside another. Memory alone is not the host.
pub fn host_sensors(sensors: &[Sensor]) -> Vec<&Sensor> {
    let of_host = || {
        sensors
            .iter()
            .filter(|sensor| sensor.meters_energy() && matches!(sensor.kind, Kind::Cpu | Kind::Dram))
    };
    if !of_host().any(|sensor| sensor.kind == Kind::Cpu) {
        return Vec::new();
    }
    of_host().filter(|sensor| !of_host().any(|outer| sensor.within.as_ref() == Some(&outer.id))).collect()
}

impl Device {
    /// Those of `sensors` whose energies add up to this device's; none if it is not metered.
    ///
    /// A card is found by UUID or else by PCI address, as OpenCL and the meter number cards differently. Only a
    /// sensor that has neither, such as one from the machine file, is found by the device's id.
    pub fn sensors<'a>(&self, sensors: &'a [Sensor]) -> Vec<&'a Sensor> {
        if self.kind == DeviceKind::Cpu {
            return host_sensors(sensors);
        }
        let cards = || {
            sensors
                .iter()
                .filter(|sensor| sensor.meters_energy() && matches!(sensor.kind, Kind::Gpu | Kind::Fpga))
        };
        let by_uuid = |sensor: &&Sensor| {
            sensor
                .uuid
                .as_ref()
                .zip(self.uuid.as_ref())
                .is_some_and(|(theirs, ours)| theirs.to_lowercase().ends_with(ours))
        };
        // The functions of one PCI slot are one board.
        let slot = |address: &Option<String>| Some(address.as_ref()?.split('.').next()?.to_lowercase());
        let by_slot =
            |sensor: &&Sensor| self.pci_address.is_some() && slot(&sensor.pci) == slot(&self.pci_address);
        let by_id = |sensor: &&Sensor| sensor.uuid.is_none() && sensor.pci.is_none() && sensor.id == self.id;
        let found = cards().find(by_uuid).or_else(|| cards().find(by_slot)).or_else(|| cards().find(by_id));
        found.into_iter().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sensor(id: &str, kind: Kind, uuid: Option<&str>, pci: Option<&str>) -> Sensor {
        let (uuid, pci) = (uuid.map(String::from), pci.map(String::from));
        Sensor { uuid, pci, counter: Some(Default::default()), ..Sensor::new(id, "", kind, "test") }
    }

    #[test]
    fn a_device_gets_its_own_sensors_whatever_their_numbers() {
        let sensors = [
            sensor("cpu0", Kind::Cpu, None, None),
            sensor("dram0", Kind::Dram, None, None),
            sensor("cpu0-core", Kind::Part, None, None),
            sensor("gpu0", Kind::Gpu, Some("GPU-AAAA-01"), Some("0000:3b:00.0")),
            sensor("gpu1", Kind::Gpu, Some("GPU-BBBB-02"), Some("0000:5e:00.0")),
            sensor("fpga0", Kind::Fpga, None, None),
        ];
        let cpu = Device::find("cpu").unwrap();
        let ids = |device: &Device| {
            device.sensors(&sensors).iter().map(|sensor| sensor.id.clone()).collect::<Vec<_>>()
        };
        let card = |id: &str, uuid: Option<&str>, pci: Option<&str>| {
            let (uuid, pci_address) = (uuid.map(String::from), pci.map(String::from));
            ids(&Device { id: id.into(), kind: DeviceKind::Gpu, uuid, pci_address, ..cpu.clone() })
        };
        assert_eq!(ids(&cpu), ["cpu0", "dram0"]);
        assert_eq!(card("gpu0", Some("bbbb-02"), None), ["gpu1"]);
        assert_eq!(card("gpu0", None, Some("0000:5e:00.1")), ["gpu1"]);
        assert_eq!(card("fpga0", None, None), ["fpga0"]);
        assert!(card("gpu0", None, None).is_empty() && card("gpu1", None, Some("0000:af:00.0")).is_empty());
        assert!(host_sensors(&sensors[1..]).is_empty());
    }
}
