//! The way to a BMC: the local device, or one RMCP+ session. `ipmi-rs` serves as a raw transport.

use crate::SensorError;
use hetcore::machine::Password;
use ipmi_rs::connection::{IpmiConnection, LogicalUnit, Message, Request, RequestTargetAddress, Response};
use ipmi_rs::rmcp::{ActivationError, Rmcp, V2_0ActivationError};
use parking_lot::Mutex;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs, UdpSocket};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

const PORT: u16 = 623;
const TIMEOUT: Duration = Duration::from_secs(1);
/// A BMC forgets a session that is silent for not much longer.
const LONGEST_IDLE: Duration = Duration::from_secs(25);
/// The time between logins that a BMC turns down. It has few sessions, and others need them too.
const BACK_OFF: Duration = Duration::from_secs(30);
/// The longest that closing waits for a request or a login that is under way.
const CLOSING_PATIENCE: Duration = Duration::from_millis(150);
/// An RMCP presence ping.
const PING: [u8; 12] = [6, 0, 0xff, 6, 0, 0, 0x11, 0xbe, 0x80, 0, 0, 0];

/// A network function and a command within it.
pub type Command = (u8, u8);
const SET_PRIVILEGE: Command = (0x06, 0x3b);
const CLOSE_SESSION: Command = (0x06, 0x3c);
const ADMINISTRATOR: u8 = 4;
const NEEDS_PRIVILEGE: u8 = 0xd4;

/// A BMC's answer: its data, or the completion code with which it declined.
pub type Reply = Result<Vec<u8>, u8>;

pub enum Endpoint {
    Device(PathBuf),
    Network { address: String, user: String, password: Password },
}

enum Connection {
    Device(ipmi_rs::File),
    Session(Box<Rmcp>, SocketAddr),
}

fn request((function, command): Command, lun: u8, data: &[u8]) -> Request {
    let target = RequestTargetAddress::Bmc(LogicalUnit::from_low_bits(lun));
    Request::new(Message::new_raw(function, command, data.to_vec()), target)
}

/// A socket that is connected to `address`, if the network leads there.
fn socket_to(address: SocketAddr) -> Option<UdpSocket> {
    let any: IpAddr =
        if address.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    UdpSocket::bind((any, 0)).ok().filter(|socket| socket.connect(address).is_ok())
}

/// `ipmi-rs` panics where it cannot send, and on some malformed packets.
fn guarded<T>(address: SocketAddr, call: impl FnOnce() -> T) -> Option<T> {
    socket_to(address).and_then(|_| catch_unwind(AssertUnwindSafe(call)).ok())
}

impl Connection {
    fn ask(&mut self, command: Command, lun: u8, data: &[u8]) -> Option<Reply> {
        let mut request = request(command, lun, data);
        let response: Response = match self {
            Self::Device(device) => device.send_recv(&mut request).ok()?,
            Self::Session(session, address) => guarded(*address, || session.send_recv(&mut request))?.ok()?,
        };
        let is_answer = (response.netfn_raw(), response.cmd()) == (command.0 + 1, command.1);
        is_answer.then(|| if response.cc() == 0 { Ok(response.data().to_vec()) } else { Err(response.cc()) })
    }
}

impl Drop for Connection {
    /// Closes the session without waiting for the answer: a BMC that is stalled does so on waking.
    fn drop(&mut self) {
        let Self::Session(session, address) = self else { return };
        // Closing needs the session's id, which `ipmi-rs` shows nowhere else.
        let state = format!("{session:?}");
        let id = state.split_once("session_id: ").and_then(|(_, rest)| {
            rest.split(|c: char| !c.is_ascii_digit()).find(|digits| !digits.is_empty())?.parse::<u32>().ok()
        });
        if let Some(id) = id {
            guarded(*address, || session.send(&mut request(CLOSE_SESSION, 0, &id.to_le_bytes())));
        }
    }
}

#[derive(Default)]
struct Shared {
    connection: Mutex<Option<Connection>>,
    closed: AtomicBool,
}

/// Closes the session when it is dropped. The sensor cannot, since nobody waits for its thread.
pub struct Closer(Arc<Shared>);

impl Drop for Closer {
    fn drop(&mut self) {
        self.0.closed.store(true, Ordering::SeqCst);
        if let Some(mut connection) = self.0.connection.try_lock_for(CLOSING_PATIENCE) {
            *connection = None;
        }
    }
}

pub struct Link {
    endpoint: Endpoint,
    shared: Arc<Shared>,
    last_answer: Instant,
    /// Why the last login failed, and when to try again, if ever.
    refusal: Option<(SensorError, Option<Instant>)>,
}

fn silent() -> SensorError {
    SensorError("the BMC does not answer".into())
}

