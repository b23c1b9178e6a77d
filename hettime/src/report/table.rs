//! A report as headings, lines and tables, for a terminal or as Markdown. Every piece of text is
//! escaped here, so those who fill it need not think of that.

use comfy_table::{CellAlignment, presets};
use hetcore::text::{markdown, printable};

pub struct Table {
    header: Vec<String>,
    rows: Vec<Vec<String>>,
}

impl Table {
    /// A column whose title starts with `>` is aligned to the right.
    pub fn new(header: &[&str]) -> Self {
        Self { header: header.iter().map(|&title| title.to_owned()).collect(), rows: Vec::new() }
    }

    /// Adds a row. Cells that are left off are empty.
    pub fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        self.rows.push(
            cells.into_iter().chain(std::iter::repeat(String::new())).take(self.header.len()).collect(),
        );
    }

    /// Lays out the columns that have anything in them.
    fn layout(&self, preset: &str, escape: impl Fn(&str) -> String) -> comfy_table::Table {
        let used: Vec<usize> = (0..self.header.len())
            .filter(|&column| self.rows.iter().any(|row| !row[column].is_empty()))
            .collect();
        let mut table = comfy_table::Table::new();
        table
            .load_preset(preset)
            .set_header(used.iter().map(|&column| self.header[column].trim_start_matches('>')));
        table.add_rows(
            self.rows.iter().map(|row| used.iter().map(|&column| escape(&row[column])).collect::<Vec<_>>()),
        );
        for (column, _) in
            table.column_iter_mut().zip(&used).filter(|(_, used)| self.header[**used].starts_with('>'))
        {
            column.set_cell_alignment(CellAlignment::Right);
        }
        table
    }

    pub fn text(&self) -> String {
        let mut table = self.layout(presets::NOTHING, |cell| printable(cell).into_owned());
        table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
        table.trim_fmt() + "\n"
    }
}

enum Block {
    Heading(String),
    Line(String),
    Table(Table),
}

#[derive(Default)]
pub struct Document(Vec<Block>);

impl Document {
    pub fn heading(&mut self, text: impl Into<String>) {
        self.0.push(Block::Heading(text.into()));
    }

    pub fn line(&mut self, text: impl Into<String>) {
        self.0.push(Block::Line(text.into()));
    }

    pub fn table(&mut self, table: Table) {
        if !table.rows.is_empty() {
            self.0.push(Block::Table(table));
        }
    }

    pub fn text(&self) -> String {
        let mut text = String::new();
        for block in &self.0 {
            let gap = if text.is_empty() || text.ends_with("\n\n") { "" } else { "\n" };
            text += &match block {
                Block::Heading(heading) => format!("{gap}{}\n", printable(heading)),
                Block::Line(line) => format!("  {}\n", printable(line)),
                Block::Table(table) => {
                    gap.to_owned()
                        + &table.text().lines().map(|line| format!("  {line}\n")).collect::<String>()
                        + "\n"
                }
            };
        }
        text.truncate(text.len() - usize::from(text.ends_with("\n\n")));
        text
    }

    pub fn markdown(&self) -> String {
        let block = |block: &Block| match block {
            Block::Heading(heading) => format!("### {}\n", markdown(heading)),
            Block::Line(line) => format!("{}\n", markdown(line)),
            Block::Table(table) => format!("{}\n", table.layout(presets::ASCII_MARKDOWN, markdown)),
        };
        self.0.iter().map(block).collect::<Vec<_>>().join("\n")
    }
}
