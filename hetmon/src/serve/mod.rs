//! The HTTP server. It runs on one thread of its own, and nothing that samples ever waits for a client.

mod metrics;
mod stream;
mod thin;

pub use stream::Broadcast;

use crate::address::{Address, Token};
use crate::state::{SharedFeed, lock};
use anyhow::{Context, Result, ensure};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Bytes, Frame, Incoming};
use hyper::header::{self, HeaderValue};
use hyper::server::conn::http1;
use hyper::{Method, Request, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use metrics::Metrics;
use rustix::net::sockopt;
use std::convert::Infallible;
use std::net::{IpAddr, SocketAddr, TcpListener, ToSocketAddrs};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::sync::Semaphore;
use tokio_stream::StreamExt;

/// Below the usual limit of 1024 open files. Streams may take only half, which leaves room for scrapes.
const MOST_CONNECTIONS: usize = 512;
const MOST_STREAMS: usize = MOST_CONNECTIONS / 2;
/// How long a client may take to ask, and how long it may leave its answer unread.
const REQUEST_PATIENCE: Duration = Duration::from_secs(3);
const WRITE_PATIENCE_MS: u32 = 30_000;
/// What is held for one client, in this process and in the kernel.
const BUFFER_BYTES: usize = 16 << 10;
const SOCKET_BYTES: usize = 64 << 10;
const ACCEPT_RETRY: Duration = Duration::from_millis(100);
const TEXT: &str = "text/plain; charset=utf-8";

type Response = hyper::Response<UnsyncBoxBody<Bytes, Infallible>>;

/// A port that is held, and not yet answered on.
pub struct Listener {
    socket: TcpListener,
    token: Option<Token>,
}

impl Listener {
    pub fn bind(address: &Address, token: Option<Token>) -> Result<Self> {
        let failed = || format!("cannot listen on {address}");
        let addresses: Vec<SocketAddr> =
            address.to_string().to_socket_addrs().with_context(failed)?.collect();
        ensure!(
            token.is_some() || addresses.iter().all(|address| address.ip().is_loopback()),
            "other machines can reach {address}, so it needs a token: set HETMON_TOKEN or give --token-file \
             (`openssl rand -hex 16` makes one)"
        );
        let socket = TcpListener::bind(&*addresses).with_context(failed)?;
        socket.set_nonblocking(true)?;
        // Each connection inherits both.
        sockopt::set_socket_send_buffer_size(&socket, SOCKET_BYTES)?;
        let _ = sockopt::set_tcp_user_timeout(&socket, WRITE_PATIENCE_MS);
        Ok(Self { socket, token })
    }

    /// Answers from a thread that runs as long as the program does, and gives the address.
    pub fn serve(self, feed: SharedFeed, broadcast: Arc<Mutex<Broadcast>>) -> Result<SocketAddr> {
        let address = self.socket.local_addr()?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let socket = runtime.block_on(async { tokio::net::TcpListener::from_std(self.socket) })?;
        let server = Server { token: self.token, feed, broadcast, metrics: Mutex::default() };
        std::thread::Builder::new().spawn(move || runtime.block_on(Arc::new(server).accept(socket)))?;
        Ok(address)
    }
}

struct Server {
    token: Option<Token>,
    feed: SharedFeed,
    broadcast: Arc<Mutex<Broadcast>>,
    metrics: Mutex<Metrics>,
}

impl Server {
    async fn accept(self: Arc<Self>, listener: tokio::net::TcpListener) {
        let places = Arc::new(Semaphore::new(MOST_CONNECTIONS));
        while let Ok(place) = places.clone().acquire_owned().await {
            let Ok((socket, _)) = listener.accept().await else {
                tokio::time::sleep(ACCEPT_RETRY).await;
                continue;
            };
            let server = self.clone();
            let answer = move |request| std::future::ready(Ok::<_, Infallible>(server.answer(&request)));
            let connection = http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(REQUEST_PATIENCE)
                .keep_alive(false)
                .max_buf_size(BUFFER_BYTES)
                .serve_connection(TokioIo::new(socket), hyper::service::service_fn(answer));
            tokio::spawn(async move {
                // Whatever goes wrong with a client ends its connection, and concerns nobody else.
                let _ = connection.await;
                drop(place);
            });
        }
    }

    fn answer(&self, request: &Request<Incoming>) -> Response {
        let header = |name| request.headers().get(name).and_then(|value| value.to_str().ok());
        match &self.token {
            Some(token) if !header(header::AUTHORIZATION).is_some_and(|header| token.is_in(header)) => {
                let mut refusal = text(StatusCode::UNAUTHORIZED, "Send `Authorization: Bearer TOKEN`.\n");
                refusal.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
                return refusal;
            }
            None if !header(header::HOST).is_none_or(cannot_be_rebound) => {
                return text(StatusCode::FORBIDDEN, "Without a token, ask for localhost or an IP address.\n");
            }
            _ => {}
        }
        match (request.method(), request.uri().path()) {
            (&Method::GET | &Method::HEAD, "/metrics") => match lock(&self.metrics).text(&self.feed) {
                Ok(metrics) => {
                    respond(StatusCode::OK, metrics::CONTENT_TYPE, Full::new(metrics).boxed_unsync())
                }
                Err(error) => text(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()),
            },
            (&Method::GET | &Method::HEAD, "/stream") => self.stream(),
            (&Method::GET | &Method::HEAD, "/") => {
                text(StatusCode::OK, "hetmon serves /metrics and /stream.\n")
            }
            (&Method::GET | &Method::HEAD, _) => {
                text(StatusCode::NOT_FOUND, "There are /metrics and /stream.\n")
            }
            _ => text(StatusCode::METHOD_NOT_ALLOWED, "Use GET.\n"),
        }
    }

    fn stream(&self) -> Response {
        let mut broadcast = lock(&self.broadcast);
        if broadcast.clients() >= MOST_STREAMS {
            return text(
                StatusCode::SERVICE_UNAVAILABLE,
                format!("{MOST_STREAMS} clients have the stream.\n"),
            );
        }
        let frames = broadcast.subscribe().map(|chunk| Ok(Frame::data(chunk)));
        respond(StatusCode::OK, "application/x-ndjson", StreamBody::new(frames).boxed_unsync())
    }
}

/// A web page can point a name of its own at the loopback address, and so read from it.
fn cannot_be_rebound(host: &str) -> bool {
    host.parse::<Address>().is_ok_and(|Address { host, .. }| {
        host == "localhost" || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
    })
}

fn text(status: StatusCode, text: impl Into<Bytes>) -> Response {
    respond(status, TEXT, Full::new(text.into()).boxed_unsync())
}

fn respond(status: StatusCode, kind: &'static str, body: UnsyncBoxBody<Bytes, Infallible>) -> Response {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(kind));
    response
}
