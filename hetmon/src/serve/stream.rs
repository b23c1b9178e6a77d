//! The stream: a recording without an end, written once and shared by all clients.

use super::thin::Thinner;
use crate::state::Opening;
use hetmeter::Event;
use hetmeter::recording::{Observer, Recorder};
use hyper::body::Bytes;
use tokio::sync::broadcast;
use tokio_stream::wrappers::BroadcastStream;
use tokio_stream::{Stream, StreamExt};

/// A client that falls this many chunks behind is dropped.
const BACKLOG_CHUNKS: usize = 64;
/// A chunk that has grown to this size does not wait for its tick.
const CHUNK_BYTES: usize = 128 << 10;

pub struct Broadcast {
    /// The thinner, and what a new client needs of the events that it has let through.
    run: Option<(Thinner, Opening)>,
    chunk: Vec<u8>,
    sender: broadcast::Sender<Bytes>,
}

impl Default for Broadcast {
    fn default() -> Self {
        Self { run: None, chunk: Vec::new(), sender: broadcast::Sender::new(BACKLOG_CHUNKS) }
    }
}

impl Broadcast {
    pub fn clients(&self) -> usize {
        self.sender.receiver_count()
    }

    /// Sends what has gathered, or an empty line to show that the server lives.
    pub fn send(&mut self) {
        let chunk = if self.chunk.is_empty() { b"\n".into() } else { std::mem::take(&mut self.chunk) };
        let _ = self.sender.send(chunk.into());
    }

    /// The chunks of a recording that begins now. They end if the client falls too far behind.
    pub fn subscribe(&mut self) -> impl Stream<Item = Bytes> + use<> {
        if !self.chunk.is_empty() {
            self.send();
        }
        let mut first = Vec::new();
        let mut recorder = Recorder::new(&mut first);
        self.run.iter().flat_map(|(_, opening)| opening.events()).for_each(|event| recorder.event(&event));
        drop(recorder);
        tokio_stream::once(first.into())
            .chain(BroadcastStream::new(self.sender.subscribe()).map_while(Result::ok))
    }
}

impl Observer for Broadcast {
    fn event(&mut self, event: &Event) {
        if let Event::Setup(setup) = event {
            let thinner = Thinner::new(setup);
            let opening = Opening::new(thinner.setup());
            self.run = Some((thinner, opening));
        }
        let Some((thinner, opening)) = &mut self.run else { return };
        let Some(event) = thinner.pass(event) else { return };
        opening.push(&event);
        if self.sender.receiver_count() > 0 && serde_json::to_writer(&mut self.chunk, &event).is_ok() {
            self.chunk.push(b'\n');
        }
        if self.chunk.len() >= CHUNK_BYTES {
            self.send();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_client_that_falls_behind_is_dropped_and_not_buffered_for() {
        let mut broadcast = Broadcast::default();
        let stream = broadcast.subscribe();
        (0..10 * BACKLOG_CHUNKS).for_each(|_| broadcast.send());
        assert_eq!(broadcast.sender.len(), BACKLOG_CHUNKS);
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        assert_eq!(runtime.block_on(stream.collect::<Vec<_>>()).len(), 1, "only the opening");
        assert_eq!(broadcast.clients(), 0);
    }
}
