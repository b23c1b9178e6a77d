//! A table for people, as text or as HTML.

use comfy_table::{CellAlignment, Table, presets};
use hetcore::text::printable;
use maud::{Markup, html};

pub struct Grid {
    /// Each column's heading, and whether it holds numbers.
    columns: Vec<(&'static str, bool)>,
    rows: Vec<Vec<String>>,
}

impl Grid {
    /// A heading that starts with `>` is of a column of numbers. Columns that are empty throughout are left out.
    pub fn new<const N: usize>(
        headings: [&'static str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> Self {
        let rows: Vec<_> = rows.into_iter().collect();
        let used: Vec<_> = (0..N).filter(|&column| rows.iter().any(|row| !row[column].is_empty())).collect();
        Self {
            columns: used
                .iter()
                .map(|&at| (headings[at].trim_start_matches('>'), headings[at].starts_with('>')))
                .collect(),
            rows: rows
                .iter()
                .map(|row| used.iter().map(|&at| printable(&row[at]).into_owned()).collect())
                .collect(),
        }
    }

    pub fn text(&self) -> String {
        if self.rows.is_empty() {
            return String::new();
        }
        let mut table = Table::new();
        table
            .load_preset(presets::NOTHING)
            .set_header(self.columns.iter().map(|column| column.0))
            .add_rows(&self.rows);
        for (column, &(_, is_number)) in table.column_iter_mut().zip(&self.columns) {
            column.set_padding((0, 2));
            column.set_cell_alignment(if is_number { CellAlignment::Right } else { CellAlignment::Left });
        }
        table.trim_fmt() + "\n"
    }

    pub fn html(&self) -> Markup {
        html! {
            table {
                tr { @for (heading, is_number) in &self.columns { th .number[*is_number] { (heading) } } }
                @for row in &self.rows {
                    tr { @for (cell, (_, is_number)) in row.iter().zip(&self.columns) { td .number[*is_number] { (cell) } } }
                }
            }
        }
    }
}

/// A cell that is empty where the value is missing.
pub fn cell(value: Option<impl ToString>) -> String {
    value.map_or(String::new(), |value| value.to_string())
}

/// Three significant digits.
pub fn digits(value: f64) -> String {
    let places =
        if value.is_normal() { (2 - value.abs().log10().floor() as i32).clamp(0, 9) as usize } else { 0 };
    format!("{value:.places$}")
}

/// Three significant digits with a decimal prefix, as in `2.95 TB/s`.
pub fn prefixed(value: f64, unit: &str) -> String {
    const PREFIXES: [&str; 11] = ["f", "p", "n", "µ", "m", "", "k", "M", "G", "T", "P"];
    let thousands =
        if value.is_normal() { ((value.abs().log10() / 3.0).floor() as i32).clamp(-5, 5) } else { 0 };
    let (number, prefix) = (digits(value / 1000f64.powi(thousands)), PREFIXES[(thousands + 5) as usize]);
    let is_word = unit.split('/').next().is_some_and(|counted| counted.len() > 2 && counted != "flop");
    if is_word { format!("{number}{prefix} {unit}") } else { format!("{number} {prefix}{unit}") }
}