/// Where the BMC answers. A dead one is found out here, with no lock held that closing would wait for.
fn reach(address: &str) -> Result<SocketAddr, SensorError> {
    let resolved =
        address.to_socket_addrs().or_else(|_| (address.trim_matches(['[', ']']), PORT).to_socket_addrs());
    let mut resolved =
        resolved.map_err(|_| SensorError(format!("the BMC's address {address:?} is unknown")))?;
    let answers = |address: &SocketAddr| {
        socket_to(*address).is_some_and(|socket| {
            let sent = socket.set_read_timeout(Some(TIMEOUT)).and_then(|()| socket.send(&PING));
            sent.and_then(|_| socket.recv(&mut [0; 64])).is_ok()
        })
    };
    resolved.find(answers).ok_or_else(silent)
}

/// Why a login failed, and after how long another is worth trying.
fn explain(error: Option<ActivationError>) -> (&'static str, Option<Duration>) {
    use V2_0ActivationError as Step;
    match error {
        // More tries would only get the account locked.
        Some(ActivationError::V2_0(Step::ServerAuthenticationFailed)) => (
            "the BMC refused the user or the password; correct them in the machine file, or for an account \
             that is no administrator's, use ipmitool in a [[meter]]",
            None,
        ),
        None
        | Some(
            ActivationError::PongReceive(_)
            | ActivationError::GetChannelAuthenticationCapabilities(_)
            | ActivationError::V2_0(Step::OpenSessionResponseReceive(_)),
        ) => ("the BMC does not answer", Some(Duration::ZERO)),
        Some(ActivationError::V2_0(Step::RakpMessage2Receive(_) | Step::RakpMessage4Receive(_))) => {
            ("the BMC fell silent during the login", Some(2 * TIMEOUT))
        }
        Some(ActivationError::BindSocket(_)) => {
            ("a login needs IPv6 in the kernel; without it, read the BMC with ipmitool in a [[meter]]", None)
        }
        Some(_) => (
            "the BMC refused the login, which needs an administrator's account, cipher suite 3 and a free \
             session; without them, read it with ipmitool in a [[meter]]",
            Some(BACK_OFF),
        ),
    }
}

impl Link {
    pub fn new(endpoint: Endpoint) -> (Self, Closer) {
        let shared = Arc::<Shared>::default();
        (
            Self { endpoint, shared: shared.clone(), last_answer: Instant::now(), refusal: None },
            Closer(shared),
        )
    }

    pub fn is_connected(&self) -> bool {
        self.shared.connection.lock().is_some()
    }

    fn check_open(&self) -> Result<(), SensorError> {
        if self.shared.closed.load(Ordering::SeqCst) {
            Err(SensorError("the meter is closed".into()))
        } else {
            Ok(())
        }
    }

    fn connect(&mut self) -> Result<(), SensorError> {
        if let Some((error, retry)) = &self.refusal
            && retry.is_none_or(|retry| Instant::now() < retry)
        {
            return Err(error.clone());
        }
        let (address, user, password) = match &self.endpoint {
            Endpoint::Network { address, user, password } => (reach(address)?, user, password),
            Endpoint::Device(path) => {
                let device = ipmi_rs::File::new(path, TIMEOUT)
                    .map_err(|error| SensorError(format!("cannot open {}: {error}", path.display())))?;
                *self.shared.connection.lock() = Some(Connection::Device(device));
                return Ok(());
            }
        };
        let mut connection = self.shared.connection.lock();
        self.check_open()?;
        let mut session = Rmcp::new(address, TIMEOUT).map_err(|_| silent())?;
        match guarded(address, || session.activate(true, Some(user), Some(password.0.as_bytes()))) {
            Some(Ok(())) => *connection = Some(Connection::Session(Box::new(session), address)),
            failed => {
                let (reason, pause) = explain(failed.and_then(Result::err));
                self.refusal = Some((SensorError(reason.into()), pause.map(|pause| Instant::now() + pause)));
                return Err(SensorError(reason.into()));
            }
        }
        Ok(())
    }

    /// Sends one request, logging in first if need be.
    pub fn ask(&mut self, command: Command, lun: u8, data: &[u8]) -> Result<Reply, SensorError> {
        self.check_open()?;
        if self.last_answer.elapsed() > LONGEST_IDLE {
            *self.shared.connection.lock() = None;
        }
        if self.shared.connection.lock().is_none() {
            self.connect()?;
        }
        let mut slot = self.shared.connection.lock();
        // It goes back only after an answer. Replies carry nothing that `ipmi-rs` checks, so a late
        // one would be taken for the answer to the next request.
        let mut connection = slot.take().ok_or_else(silent)?;
        self.check_open()?;
        let mut reply = connection.ask(command, lun, data).ok_or_else(silent)?;
        if reply == Err(NEEDS_PRIVILEGE) {
            _ = connection.ask(SET_PRIVILEGE, 0, &[ADMINISTRATOR]).ok_or_else(silent)?;
            reply = connection.ask(command, lun, data).ok_or_else(silent)?;
        }
        self.check_open()?;
        (*slot, self.last_answer) = (Some(connection), Instant::now());
        Ok(reply)
    }
}
