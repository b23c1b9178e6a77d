//! What is known of a node. Sensors, recordings and other nodes all fill it with the same events.

mod history;
mod opening;
mod recording;
mod track;

pub use history::{History, MOST_REGION_NAMES, RegionLane};
pub use opening::Opening;
pub use track::{Metric, Track};

use anyhow::Result;
use hetmeter::Event;
use hetmeter::recording::Observer;
use recording::Recording;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Whether a node's events are coming.
#[derive(Debug, Clone, PartialEq)]
pub enum Link {
    Up,
    /// Why they are not.
    Down(String),
}

#[derive(Clone)]
pub struct Node {
    /// The address that another node is reached at.
    pub address: Option<String>,
    pub link: Link,
    /// `None` until it has described itself.
    pub history: Option<History>,
}

impl Node {
    pub fn name(&self) -> &str {
        let host = self.history.as_ref().map(|history| history.setup().machine.host.as_str());
        self.address.as_deref().or(host).unwrap_or_default()
    }
}

/// A node and its recordings, as the source of its events and the display share them.
pub struct Feed {
    pub node: Node,
    /// Those that are under way, and stopped ones that wait for their last readings.
    recordings: Vec<Recording>,
    /// How the recordings that are over have turned out.
    pub recorded: Vec<Result<PathBuf>>,
}

pub type SharedFeed = Arc<Mutex<Feed>>;

/// Locks what other threads share. After a panic in one of them the rest is still worth saving.
pub fn lock<T: ?Sized>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Starts a recording of each node. Where there are several, each file has its node in its name.
pub fn record_all(feeds: &[SharedFeed], path: &Path) -> Result<()> {
    feeds.iter().try_for_each(|feed| {
        let mut feed = lock(feed);
        if feeds.len() == 1 {
            return feed.start_recording(path);
        }
        let mut name = path.file_stem().unwrap_or_default().to_owned();
        name.push(format!("-{}", feed.node.name().replace(':', "-")));
        feed.start_recording(
            &path.with_file_name(name).with_added_extension(path.extension().unwrap_or_default()),
        )
    })
}

impl Feed {
    pub fn new(address: Option<String>) -> Self {
        let link = if address.is_some() { Link::Down("connecting".into()) } else { Link::Up };
        Self { node: Node { address, link, history: None }, recordings: Vec::new(), recorded: Vec::new() }
    }

    fn start_recording(&mut self, path: &Path) -> Result<()> {
        let mut recording = Recording::create(path)?;
        let opening = self.node.history.iter().flat_map(|history| history.opening.events());
        opening.for_each(|event| recording.push(&event));
        self.recordings.push(recording);
        Ok(())
    }

    pub fn is_recording(&self) -> bool {
        self.recordings.iter().any(|recording| !recording.is_stopped())
    }

    pub fn stop_recording(&mut self) {
        self.recordings.iter_mut().for_each(Recording::stop);
    }

    /// Ends every recording at once.
    pub fn close_recordings(&mut self) {
        self.recorded.extend(self.recordings.drain(..).map(Recording::close));
    }
}

impl Observer for Feed {
    fn event(&mut self, event: &Event) {
        match (event, &mut self.node.history) {
            (Event::Setup(setup), history) => *history = Some(History::new(setup)),
            (event, Some(history)) => history.push(event),
            (_, None) => return,
        }
        self.recordings.iter_mut().for_each(|recording| recording.push(event));
    }

    fn pause(&mut self) {
        let over = self.recordings.extract_if(.., |recording| recording.flush_and_is_over());
        self.recorded.extend(over.map(Recording::close));
    }
}
