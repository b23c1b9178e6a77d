//! Puts marks in order and pairs them into regions.

use super::windows::{Cut, Window};
use crate::{Edge, Mark};
use hetcore::text::printable;
use std::cmp::Ordering;
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

/// The most regions that may be open at once.
const MOST_OPEN_REGIONS: usize = 10_000;
/// The greatest part of a region that may have been accounted for before its marks came.
const MOST_LATE: f64 = 0.01;
/// How many marks are paired at once.
const BATCH: usize = 1024;

#[derive(Debug, Clone, Copy)]
struct Waiting {
    time: f64,
    edge: Edge,
    name: u32,
    pid: Option<u32>,
    tid: Option<u32>,
}

/// One occurrence of a region.
#[derive(Debug, Clone, Copy)]
pub struct Occurrence {
    number: u64,
    pub name: u32,
    pub begin: f64,
    pub end: f64,
    pub pid: Option<u32>,
    pub tid: Option<u32>,
    pub unfinished: bool,
    /// How much of it had been accounted for when its marks came.
    late: f64,
}

impl Occurrence {
    /// Whether its marks came too late for its energy to be right.
    pub fn is_late(&self) -> bool {
        self.late > MOST_LATE * (self.end - self.begin)
    }
}

#[derive(Debug, Clone, Default)]
pub struct Name {
    pub text: Arc<str>,
    pub count: u64,
    /// The time in which it was open, and how much of that had been accounted for already.
    pub length: f64,
    late: f64,
    opened_at: f64,
    open: Vec<Occurrence>,
}

impl Name {
    /// As [`Occurrence::is_late`], for all its occurrences together.
    pub fn is_late(&self) -> bool {
        self.late > MOST_LATE * self.length
    }
}

/// How often one kind of thing went wrong, and to whom first.
#[derive(Debug, Clone, Default)]
struct Mishap(u64, String);

impl Mishap {
    fn add(&mut self, count: u64, example: &str) {
        if self.0 == 0 {
            self.1 = printable(example).into_owned();
        }
        self.0 = self.0.saturating_add(count);
    }

    fn warning(&self, what: &str) -> Option<String> {
        let times = if self.0 == 1 { String::new() } else { format!(" ({} times)", self.0) };
        (self.0 > 0).then(|| format!("\"{}\" {what}{times}", self.1))
    }
}

#[derive(Debug, Clone, Default)]
pub struct Pairing {
    pub names: Vec<Name>,
    /// The occurrences that have ended, in that order.
    pub ended: VecDeque<Occurrence>,
    /// The time in which any region was open.
    pub marked: f64,
    /// More marks will come, so a region that is still open is no mishap.
    pub is_unfinished: bool,
    indices: HashMap<Arc<str>, u32>,
    waiting: VecDeque<Waiting>,
    disordered: bool,
    /// No cut may be made before this time any more.
    settled: f64,
    begun: u64,
    open: usize,
    marked_since: f64,
    unmatched: Mishap,
    unfinished: Mishap,
    too_many: Mishap,
    late: Mishap,
    malformed: Mishap,
}

impl Pairing {
    pub fn add(&mut self, mark: &Mark) {
        let name = self.indices.get(mark.name.as_str()).copied().unwrap_or_else(|| {
            let text: Arc<str> = mark.name.as_str().into();
            self.names.push(Name { text: text.clone(), ..Name::default() });
            *self.indices.entry(text).or_insert(self.names.len() as u32 - 1)
        });
        self.disordered |= self.waiting.back().is_some_and(|last| last.time > mark.t_s.0);
        self.waiting.push_back(Waiting {
            time: mark.t_s.0,
            edge: mark.edge,
            name,
            pid: mark.pid,
            tid: mark.tid,
        });
    }

    pub fn add_malformed(&mut self, count: u64, example: &str) {
        self.malformed.add(count, example);
    }

    /// Pairs the marks up to `time`, which lies in the run that began at `start`. It
    /// stops early after a batch of them, and gives the time that it has reached.
    pub fn settle(&mut self, start: f64, time: f64, cut: &mut impl FnMut(Cut)) -> f64 {
        if std::mem::take(&mut self.disordered) {
            self.waiting
                .make_contiguous()
                .sort_by(|a, b| a.time.partial_cmp(&b.time).unwrap_or(Ordering::Equal));
        }
        self.settled = self.settled.max(start);
        let time = self.waiting.get(BATCH).map_or(time, |mark| mark.time.min(time));
        while let Some(mut mark) = self.waiting.pop_front_if(|mark| mark.time <= time) {
            mark.time = mark.time.max(start);
            self.settled = self.settled.max(mark.time);
            match mark.edge {
                Edge::Begin => self.begin(mark, cut),
                Edge::End => self.end(mark, cut),
            }
        }
        self.settled = self.settled.max(time);
        time
    }

