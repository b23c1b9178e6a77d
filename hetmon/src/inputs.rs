//! Signals and keys arrive on one channel, which every mode waits on between its ticks.

use hetcore::signal::is_ignored;
use ratatui::crossterm::event::KeyEvent;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::{Handle, Signals};
use std::io;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::{Duration, Instant};

/// Ticks come this long after the sensors are due, so that they find fresh readings.
const READING_TIME: Duration = Duration::from_millis(40);

pub enum Input {
    Tick,
    Key(KeyEvent),
    Resize,
    Suspend,
    Quit,
}

pub struct Inputs {
    pub sender: SyncSender<Input>,
    receiver: Receiver<Input>,
    signals: Handle,
    interval: Duration,
    next_tick: Instant,
}

impl Inputs {
    pub fn new(interval: Duration) -> io::Result<Self> {
        let (sender, receiver) = mpsc::sync_channel(64);
        let endings = [SIGINT, SIGTERM, SIGQUIT, SIGHUP];
        // Under `nohup` a hang-up stays ignored.
        let mut signals =
            Signals::new(endings.into_iter().filter(|&signal| signal != SIGHUP || !is_ignored(signal)))?;
        let (handle, forward) = (signals.handle(), sender.clone());
        std::thread::Builder::new().spawn(move || {
            let input = |signal| if endings.contains(&signal) { Input::Quit } else { Input::Suspend };
            signals.forever().try_for_each(|signal| forward.send(input(signal))).is_ok()
        })?;
        Ok(Self { sender, receiver, signals: handle, interval, next_tick: Instant::now() })
    }

    /// Lets the ticks follow sensors that were read just now.
    pub fn start_ticking(&mut self) {
        self.next_tick = Instant::now() + self.interval + READING_TIME;
    }

    /// Turns a request to stop into [`Input::Suspend`], so that the terminal can be restored first.
    pub fn catch_suspension(&self) -> io::Result<()> {
        self.signals.add_signal(libc::SIGTSTP)
    }

    pub fn wait(&mut self) -> Input {
        let wait = self.next_tick.saturating_duration_since(Instant::now());
        self.receiver.recv_timeout(wait).unwrap_or_else(|_| {
            self.next_tick = Instant::now() + self.interval;
            Input::Tick
        })
    }

    /// Whether a signal has asked for the end, without waiting for one.
    pub fn is_over(&self) -> bool {
        self.receiver.try_iter().any(|input| matches!(input, Input::Quit))
    }
}
