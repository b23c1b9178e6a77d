//! The description of a node that goes with its results.

use super::Sysroot;
use super::sysroot::{field, read_start};
use crate::Machine;

/// The kernel gives the first namespace of processes this number on every machine.
const HOST_PID_NAMESPACE: &str = "pid:[4026531836]";

pub fn describe(root: &Sysroot, cpuinfo: &str) -> Machine {
    let read = |path: &str| read_start(&root.path(path)).ok();
    let system = rustix::system::uname();
    let namespace = ["/proc/1/ns/pid", "/proc/self/ns/pid"]
        .into_iter()
        .find_map(|link| std::fs::read_link(root.path(link)).ok());
    Machine {
        host: read("/proc/sys/kernel/hostname")
            .unwrap_or_else(|| system.nodename().to_string_lossy().into_owned()),
        boot_id: read("/proc/sys/kernel/random/boot_id").unwrap_or_default(),
        kernel: system.release().to_string_lossy().into_owned(),
        cpu: field(cpuinfo, "model name")
            .map_or_else(|| system.machine().to_string_lossy().into_owned(), str::to_owned),
        cores: read("/sys/devices/system/cpu/online").map_or(0, |list| cpu_list(&list).count()),
        contained: namespace.is_some_and(|namespace| namespace.as_os_str() != HOST_PID_NAMESPACE),
    }
}

/// The numbers in a list such as `0-3,8`.
pub fn cpu_list(list: &str) -> impl Iterator<Item = u16> {
    let range = |item: &str| {
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        Some(first.trim().parse().ok()?..=last.trim().parse().ok()?)
    };
    list.split(',').filter_map(range).flatten()
}