    /// A program's last line can be read, and so stamped, after the program has ended.
    pub fn stop_at(&mut self, stop: f64) {
        self.waiting.iter_mut().for_each(|mark| mark.time = mark.time.min(stop));
    }

    /// Pairs the remaining marks, and ends what is still open at `stop`.
    pub fn finish(&mut self, start: f64, stop: f64, cut: &mut impl FnMut(Cut)) {
        while self.settle(start, stop, cut) < stop {}
        for name in 0..self.names.len() {
            while let Some(occurrence) = self.names[name].open.pop() {
                self.unfinished.add(u64::from(!self.is_unfinished), &self.names[name].text);
                self.close(Occurrence { end: stop, unfinished: true, ..occurrence }, cut);
            }
        }
    }

    fn begin(&mut self, mark: Waiting, cut: &mut impl FnMut(Cut)) {
        let name = &mut self.names[mark.name as usize];
        if self.open == MOST_OPEN_REGIONS {
            return self.too_many.add(1, &name.text);
        }
        let (time, late) = (self.settled, self.settled - mark.time);
        if self.open == 0 {
            self.marked_since = time;
            cut(Cut { time, window: Window::Unmarked, opens: false });
        }
        if name.open.is_empty() {
            (name.opened_at, name.late) = (mark.time, name.late + late);
            cut(Cut { time, window: Window::Name(mark.name), opens: true });
        }
        cut(Cut { time, window: Window::Region(self.begun), opens: true });
        let Waiting { time: begin, pid, tid, .. } = mark;
        let number = self.begun;
        name.open.push(Occurrence {
            number,
            name: mark.name,
            begin,
            end: begin,
            pid,
            tid,
            unfinished: false,
            late,
        });
        name.count += 1;
        self.begun += 1;
        self.open += 1;
    }

    /// An end belongs to the latest begin of its name in its thread, else its process, else anywhere.
    fn end(&mut self, mark: Waiting, cut: &mut impl FnMut(Cut)) {
        let name = &mut self.names[mark.name as usize];
        let latest = |fits: &dyn Fn(&Occurrence) -> bool| name.open.iter().rposition(fits);
        let index = latest(&|open| (open.pid, open.tid) == (mark.pid, mark.tid))
            .or_else(|| latest(&|open| open.pid == mark.pid))
            .or_else(|| latest(&|_| true));
        let Some(index) = index else { return self.unmatched.add(1, &name.text) };
        let occurrence = name.open.remove(index);
        let late = occurrence.late + self.settled - mark.time;
        self.close(Occurrence { end: mark.time.max(occurrence.begin), late, ..occurrence }, cut);
    }

    fn close(&mut self, occurrence: Occurrence, cut: &mut impl FnMut(Cut)) {
        let name = &mut self.names[occurrence.name as usize];
        let time = self.settled;
        cut(Cut { time, window: Window::Region(occurrence.number), opens: false });
        if name.open.is_empty() {
            name.length += (occurrence.end - name.opened_at).max(0.0);
            name.late += time - occurrence.end;
            name.open.shrink_to(1);
            cut(Cut { time, window: Window::Name(occurrence.name), opens: false });
        }
        self.open -= 1;
        if self.open == 0 {
            self.marked += time - self.marked_since;
            cut(Cut { time, window: Window::Unmarked, opens: true });
        }
        if occurrence.is_late() {
            self.late.add(1, &name.text);
        }
        self.ended.push_back(occurrence);
    }

    pub fn warnings(&self) -> Vec<String> {
        [
            self.malformed.warning("is not a mark: write a line `begin NAME` or `end NAME`"),
            self.unmatched.warning("ended without having begun"),
            self.unfinished.warning("never ended, so it lasts to the end of the run"),
            self.too_many.warning(&format!("is left out: {MOST_OPEN_REGIONS} regions were open already")),
            self.late.warning("has no energy: its marks were written over a second after their times"),
        ]
        .into_iter()
        .flatten()
        .collect()
    }
}
