//! What the user has chosen to look at, and the keys that change it.

use crate::state::Metric;
use hetcore::units::Seconds;
use ratatui::crossterm::event::KeyCode;

/// The lengths of time that the curves can show.
const SPANS_S: [f64; 16] =
    [1., 2., 4., 10., 20., 30., 60., 120., 240., 600., 1800., 3600., 14_400., 43_200., 172_800., 1_209_600.];
const FIRST_ZOOM: usize = 6;
const PAGE_ROWS: isize = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Page {
    Overview,
    Heat,
    Processes,
    Regions,
    Help,
}

#[derive(Debug, Clone)]
pub struct View {
    pub page: Page,
    /// `None` until one is chosen: power where there is a sensor for it, else utilisation.
    pub metric: Option<Metric>,
    /// The device's place in the table.
    pub selected: usize,
    /// The first line that a page of text shows.
    pub scroll: usize,
    /// Only the selected device's curve is drawn.
    pub solo: bool,
    pub colour: bool,
    pub paused: bool,
    /// How long before the latest reading the curves end.
    pub back: Seconds,
    zoom: usize,
}

impl View {
    pub fn new(colour: bool) -> Self {
        // Without colour, one curve cannot be told from another.
        let (page, solo, back) = (Page::Overview, !colour, Seconds(0.0));
        Self {
            page,
            metric: None,
            selected: 0,
            scroll: 0,
            solo,
            colour,
            paused: false,
            back,
            zoom: FIRST_ZOOM,
        }
    }

    pub fn span(&self) -> Seconds {
        Seconds(SPANS_S[self.zoom])
    }

    /// How far one press of an arrow moves in time.
    pub fn stride(&self) -> Seconds {
        self.span() / 4.0
    }

    /// Places past the end are put right when the screen is drawn, which knows where the ends are.
    pub fn press(&mut self, key: KeyCode) {
        match key {
            KeyCode::Char(digit @ '1'..='5') => {
                self.metric = Some(Metric::ALL[digit as usize - '1' as usize])
            }
            KeyCode::Char('+' | '=') => self.zoom = self.zoom.saturating_sub(1),
            KeyCode::Char('-' | '_') => self.zoom = (self.zoom + 1).min(SPANS_S.len() - 1),
            KeyCode::Char('o') => self.solo = !self.solo,
            KeyCode::Char(' ' | 'p') => (self.paused, self.back) = (!self.paused, Seconds(0.0)),
            KeyCode::Left => (self.paused, self.back) = (true, self.back + self.stride()),
            KeyCode::Right => self.back = Seconds((self.back - self.stride()).0.max(0.0)),
            KeyCode::Esc if self.page != Page::Overview => self.turn_to(Page::Overview),
            KeyCode::Esc | KeyCode::End => (self.paused, self.back) = (false, Seconds(0.0)),
            KeyCode::Up | KeyCode::Char('k') => self.move_by(-1),
            KeyCode::Down | KeyCode::Char('j') => self.move_by(1),
            KeyCode::PageUp => self.move_by(-PAGE_ROWS),
            KeyCode::PageDown => self.move_by(PAGE_ROWS),
            KeyCode::Char('?' | 'h') | KeyCode::F(1) => {
                self.turn_to(if self.page == Page::Help { Page::Overview } else { Page::Help });
            }
            KeyCode::Tab => self.turn_to(match self.page {
                Page::Overview => Page::Heat,
                Page::Heat => Page::Processes,
                Page::Processes => Page::Regions,
                Page::Regions | Page::Help => Page::Overview,
            }),
            _ => {}
        }
    }

    fn turn_to(&mut self, page: Page) {
        (self.page, self.scroll) = (page, 0);
    }

    fn move_by(&mut self, rows: isize) {
        let is_of_devices = matches!(self.page, Page::Overview | Page::Heat);
        let place = if is_of_devices { &mut self.selected } else { &mut self.scroll };
        *place = place.saturating_add_signed(rows);
    }
}
