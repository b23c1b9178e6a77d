//! CSV files of records: written safely, and read back also after a spreadsheet has saved them.

use anyhow::{Context, Result, anyhow, bail, ensure};
use csv::{ReaderBuilder, StringRecord};
use hetcore::text::spreadsheet_cell;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// The value of every table's `format` column.
pub const FORMAT: u32 = 1;
const MOST_BYTES: u64 = 1 << 30;

/// A table's row, as a flat structure.
pub trait Record: Serialize + DeserializeOwned + Default {
    /// The columns that hold free text. All others hold numbers or keywords.
    const TEXT: &[&str];
    /// The columns without which a file is not this table.
    const REQUIRED: &[&str];
}

/// A file's records, and those of its columns that a record has no place for.
pub struct Loaded<R> {
    pub records: Vec<R>,
    pub foreign_columns: Vec<String>,
}

/// Replaces a file in one step, so that no reader and no crash ever finds half of it.
pub fn replace_file(path: &Path, content: &[u8]) -> Result<()> {
    let write = || {
        let folder = path.parent().unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        let mut file =
            tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o666)).tempfile_in(folder)?;
        file.write_all(content)?;
        file.as_file().sync_data()?;
        file.persist(path).map(drop).map_err(|failure| failure.error)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

pub fn write<R: Record>(path: &Path, records: &[R]) -> Result<()> {
    replace_file(path, &encode(records, true)?)
}

/// Adds records to a file that [`write`] made.
pub fn append<R: Record>(path: &Path, records: &[R]) -> Result<()> {
    let lines = encode(records, false)?;
    let appended = fs::File::options().append(true).open(path).and_then(|mut file| file.write_all(&lines));
    appended.with_context(|| format!("cannot write {}", path.display()))
}

/// The header, and then each record's cells as serde writes them.
fn cells<R: Record>(records: &[R]) -> Result<(StringRecord, Vec<StringRecord>)> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    [R::default()].iter().chain(records).try_for_each(|record| writer.serialize(record))?;
    let bytes = writer.into_inner()?;
    let mut reader = csv::Reader::from_reader(&bytes[..]);
    Ok((reader.headers()?.clone(), reader.records().skip(1).collect::<csv::Result<_>>()?))
}

fn encode<R: Record>(records: &[R], with_header: bool) -> Result<Vec<u8>> {
    let (header, rows) = cells(records)?;
    let mut writer = csv::Writer::from_writer(Vec::new());
    if with_header {
        writer.write_record(&header)?;
    }
    for row in &rows {
        writer.write_record(header.iter().zip(row).map(|(column, cell)| match cell.parse::<f64>() {
            _ if R::TEXT.contains(&column) => spreadsheet_cell(cell).into_owned(),
            Ok(number) if cell.contains(['.', 'e']) => {
                format!("{:?}", format!("{number:.5e}").parse().unwrap_or(number))
            }
            _ => cell.into(),
        }))?;
    }
    Ok(writer.into_inner()?)
}

pub fn read<R: Record>(path: &Path) -> Result<Loaded<R>> {
    let load = || {
        ensure!(fs::metadata(path)?.len() <= MOST_BYTES, "it is larger than 1 GiB");
        parse(&fs::read_to_string(path).map_err(|error| match error.kind() {
            std::io::ErrorKind::InvalidData => anyhow!("it is not UTF-8 text; save it as \"CSV UTF-8\""),
            _ => error.into(),
        })?)
    };
    load().with_context(|| format!("cannot read {}", path.display()))
}

fn parse<R: Record>(text: &str) -> Result<Loaded<R>> {
    let (header, mut rows) = find_header::<R>(text.trim_start_matches('\u{feff}'))?;
    rows.retain(|row| row.iter().any(|cell| !cell.is_empty()) && column_names(row) != header);
    // A campaign that was killed while it wrote leaves part of a line.
    if !text.ends_with(['\n', '\r']) {
        rows.pop_if(|last| last.len() < header.len() && header.iter().next_back() != Some(""));
    }
    let known = cells::<R>(&[])?.0;
    let is_known = |column: &str| known.iter().any(|name| name == column);
    let is_number = |column: &str| is_known(column) && !R::TEXT.contains(&column);
    let has_points = rows
        .iter()
        .any(|row| header.iter().zip(row).any(|(column, cell)| is_number(column) && cell.contains('.')));
    let mut records = Vec::new();
    for row in &rows {
        let line = row.position().map_or(0, |position| position.line());
        if row.iter().skip(header.len()).any(|cell| !cell.is_empty()) {
            bail!("line {line} has {} cells, but the header has {}", row.len(), header.len());
        }
        let padded = row.iter().chain(std::iter::repeat(""));
        let clean = StringRecord::from_iter(header.iter().zip(padded).map(|(column, cell)| {
            match cell.strip_prefix('\'') {
                _ if is_number(column) => plain_number(cell, has_points),
                Some(plain) if spreadsheet_cell(plain) == cell => plain.into(),
                _ => cell.into(),
            }
        }));
        records.push(clean.deserialize(Some(&header)).map_err(|error| explain(&error, line, &header, row))?);
        let format = header
            .iter()
            .zip(&clean)
            .find(|(column, _)| *column == "format")
            .and_then(|(_, cell)| cell.parse::<u32>().ok());
        ensure!(
            format.is_none_or(|format| format <= FORMAT),
            "line {line} was written by a later release; update hetbench"
        );
    }
    let foreign_columns =
        header.iter().filter(|column| !column.is_empty() && !is_known(column)).map(String::from).collect();
    Ok(Loaded { records, foreign_columns })
}

