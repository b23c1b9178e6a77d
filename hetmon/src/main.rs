//! `hetmon`: the live view, replay, and watching other nodes. docs/hetmon.md is its manual.

mod address;
mod cli;
mod figures;
mod inputs;
mod rows;
mod screen;
mod serve;
mod source;
mod state;

use address::Token;
use anyhow::{Result, ensure};
use clap::Parser;
use cli::Cli;
use hetcore::machine::MachineFile;
use hetcore::text::printable;
use hetcore::units::Seconds;
use hetmeter::{Sensors, SharedObserver};
use inputs::{Input, Inputs};
use serve::{Broadcast, Listener};
use source::{Local, Player, Source};
use state::{Feed, SharedFeed, lock};
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::sync::{Arc, Mutex};
use std::time::Duration;

const INTERVAL: Duration = Duration::from_secs(1);
const REPLAY_INTERVAL: Duration = Duration::from_millis(250);
/// Each has a thread and three open files.
const MOST_NODES: usize = 128;

fn main() -> ExitCode {
    match run(&Cli::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            say(&format!("{error:#}"));
            ExitCode::FAILURE
        }
    }
}

fn say(message: &str) {
    let _ = writeln!(io::stderr(), "hetmon: {}", printable(message));
}

fn run(cli: &Cli) -> Result<()> {
    let has_screen = io::stdout().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
    let draws = has_screen && !cli.plain && cli.count.is_none() && cli.serve.is_none();
    let interval = cli.interval.unwrap_or(if draws && cli.replays() { REPLAY_INTERVAL } else { INTERVAL });
    let listener = match &cli.serve {
        Some(address) => Some(Listener::bind(address, Token::find(cli.token_file.as_deref())?)?),
        None => None,
    };
    let mut inputs = Inputs::new(if listener.is_some() { interval.min(INTERVAL) } else { interval })?;

    ensure!(
        cli.connect.len() <= MOST_NODES,
        "up to {MOST_NODES} nodes can be watched; use Prometheus for more"
    );
    let addresses = cli.connect.iter().map(|address| Some(address.short()));
    let addresses = addresses.chain(cli.connect.is_empty().then_some(None));
    let feeds: Vec<SharedFeed> = addresses.map(|address| Arc::new(Mutex::new(Feed::new(address)))).collect();
    let broadcast = Arc::new(Mutex::new(Broadcast::default()));
    let mut observers: Vec<SharedObserver> = vec![feeds[0].clone()];
    observers.extend(listener.is_some().then(|| broadcast.clone() as SharedObserver));
    let mut source = open_source(cli, &feeds, observers, interval.into())?;
    if let Some(path) = &cli.record {
        state::record_all(&feeds, path)?;
    }
    inputs.start_ticking();

    let shown = match listener {
        Some(listener) => listener.serve(feeds[0].clone(), broadcast.clone()).and_then(|address| {
            say(&format!("serving http://{address}/metrics and /stream"));
            keep_serving(&mut source, &feeds, &broadcast, &mut inputs)
        }),
        None if draws => screen::run(&mut source, &feeds, &mut inputs),
        None => rows::print(&mut source, &feeds, &mut inputs, interval.into(), cli.count),
    };
    source.finish();
    feeds.iter().for_each(|feed| lock(feed).close_recordings());
    shown.and(check_recordings(&feeds))
}

fn open_source(
    cli: &Cli,
    feeds: &[SharedFeed],
    observers: Vec<SharedObserver>,
    period: Seconds,
) -> Result<Source> {
    if cli.replays() {
        let player = Player::open(cli.replay.as_deref(), cli.speed.unwrap_or(1.0), observers)?;
        return Ok(Source::Replay(Box::new(player)));
    }
    if !cli.connect.is_empty() {
        let token = Token::find(cli.token_file.as_deref())?;
        for (address, feed) in cli.connect.iter().zip(feeds) {
            source::follow(address.clone(), token.clone(), feed.clone())?;
        }
        return Ok(Source::Remote);
    }
    let mut sensors = Sensors::open(&MachineFile::load(cli.config.as_deref())?, cli.estimate);
    if !cli.only.is_empty() {
        sensors.keep_only(&cli.only)?;
    }
    Ok(Source::Local(Box::new(Local::start(sensors, period, cli.marks.as_deref(), observers)?)))
}

fn keep_serving(
    source: &mut Source,
    feeds: &[SharedFeed],
    broadcast: &Mutex<Broadcast>,
    inputs: &mut Inputs,
) -> Result<()> {
    while !matches!(inputs.wait(), Input::Quit) {
        source.player().map_or(Ok(()), |player| player.play(true))?;
        lock(broadcast).send();
        check_recordings(feeds)?;
    }
    Ok(())
}

/// Tells of the recordings that are over, and fails if one of them has.
fn check_recordings(feeds: &[SharedFeed]) -> Result<()> {
    for feed in feeds {
        let recorded = std::mem::take(&mut lock(feed).recorded);
        for path in recorded {
            say(&format!("recorded {}", path?.display()));
        }
    }
    Ok(())
}
