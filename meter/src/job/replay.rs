//! Merges a group's recordings. Its ranks read the same counters on the same clock, so their
//! readings together are simply one longer run's.

use super::{end, identity};
use crate::clock::Span;
use crate::device::free_id;
use crate::recording::{ReadError, Reader};
use crate::{Accountant, Device, Event, Outcome, Run, Scope, Setup, Stop};
use hetcore::units::Seconds;
use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::io::BufRead;
use std::sync::Arc;

/// One rank's events, with its devices under their ids in the group.
struct Stream<R> {
    reader: Reader<R>,
    ids: HashMap<String, Arc<str>>,
    next: Option<Event>,
}

impl<R: BufRead> Stream<R> {
    /// Reads on to its next event, and gives that one's place in the order.
    fn advance(&mut self) -> Result<Option<Reverse<u64>>, ReadError> {
        self.next =
            self.reader.next().transpose()?.filter(|event| !matches!(event, Event::Setup(_) | Event::End));
        let device = match &mut self.next {
            Some(Event::Energy(reading)) => Some(&mut reading.device),
            Some(Event::Power(readings)) => Some(&mut readings.device),
            Some(Event::Status(reading)) => Some(&mut reading.device),
            Some(Event::Failure { device, .. }) => Some(device),
            _ => None,
        };
        if let Some(device) = device {
            *device = self.ids.get(&**device).unwrap_or(device).clone();
        }
        Ok(self.next.as_ref().map(|event| Reverse((event.time().unwrap_or_default().0 * 1e9) as u64)))
    }
}

/// Adds a rank's devices to the group's, and gives the ids that they have there.
fn join_devices(group: &mut Setup, rank: Setup) -> HashMap<String, Arc<str>> {
    let mut ids = HashMap::new();
    for device in rank.devices {
        let same =
            |other: &&mut Device| identity(&other.id, &other.uuid) == identity(&device.id, &device.uuid);
        let id = if let Some(known) = group.devices.iter_mut().find(same) {
            known.hidden_by = known.hidden_by.take().and(device.hidden_by);
            known.id.clone()
        } else {
            let id = free_id(&device.id, |id| group.devices.iter().any(|other| other.id == id));
            group.devices.push(Device { id: id.clone(), ..device.clone() });
            id
        };
        let period = group.read_periods_s.entry(id.clone()).or_default();
        period.0 = period.0.max(rank.read_periods_s.get(&device.id).map_or(0.0, |period| period.0));
        ids.insert(device.id, id.into());
    }
    if rank.subject.scope != Scope::ProcessTree {
        group.subject.scope = rank.subject.scope;
    }
    (group.machine, group.absent) = (rank.machine, rank.absent);
    ids
}

/// The one run that a group makes. Each of its runs comes with a reader that stands at that run's
/// `Setup`. Gives `None` for an empty group.
pub fn from_recordings<R: BufRead>(group: Vec<(&Run, Reader<R>)>) -> Result<Option<Run>, ReadError> {
    let runs: Vec<&Run> = group.iter().map(|(run, _)| *run).collect();
    let (mut setup, mut streams, mut order) = (Setup::default(), Vec::new(), BinaryHeap::new());
    for (index, (_, mut reader)) in group.into_iter().enumerate() {
        let Some(Event::Setup(rank)) = reader.next().transpose()? else {
            return Err(ReadError::NotARecording);
        };
        let mut stream = Stream { reader, ids: join_devices(&mut setup, *rank), next: None };
        order.extend(stream.advance()?.map(|place| (place, index)));
        streams.push(stream);
    }
    let last = Seconds(runs.iter().map(|run| end(run).0).fold(f64::NEG_INFINITY, f64::max));
    let cpu_time = runs.iter().map(|run| Some(run.outcome.user_s? + run.outcome.system_s?)).sum();
    let mut stop = Stop {
        t_s: last,
        outcome: Outcome { user_s: cpu_time, ..Outcome::default() },
        own_cpu_s: Some(Seconds(0.0)),
    };

    let mut accountant = Accountant::new(setup, false);
    let mut watched: HashMap<&str, Span> = HashMap::new();
    for (stream, run) in streams.iter().zip(&runs) {
        let own = Span { from: run.start_monotonic_s.0, to: end(run).0 };
        for id in stream.ids.values() {
            let span = watched.entry(id).or_insert(own);
            *span = Span { from: span.from.min(own.from), to: span.to.max(own.to) };
        }
    }
    watched.into_iter().for_each(|(id, span)| accountant.confine(id, span));
    let mut running = runs.len();
    while let Some((_, index)) = order.pop() {
        match streams[index].next.take() {
            Some(Event::Stop(own)) => {
                stop.own_cpu_s = stop.own_cpu_s.zip(own.own_cpu_s).map(|(sum, own)| sum + own);
                running -= usize::from(running > 0);
                if running == 0 {
                    accountant.push(&Event::Stop(stop.clone()));
                }
            }
            Some(event) => accountant.push(&event),
            None => {}
        }
        order.extend(streams[index].advance()?.map(|place| (place, index)));
    }
    if runs.iter().all(|run| !run.cut) {
        accountant.push(&Event::End);
    }
    Ok(accountant.finish())
}
