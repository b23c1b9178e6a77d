//! Follows the stream of a `hetmon --serve`, and connects again whenever it breaks.

use crate::address::{Address, Token};
use crate::state::{Link, SharedFeed, lock};
use anyhow::{Result, anyhow, bail};
use hetmeter::recording::{Observer, ReadError, Reader};
use hetmeter::{Edge, Event};
use http_body_util::{BodyExt, Empty};
use hyper::body::{Buf, Bytes, Incoming};
use hyper::{Request, StatusCode, header};
use hyper_util::rt::TokioIo;
use std::io::{self, BufReader, Read};
use std::time::Duration;
use tokio::runtime::Runtime;
use tokio::time::timeout;

/// A server sends something every second, so after this much silence it is gone.
const PATIENCE: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_secs(1);

/// Fills `feed` from a thread that runs as long as the program does.
pub fn follow(address: Address, token: Option<Token>, feed: SharedFeed) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    std::thread::Builder::new().spawn(move || {
        loop {
            let reason = match receive(&runtime, &address, token.as_ref(), &feed) {
                Ok(()) => "it closed the connection".into(),
                Err(error) => error.to_string(),
            };
            disconnect(&feed, format!("{reason}; trying again"));
            std::thread::sleep(RETRY);
        }
    })?;
    Ok(())
}

fn disconnect(feed: &SharedFeed, reason: String) {
    let mut feed = lock(feed);
    feed.node.link = Link::Down(reason);
    // Their ends may go unseen. Those still open later come again with the next connection.
    let ends: Vec<_> =
        feed.node.history.iter().flat_map(|history| history.opening.edges(Edge::End)).collect();
    ends.iter().for_each(|end| feed.event(end));
}

fn receive(runtime: &Runtime, address: &Address, token: Option<&Token>, feed: &SharedFeed) -> Result<()> {
    let body = runtime
        .block_on(async { timeout(PATIENCE, request(address, token)).await.map_err(|_| silence())? })?;
    let reader = Reader::new(BufReader::new(Stream { runtime, body, rest: Bytes::new() }));
    let reader = reader.map_err(|error| match error {
        ReadError::NotARecording => anyhow!("what answers there is not hetmon"),
        error => error.into(),
    })?;
    // The same sensors on the same clock go on with the same curves and energy, across a gap.
    let mut resumes = false;
    for (index, event) in reader.enumerate() {
        let (event, mut feed) = (event?, lock(feed));
        if let Event::Setup(setup) = &event {
            resumes = index == 0
                && feed.node.history.as_ref().is_some_and(|history| {
                    history.setup() == &**setup && history.opening.unix_offset.is_some()
                });
        }
        if matches!(event, Event::Start { .. }) {
            feed.node.link = Link::Up;
        }
        if !(resumes && matches!(event, Event::Setup(_) | Event::Start { .. })) {
            feed.event(&event);
            feed.pause();
        }
    }
    Ok(())
}

fn silence() -> io::Error {
    io::Error::other(format!("no answer for {} s", PATIENCE.as_secs()))
}

async fn request(address: &Address, token: Option<&Token>) -> Result<Incoming> {
    let socket =
        tokio::net::TcpStream::connect(address.to_string()).await.map_err(|error| match error.kind() {
            io::ErrorKind::ConnectionRefused => anyhow!("no `hetmon --serve` listens there"),
            _ => error.into(),
        })?;
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(socket)).await?;
    tokio::spawn(connection);
    let mut request = Request::get("/stream").header(header::HOST, address.to_string());
    if let Some(token) = token {
        request = request.header(header::AUTHORIZATION, token.header());
    }
    let response = sender.send_request(request.body(Empty::<Bytes>::new())?).await?;
    match response.status() {
        StatusCode::OK => Ok(response.into_body()),
        StatusCode::UNAUTHORIZED if token.is_some() => bail!("it refuses this token"),
        StatusCode::UNAUTHORIZED => bail!("it wants a token: set HETMON_TOKEN or give --token-file"),
        StatusCode::FORBIDDEN => bail!("without a token it answers only to localhost or an IP address"),
        StatusCode::SERVICE_UNAVAILABLE => bail!("it has too many clients"),
        status => bail!("it answers {status}, which hetmon would not"),
    }
}

/// A response's body, for a reader that blocks.
struct Stream<'a> {
    runtime: &'a Runtime,
    body: Incoming,
    rest: Bytes,
}

impl Read for Stream<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.rest.is_empty() {
            match self.runtime.block_on(async { timeout(PATIENCE, self.body.frame()).await }) {
                Ok(Some(Ok(frame))) => self.rest = frame.into_data().unwrap_or_default(),
                Ok(_) => return Ok(0),
                Err(_) => return Err(silence()),
            }
        }
        (&mut self.rest).reader().read(buffer)
    }
}
