//! The node's figures for Prometheus. What is not known at the moment is left out, never zero.

use super::thin::SPACING;
use crate::figures::{DeviceFigures, NodeFigures};
use crate::state::{Metric, SharedFeed, lock};
use hetcore::text::printable;
use hetcore::units::Seconds;
use hyper::body::Bytes;
use prometheus::proto::{self, LabelPair, MetricFamily, MetricType};
use std::collections::{BTreeMap, HashMap};

pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

/// A name without its prefix, and its help. A name that ends in `_total` is a counter's.
type Family = (&'static str, &'static str);
type Labels = Vec<(&'static str, String)>;

const INFO: Family = ("device_info", "A device that is read.");
const ENERGY: Family =
    ("energy_joules_total", "Energy since the server started. Add up those with counted=true.");
const ERROR: Family = ("energy_error_joules", "The bound on the error of the energy.");
const GAP: Family = ("gap_seconds_total", "The time in which the sensor failed or stood still.");
const POWER: Family = ("power_watts", "Mean power since the reading before.");
const THROTTLED: Family = ("throttled", "1 while the device is slowed down for this reason.");
const CORE_UTILISATION: Family = ("core_utilisation_ratio", "How busy a core is, from 0 to 1.");
const CORE_TEMPERATURE: Family = ("core_temperature_celsius", "The temperature of a core or die.");
const PROCESS_MEMORY: Family = ("process_memory_bytes", "A process's memory on the device.");
const REGION_ENTRIES: Family = ("region_entries_total", "How often the region has begun.");
const REGION_TIME: Family = ("region_seconds_total", "The time in which the region was open.");
const REGION_ENERGY: Family = ("region_energy_joules_total", "The counted devices' energy in the region.");
const LEVELS: [(Metric, Family); 4] = [
    (Metric::Utilisation, ("utilisation_ratio", "How busy the device is, from 0 to 1.")),
    (Metric::Temperature, ("temperature_celsius", "The device's temperature.")),
    (Metric::Clock, ("frequency_hertz", "The device's clock.")),
    (Metric::Memory, ("memory_used_bytes", "The device's memory in use.")),
];
const LIMITS: [(Metric, Family); 2] = [
    (Metric::Power, ("power_limit_watts", "The power that the device is held below.")),
    (Metric::Memory, ("memory_capacity_bytes", "All of the device's memory.")),
];

#[derive(Default)]
pub struct Metrics {
    /// The last answer and its time. Clients that ask sooner than [`SPACING`] get the same again.
    last: Option<(Seconds, Bytes)>,
    families: BTreeMap<Family, Vec<proto::Metric>>,
    /// The latest readings can lower an energy a little, which Prometheus would take for a restart.
    highest: HashMap<(Family, Labels), f64>,
    /// The start of the run that `highest` is of.
    start: Seconds,
}

impl Metrics {
    pub fn text(&mut self, feed: &SharedFeed) -> prometheus::Result<Bytes> {
        if let Some((_, text)) = self.last.as_ref().filter(|(time, _)| hetmeter::now() - *time < SPACING) {
            return Ok(text.clone());
        }
        NodeFigures::of(&lock(feed).node).inspect(|node| self.add_node(node));
        let families: Vec<_> = std::mem::take(&mut self.families).into_iter().map(family).collect();
        let text = Bytes::from(prometheus::TextEncoder::new().encode_to_string(&families)?);
        self.last = Some((hetmeter::now(), text.clone()));
        Ok(text)
    }

    fn add_node(&mut self, node: &NodeFigures) {
        if std::mem::replace(&mut self.start, node.run.start_unix_s) != node.run.start_unix_s {
            self.highest.clear();
        }
        node.devices().for_each(|device| self.add_device(device));
        for region in &node.run.region_totals {
            let labels = vec![("region", region.name.to_string())];
            self.add(REGION_ENTRIES, &labels, Some(region.count as f64));
            self.add(REGION_TIME, &labels, Some(region.wall_s.0));
            let labels = with(&labels, "estimated", node.run.estimated);
            self.add(REGION_ENERGY, &labels, region.energy.energy_j.map(|energy| energy.0));
        }
    }

    fn add_device(&mut self, device: DeviceFigures) {
        let report = device.report;
        let labels =
            vec![("device", device.id().to_owned()), ("kind", format!("{:?}", report.kind).to_lowercase())];
        let about = [("model", &report.name), ("source", &report.source)].into_iter();
        let about = about.chain(report.uuid.as_ref().map(|uuid| ("uuid", uuid)));
        self.add(
            INFO,
            &about.fold(labels.clone(), |labels, (name, value)| with(&labels, name, value)),
            Some(1.0),
        );

        let powered = with(&labels, "estimated", device.is_estimated());
        let power = device.value(Metric::Power);
        self.add(POWER, &powered, power);
        // While the sensor is silent, the energy would only go on as it was expected to.
        if let Some((energy, error)) = device.energy().get().filter(|_| power.is_some()) {
            let labels = with(&powered, "counted", report.counted);
            self.add(ENERGY, &labels, Some(energy.0));
            self.add(ERROR, &labels, Some(error.0));
        }
        self.add(GAP, &labels, device.track.device().meters_energy().then_some(report.usage.gap_s.0));
        LEVELS.into_iter().for_each(|(metric, family)| self.add(family, &labels, device.value(metric)));
        LIMITS.into_iter().for_each(|(metric, family)| self.add(family, &labels, device.track.limit(metric)));

        let Some(status) = device.status() else { return };
        for reason in &status.throttling {
            self.add(THROTTLED, &with(&labels, "reason", reason), Some(1.0));
        }
        for (core, utilisation) in status.core_utilisations.iter().enumerate() {
            self.add(CORE_UTILISATION, &with(&labels, "core", core), Some(utilisation.0));
        }
        for (core, temperature) in status.core_temperatures_c.iter().enumerate() {
            self.add(CORE_TEMPERATURE, &with(&labels, "core", core), Some(temperature.0));
        }
        for process in status.processes.iter().flatten() {
            let labels = with(&labels, "pid", process.pid);
            let labels = with(&labels, "process", process.name.as_deref().unwrap_or_default());
            self.add(PROCESS_MEMORY, &labels, process.memory_bytes.map(|memory| memory.0));
        }
    }

    fn add(&mut self, family: Family, labels: &Labels, value: Option<f64>) {
        let Some(value) = value else { return };
        let pairs = labels.iter().map(|(name, value)| {
            let mut pair = LabelPair::default();
            pair.set_name((*name).into());
            pair.set_value(printable(value).into_owned());
            pair
        });
        let mut metric = proto::Metric::from_label(pairs.collect());
        if is_counter(family) {
            let highest = self.highest.entry((family, labels.clone())).or_insert(value);
            *highest = highest.max(value);
            let mut counter = proto::Counter::default();
            counter.set_value(*highest);
            metric.set_counter(counter);
        } else {
            let mut gauge = proto::Gauge::default();
            gauge.set_value(value);
            metric.set_gauge(gauge);
        }
        self.families.entry(family).or_default().push(metric);
    }
}

fn with(labels: &Labels, name: &'static str, value: impl ToString) -> Labels {
    labels.iter().cloned().chain([(name, value.to_string())]).collect()
}

fn is_counter((name, _): Family) -> bool {
    name.ends_with("_total")
}

fn family((described @ (name, help), metrics): (Family, Vec<proto::Metric>)) -> MetricFamily {
    let mut family = MetricFamily::default();
    family.set_name(format!("hetmon_{name}"));
    family.set_help(help.into());
    family.set_field_type(if is_counter(described) { MetricType::COUNTER } else { MetricType::GAUGE });
    family.set_metric(metrics);
    family
}
