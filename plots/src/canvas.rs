//! What all plots share: the page, colours, text and the legend.

use hetcore::text::printable;
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

pub(crate) type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
pub(crate) type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

pub(crate) const INK: RGBColor = RGBColor(40, 40, 40);
pub(crate) const GRID: RGBColor = RGBColor(228, 228, 228);
pub(crate) const TITLE_HEIGHT: u32 = 38;
const LEGEND_ROW: i32 = 20;
const LONGEST_NAME: usize = 40;

/// Okabe and Ito's colours, which readers with any common colour blindness can tell apart, and two more.
const PALETTE: [RGBColor; 9] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(60, 60, 60),
    RGBColor(120, 70, 190),
    RGBColor(150, 150, 30),
];

/// The palette, then the palette again in other lightnesses.
pub(crate) fn colour(index: usize) -> RGBColor {
    let RGBColor(r, g, b) = PALETTE[index % PALETTE.len()];
    let shade = |part: u8| [part, part / 2 + 120, part / 5 * 3][index / PALETTE.len() % 3];
    RGBColor(shade(r), shade(g), shade(b))
}

pub(crate) fn font(size: u32) -> TextStyle<'static> {
    ("sans-serif", size).into_font().color(&INK)
}

pub(crate) fn anchored(size: u32, side: HPos) -> TextStyle<'static> {
    font(size).pos(Pos::new(side, VPos::Center))
}

/// A name without control characters, cut in the middle if it is longer than `most` characters.
pub(crate) fn shortened(name: &str, most: usize) -> String {
    let letters: Vec<char> = printable(name).chars().collect();
    if letters.len() <= most {
        return letters.into_iter().collect();
    }
    letters[..most / 2].iter().chain(&['…']).chain(&letters[letters.len() - (most - 1) / 2..]).collect()
}

pub(crate) fn label(name: &str) -> String {
    shortened(name, LONGEST_NAME)
}

/// The pixels that the widest of `names` needs as a label.
pub(crate) fn label_width<'a>(names: impl Iterator<Item = &'a str>) -> u32 {
    let width = |name| label(name).chars().map(|c| if c < '\u{1100}' { 7 } else { 13 }).sum();
    names.map(width).max().unwrap_or(0)
}

/// Draws a titled page and returns its SVG.
pub(crate) fn page(title: &str, size: (u32, u32), draw: impl FnOnce(&Area) -> Drawn) -> String {
    let mut svg = String::new();
    let drawn = (|| {
        let root = SVGBackend::with_string(&mut svg, size).into_drawing_area();
        root.fill(&WHITE)?;
        root.draw_text(&shortened(title, size.0 as usize / 10), &anchored(20, HPos::Left), (16, 20))?;
        draw(&root.margin(TITLE_HEIGHT, 0, 0, 0))?;
        root.present()
    })();
    drawn.expect("drawing into a string cannot fail");
    svg
}

/// How a legend entry shows what it names.
#[derive(Clone, Copy)]
pub(crate) enum Swatch {
    Line,
    Dot,
    Shade,
}

/// Draws as many entries as fit, and counts the rest.
pub(crate) fn legend(area: &Area, entries: &[(&str, Swatch, RGBColor)]) -> Drawn {
    let rows = (area.dim_in_pixel().1 as i32 / LEGEND_ROW - 1) as usize;
    let shown = if entries.len() > rows { rows - 1 } else { entries.len() };
    let text = anchored(15, HPos::Left);
    let middle = |row: usize| 14 + row as i32 * LEGEND_ROW;
    for (row, &(name, swatch, colour)) in entries[..shown].iter().enumerate() {
        let y = middle(row);
        match swatch {
            Swatch::Line => area.draw(&PathElement::new([(4, y), (24, y)], colour.stroke_width(3)))?,
            Swatch::Dot => area.draw(&Circle::new((14, y), 4, colour.filled()))?,
            Swatch::Shade => {
                area.draw(&Rectangle::new([(4, y - 6), (24, y + 6)], colour.mix(0.6).filled()))?
            }
        }
        area.draw_text(&label(name), &text, (30, y))?;
    }
    if shown < entries.len() {
        area.draw_text(&format!("{} more", entries.len() - shown), &text, (30, middle(shown)))?;
    }
    Ok(())
}