/// A number or keyword as we write it. Where other numbers have points, `1,024` is ambiguous and stays as it is.
fn plain_number(cell: &str, others_have_points: bool) -> String {
    let cell = cell.to_lowercase().replace('−', "-");
    let may_be_thousands = others_have_points && cell.rsplit(',').next().is_some_and(|last| last.len() == 3);
    let cell = if may_be_thousands { cell } else { cell.replace(',', ".") };
    match cell.as_str() {
        "na" | "n/a" | "#n/a" | "nan" | "null" => String::new(),
        // pandas writes whole numbers so in a column that has empty cells.
        _ => cell.strip_suffix(".0").unwrap_or(&cell).into(),
    }
}

fn column_names(row: &StringRecord) -> StringRecord {
    row.iter().map(|cell| cell.to_lowercase().replace([' ', '-'], "_")).collect()
}

/// The header, wherever it stands and whatever separates its cells, and the rows below it.
fn find_header<R: Record>(text: &str) -> Result<(StringRecord, Vec<StringRecord>)> {
    let missing = |row: &StringRecord| -> Vec<&str> {
        let names = column_names(row);
        R::REQUIRED.iter().copied().filter(|required| !names.iter().any(|name| name == *required)).collect()
    };
    let mut least_missing = R::REQUIRED.to_vec();
    for delimiter in *b",;\t|" {
        let mut builder = ReaderBuilder::new();
        let builder = builder.delimiter(delimiter).has_headers(false).flexible(true).trim(csv::Trim::All);
        let mut rows = builder.from_reader(text.as_bytes()).into_records();
        while let Some(row) = rows.next().transpose()? {
            match missing(&row) {
                none if none.is_empty() => {
                    return Ok((column_names(&row), rows.collect::<csv::Result<_>>()?));
                }
                some if some.len() < least_missing.len() => least_missing = some,
                _ => {}
            }
        }
    }
    bail!("its header lacks the columns {}", least_missing.join(", "))
}

fn explain(error: &csv::Error, line: u64, header: &StringRecord, row: &StringRecord) -> anyhow::Error {
    let csv::ErrorKind::Deserialize { err, .. } = error.kind() else {
        return anyhow!("line {line}: {error}");
    };
    match err.field().map(|field| field as usize) {
        Some(field) => anyhow!(
            "line {line}, column {}: cannot use {:?} ({})",
            &header[field],
            row.get(field).unwrap_or(""),
            err.kind()
        ),
        None => anyhow!("line {line}: {}", err.kind()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, Default, PartialEq, Serialize, serde::Deserialize)]
    struct Sample {
        name: String,
        time_s: Option<f64>,
        verified: bool,
    }

    impl Record for Sample {
        const TEXT: &[&str] = &["name"];
        const REQUIRED: &[&str] = &["name", "time_s"];
    }

    fn sample() -> Vec<Sample> {
        vec![Sample { name: "=1,5".into(), time_s: Some(0.00125), verified: true }]
    }

    #[test]
    fn a_formula_is_written_as_text_and_read_back_as_it_was() {
        let text = String::from_utf8(encode(&sample(), true).unwrap()).unwrap();
        assert_eq!(text, "name,time_s,verified\n\"'=1,5\",0.00125,true\n");
        assert_eq!(parse::<Sample>(&format!("{text}cut,0.0")).unwrap().records, sample());
    }

    #[test]
    fn a_table_that_a_spreadsheet_saved_gives_the_same_records() {
        let text =
            "\u{feff}My results;;\r\n\r\nName; Time_S ;VERIFIED;mine\r\n;;\r\n=1,5;1,25E-03;TRUE;x\r\n";
        let loaded = parse::<Sample>(text).unwrap();
        assert_eq!((loaded.records, loaded.foreign_columns), (sample(), vec!["mine".into()]));
    }

    #[test]
    fn numbers_are_read_as_other_programs_write_them() {
        let cells = ["64.0", "N/A", "1,5", "−2", "1,024"].map(|cell| plain_number(cell, true));
        assert_eq!(cells, ["64", "", "1.5", "-2", "1,024"]);
    }

    #[test]
    fn what_cannot_be_used_is_named() {
        let cases = [
            (
                "name,time_s,verified\na,0.5,true\nb,\"1,024\",true\n",
                "line 3, column time_s: cannot use \"1,024\"",
            ),
            ("name,verified\n", "lacks the columns time_s"),
            ("name,time_s,verified\na,0,5,true\n", "line 2 has 4 cells"),
            ("name,time_s,verified,format\na,1,true,2\n", "later release"),
        ];
        for (text, expected) in cases {
            let message = parse::<Sample>(text).err().unwrap().to_string();
            assert!(message.contains(expected), "{message}");
        }
    }
}
