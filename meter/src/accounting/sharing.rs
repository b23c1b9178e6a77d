//! Who used each device, and which devices make up the total.

use crate::{Device, DeviceReport, Kind, Owner, Scope, Setup, Sharing, Status, Stop};
use std::collections::{BTreeSet, HashMap};

/// Others' CPU time up to this many cores is the system's own housekeeping.
const BACKGROUND_CORES: f64 = 0.1;
/// So is this much for each core that the machine has, and this part of the command's own time.
const BACKGROUND_PER_CORE: f64 = 0.003;
const BACKGROUND_PART: f64 = 0.03;
/// The kernel gives CPU time in steps of 10 ms, for each of several kinds of work.
const CPU_TIME_GRAIN_S: f64 = 0.04;
/// In a shorter run that grain hides a whole busy core.
const SHORTEST_JUDGED_S: f64 = 0.1;

/// With a longer time between two looks, the command may have used a card unseen.
const LONGEST_LOOK_AWAY_S: f64 = 2.2;

/// What a device's statuses showed of its users.
#[derive(Debug, Clone, Default)]
pub struct Users {
    listed: bool,
    /// By process id, since in a merged job one rank's own processes are the others of the next.
    ours: BTreeSet<u32>,
    others: BTreeSet<u32>,
    unknown: bool,
    busy: bool,
    last_look: Option<f64>,
    looked_away: bool,
    /// The first and the latest CPU time of the host, each with when it was read.
    cpu_time: Option<[(f64, f64); 2]>,
}

impl Users {
    pub fn add(&mut self, time: f64, status: &Status) {
        self.looked_away |=
            self.last_look.replace(time).is_some_and(|last| time - last > LONGEST_LOOK_AWAY_S);
        self.listed |= status.processes.is_some();
        self.busy |= status.utilisation.is_some_and(|utilisation| utilisation.0 > 0.0);
        for process in status.processes.iter().flatten() {
            match process.owner {
                Owner::Ours => _ = self.ours.insert(process.pid),
                Owner::Other => _ = self.others.insert(process.pid),
                Owner::Unknown => self.unknown = true,
            }
        }
        if let Some(busy) = status.busy_s {
            self.cpu_time = Some([self.cpu_time.map_or((time, busy.0), |[first, _]| first), (time, busy.0)]);
        }
    }

    fn only_others(&self, scope: Scope) -> bool {
        scope == Scope::ProcessTree
            && !self.others.is_empty()
            && self.ours.is_empty()
            && !self.unknown
            && !self.looked_away
    }

    fn of_card(&self, setup: &Setup) -> Sharing {
        let used_unseen = self.busy && self.ours.is_empty();
        match setup.subject.scope {
            Scope::ProcessTree if !self.others.is_subset(&self.ours) => Sharing::Shared,
            Scope::ProcessTree
                if self.listed && !self.unknown && !used_unseen && !setup.machine.contained =>
            {
                Sharing::Alone
            }
            _ => Sharing::Unknown,
        }
    }

    /// Compares the host's CPU time with the measured work's.
    fn of_cpus(&self, setup: &Setup, stop: &Stop, wall: f64) -> Option<Sharing> {
        let [first, last] = self.cpu_time?;
        let ours = (stop.own_cpu_s? + stop.outcome.user_s.into_iter().chain(stop.outcome.system_s).sum()).0;
        if setup.subject.scope != Scope::ProcessTree
            || wall < SHORTEST_JUDGED_S
            || last.0 - first.0 < 0.9 * wall
        {
            return None;
        }
        let background = BACKGROUND_CORES + BACKGROUND_PER_CORE * setup.machine.cores as f64;
        let allowed = background * (last.0 - first.0) + BACKGROUND_PART * ours + CPU_TIME_GRAIN_S;
        let others = last.1 - first.1 - ours;
        // A host that shows less CPU time than we took is not the one whose cores we ran on.
        (others >= -allowed).then_some(if others > allowed { Sharing::Shared } else { Sharing::Alone })
    }
}

/// Fills in `sharing`, `counted` and `not_counted`. All three lists are in the order of the devices.
pub fn judge(setup: &Setup, users: &[Users], stop: &Stop, wall: f64, reports: &mut [DeviceReport]) {
    let cpus = users.iter().find_map(|users| users.of_cpus(setup, stop, wall)).unwrap_or(Sharing::Unknown);
    let is_card = |device: &Device| matches!(device.kind, Kind::Gpu | Kind::Fpga);
    let cards = setup.devices.iter().zip(users).filter(|(device, _)| is_card(device));
    let cards: HashMap<&str, Sharing> =
        cards.map(|(device, users)| (&*device.id, users.of_card(setup))).collect();
    let everything = cards.values().copied().fold(cpus, Sharing::max);

    for ((device, users), report) in setup.devices.iter().zip(users).zip(&mut *reports) {
        let card = [Some(&device.id), device.within.as_ref()].into_iter().find_map(|id| cards.get(&**id?));
        report.sharing = match (device.kind, card) {
            (Kind::Node | Kind::Module, _) => everything,
            (_, Some(&card)) => card,
            (_, None) => cpus,
        };
        report.not_counted = match (device.kind, &device.within, &device.hidden_by) {
            _ if report.usage.energy.get().is_none() => None,
            (Kind::Node, ..) => Some("covers the whole node".into()),
            (Kind::Part | Kind::Host, within, _) => {
                Some(format!("inside {}", within.as_deref().unwrap_or("another device")))
            }
            // A command can choose other cards for itself than those that the meter was left.
            (.., Some(by)) if setup.subject.scope != Scope::Node && users.ours.is_empty() => {
                Some(format!("hidden by {by}"))
            }
            _ if users.only_others(setup.subject.scope) => Some("held only by other processes".into()),
            _ => None,
        };
        report.counted = report.usage.energy.get().is_some() && report.not_counted.is_none();
    }
    leave_out_contained(&setup.devices, reports);
}

/// Takes out of the total every device that lies, however deep, inside another counted one.
fn leave_out_contained(devices: &[Device], reports: &mut [DeviceReport]) {
    let parent =
        |index: &usize| devices.iter().position(|other| Some(&other.id) == devices[*index].within.as_ref());
    for index in 0..devices.len() {
        let mut outer = std::iter::successors(parent(&index), parent).take(devices.len());
        if let Some(outer) =
            outer.find(|&outer| outer != index && reports[outer].counted).filter(|_| reports[index].counted)
        {
            reports[index].counted = false;
            reports[index].not_counted = Some(format!("inside {}", devices[outer].id));
        }
    }
}
