//! Plays a recording on a clock of its own.

use crate::state::lock;
use anyhow::{Context, Result, bail};
use hetcore::units::Seconds;
use hetmeter::recording::Reader;
use hetmeter::{Event, SharedObserver};
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

const DEMO: &[u8] = include_bytes!("../../demo.jsonl");
/// How long a run stays on the screen before the next one of the recording takes its place.
const BETWEEN_RUNS: Seconds = Seconds(2.0);

pub struct Player {
    /// What is played, for people.
    pub name: String,
    pub speed: f64,
    reader: Reader<Box<dyn BufRead>>,
    /// The event that is next, and when it is due. `None` at the end.
    next: Option<(Event, Option<Seconds>)>,
    /// The moment that is being played, once the run has told a time.
    clock: Option<Seconds>,
    played_at: Seconds,
    observers: Vec<SharedObserver>,
}

impl Player {
    /// Opens a file, or else the demo, and plays up to the start of its first run.
    pub fn open(path: Option<&Path>, speed: f64, observers: Vec<SharedObserver>) -> Result<Self> {
        let name = path.map_or("the demo".into(), |path| path.display().to_string());
        let open = || -> Result<Self> {
            let input: Box<dyn BufRead> = match path {
                Some(path) => Box::new(BufReader::new(File::open(path)?)),
                None => Box::new(DEMO),
            };
            let mut reader = Reader::new(input)?;
            let Some(setup @ Event::Setup(_)) = reader.next().transpose()? else { bail!("it holds no run") };
            Ok(Self {
                name: name.clone(),
                speed,
                reader,
                next: Some((setup, None)),
                clock: None,
                played_at: hetmeter::now(),
                observers,
            })
        };
        let mut player = open().with_context(|| format!("cannot play {name}"))?;
        player.skip(Seconds(0.0))?;
        Ok(player)
    }

    pub fn has_ended(&self) -> bool {
        self.next.is_none()
    }

    /// Plays what falls into the real time since the last call, if it was `running` in that time.
    pub fn play(&mut self, running: bool) -> Result<()> {
        let now = hetmeter::now();
        let elapsed = now - std::mem::replace(&mut self.played_at, now);
        if running { self.skip(elapsed * self.speed) } else { Ok(()) }
    }

    /// Plays this much of the recording's time, or more to reach an event. Tells whether there was one.
    pub fn step(&mut self, time: Seconds) -> Result<bool> {
        let Some((_, due)) = &self.next else { return Ok(false) };
        self.clock = self.clock.map(|clock| due.filter(|&due| due > clock + time).unwrap_or(clock + time));
        self.skip(Seconds(0.0)).map(|()| true)
    }

    /// Plays this much of the recording's time.
    pub fn skip(&mut self, time: Seconds) -> Result<()> {
        self.clock = self.clock.map(|clock| clock + time);
        while let Some((event, _)) =
            self.next.take_if(|(_, due)| due.zip(self.clock).is_none_or(|(due, clock)| due <= clock))
        {
            match event {
                Event::Setup(_) => self.clock = None,
                Event::Start { t_s, .. } => self.clock = Some(t_s),
                _ => {}
            }
            self.observers.iter().for_each(|observer| lock(observer).event(&event));
            let next =
                self.reader.next().transpose().with_context(|| format!("cannot play {}", self.name))?;
            self.next = next.map(|next| {
                let is_setup = matches!(next, Event::Setup(_));
                let due = if is_setup { self.clock.map(|clock| clock + BETWEEN_RUNS) } else { next.time() };
                (next, due)
            });
        }
        Ok(())
    }
}
