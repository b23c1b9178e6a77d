//! The present figures of nodes and devices, as the screen, the rows and the metrics all show them.

use crate::state::{History, Link, Metric, Node, Track};
use hetcore::text::printable;
use hetmeter::{DeviceReport, Energy, Run, Status};

/// A node that has started, with its accounts as they stand.
pub struct NodeFigures<'a> {
    pub name: &'a str,
    pub is_up: bool,
    pub history: &'a History,
    pub run: Run,
}

impl<'a> NodeFigures<'a> {
    pub fn of(node: &'a Node) -> Option<Self> {
        let history = node.history.as_ref()?;
        Some(Self { name: node.name(), is_up: node.link == Link::Up, history, run: history.so_far()? })
    }

    pub fn devices(&self) -> impl Iterator<Item = DeviceFigures<'_>> {
        let devices = self.history.tracks.iter().zip(&self.run.sensors);
        devices.map(|(track, report)| DeviceFigures { node: self, track, report })
    }
}

#[derive(Clone, Copy)]
pub struct DeviceFigures<'a> {
    pub node: &'a NodeFigures<'a>,
    pub track: &'a Track,
    pub report: &'a DeviceReport,
}

impl<'a> DeviceFigures<'a> {
    pub fn id(&self) -> &'a str {
        &self.track.device().id
    }

    pub fn is_estimated(&self) -> bool {
        self.track.device().estimated
    }

    /// The present value, if the sensor and the link are alive.
    pub fn value(&self, metric: Metric) -> Option<f64> {
        self.track.value(metric, self.node.history.now()).filter(|_| self.node.is_up)
    }

    pub fn status(&self) -> Option<&'a Status> {
        self.track.status(self.node.history.now()).filter(|_| self.node.is_up)
    }

    pub fn energy(&self) -> Energy {
        self.report.usage.energy
    }

    /// What slows it down, as text that is safe to show.
    pub fn throttling(&self) -> String {
        printable(&self.status().map(|status| status.throttling.join(" ")).unwrap_or_default()).into_owned()
    }
}
