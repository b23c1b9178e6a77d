//! The full-screen view: its loop, and the keys that act on more than the picture.

mod bars;
mod chart;
mod devices;
mod heat;
mod layout;
mod lists;
mod scene;
mod terminal;
#[cfg(test)]
mod tests;
mod view;

use crate::cli::SPEEDS;
use crate::inputs::{Input, Inputs};
use crate::source::Source;
use crate::state::{Node, SharedFeed, lock, record_all};
use anyhow::{Context, Result};
use bars::Situation;
use hetcore::units::Seconds;
use ratatui::crossterm::event::{KeyCode, KeyModifiers};
use std::path::PathBuf;
use terminal::Screen;
use view::View;

/// How long a notice stands in place of the keys.
const NOTICE_TIME: Seconds = Seconds(4.0);

struct App<'a> {
    source: &'a mut Source,
    feeds: &'a [SharedFeed],
    view: View,
    /// The nodes as they were when the view was paused. Sampling and recording go on.
    frozen: Option<Vec<Node>>,
    notice: Option<(Seconds, String)>,
}

/// Shows the nodes until the user, a signal or a hang-up ends it.
pub fn run(source: &mut Source, feeds: &[SharedFeed], inputs: &mut Inputs) -> Result<()> {
    inputs.catch_suspension()?;
    let mut screen =
        Screen::open(inputs.sender.clone()).context("cannot use the terminal; --plain prints rows")?;
    let colour = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let mut view = View::new(colour);
    if source.player().is_some() {
        // Most recordings are of short runs.
        view.press(KeyCode::Char('+'));
    }
    let mut app = App { source, feeds, view, frozen: None, notice: None };
    // A terminal that cannot be written to has hung up.
    while screen.canvas.draw(|frame| app.draw(frame.buffer_mut())).is_ok() {
        let input = inputs.wait();
        app.source.player().map_or(Ok(()), |player| player.play(!app.view.paused))?;
        match input {
            Input::Key(key) => match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
                (KeyCode::Char('q' | 'Q'), _) | (KeyCode::Char('c' | '\\'), true) => break,
                (KeyCode::Char('z'), true) => screen.suspend()?,
                (_, true) => {}
                (key, false) => app.press(key)?,
            },
            Input::Suspend => screen.suspend()?,
            Input::Quit => break,
            Input::Tick | Input::Resize => {}
        }
    }
    Ok(())
}

impl App<'_> {
    fn draw(&mut self, buffer: &mut ratatui::buffer::Buffer) {
        let feeds: Vec<_> = self.feeds.iter().map(|feed| lock(feed)).collect();
        let live = feeds.iter().map(|feed| &feed.node);
        self.frozen =
            self.view.paused.then(|| self.frozen.take().unwrap_or_else(|| live.clone().cloned().collect()));
        let nodes: Vec<&Node> =
            self.frozen.as_ref().map_or_else(|| live.collect(), |frozen| frozen.iter().collect());
        let is_recording = feeds.iter().any(|feed| feed.is_recording());
        let failure =
            feeds.iter().find_map(|feed| feed.recorded.last()?.as_ref().err()).filter(|_| !is_recording);
        let notice = self.notice.as_ref().filter(|(since, _)| hetmeter::now() - *since < NOTICE_TIME);
        let situation = Situation {
            replay: self.source.player().map(|player| (player.speed, player.has_ended())),
            is_recording,
            failure: failure.map(ToString::to_string),
            notice: notice.map(|(_, text)| text.clone()),
        };
        layout::draw(&nodes, &mut self.view, &situation, buffer);
    }

    fn press(&mut self, key: KeyCode) -> Result<()> {
        let mut notice = None;
        match (key, self.source.player()) {
            (KeyCode::Char('e'), _) => {
                for feed in self.feeds {
                    lock(feed).node.history.iter_mut().for_each(|history| history.reset_energy());
                }
                self.view.press(KeyCode::End);
                notice = Some("Energy counts from now.".into());
            }
            (KeyCode::Char('r'), Some(player)) => {
                notice = Some(format!("This is a recording: {}", player.name))
            }
            (KeyCode::Char('r'), None) => notice = Some(self.toggle_recording()),
            (KeyCode::Char(key @ ('[' | ']')), Some(player)) => {
                let factor = if key == ']' { 2.0 } else { 0.5 };
                player.speed = (player.speed * factor).clamp(*SPEEDS.start(), *SPEEDS.end());
            }
            (KeyCode::Right, Some(player)) if self.view.back.0 == 0.0 => {
                player.skip(self.view.stride())?;
                self.frozen = None;
            }
            _ => self.view.press(key),
        }
        self.notice = notice.map(|notice| (hetmeter::now(), notice));
        Ok(())
    }

    fn toggle_recording(&self) -> String {
        if self.feeds.iter().any(|feed| lock(feed).is_recording()) {
            self.feeds.iter().for_each(|feed| lock(feed).stop_recording());
            return "The recording is stopped.".into();
        }
        let path = PathBuf::from(format!(
            "hetmon-{}.jsonl",
            std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
        ));
        match record_all(self.feeds, &path) {
            Ok(()) => format!("Recording to {}", path.display()),
            Err(error) => format!("{error:#}"),
        }
    }
}
