//! The BMC's repository of sensor records, and the readings of its power and temperature sensors.

use super::link::{Command, Link};
use crate::SensorError;
use std::time::Instant;

const RESERVE: Command = (0x0a, 0x22);
const GET_RECORD: Command = (0x0a, 0x23);
const GET_READING: Command = (0x04, 0x2d);
const RESERVATION_LOST: u8 = 0xc5;
const TOO_LONG: u8 = 0xca;
const LAST_RECORD: u16 = 0xffff;
/// Beyond any real repository. It ends a walk through records that point in a circle.
const MOST_RECORDS: usize = 4096;
const HEADER_BYTES: usize = 5;
const FULL_SENSOR: u8 = 1;
const BMC_ADDRESS: u8 = 0x20;
/// Where the fields of a full sensor record lie.
const OWNER: usize = 5;
const FORMAT: usize = 20;
const UNIT: usize = 21;
const NAME: usize = 48;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    Watts,
    Celsius,
}

/// A sensor, and how its one byte becomes a value.
#[derive(Debug, Clone)]
pub struct Record {
    pub name: String,
    pub unit: Unit,
    lun: u8,
    number: u8,
    format: u8,
    linearization: u8,
    slope: f64,
    offset: f64,
    exponent: i32,
}

/// The unit of a record's plain, numeric readings, if it is one of ours.
fn unit(record: &[u8]) -> Option<Unit> {
    let is_plain = record.get(FORMAT).is_some_and(|format| format >> 6 != 3 && format & 0x3f == 0);
    match record.get(UNIT).filter(|_| is_plain)? {
        1 => Some(Unit::Celsius),
        6 => Some(Unit::Watts),
        _ => None,
    }
}

impl Record {
    fn parse(record: &[u8]) -> Option<Self> {
        let (fields, name) = record.split_first_chunk::<NAME>()?;
        let ten_bits = |at: usize| f64::from(i16::from_le_bytes([fields[at], fields[at + 1] >> 6]) << 6 >> 6);
        let name = &name[..name.len().min(usize::from(fields[47] & 0x1f))];
        Some(Self {
            name: String::from_utf8_lossy(name).trim_matches(['\0', ' ']).to_owned(),
            unit: unit(fields)?,
            lun: fields[6] & 3,
            number: fields[7],
            format: fields[FORMAT] >> 6,
            linearization: fields[23] & 0x7f,
            slope: ten_bits(24),
            offset: ten_bits(26) * 10f64.powi(((fields[29] << 4) as i8 >> 4).into()),
            exponent: (fields[29] as i8 >> 4).into(),
        })
    }

    fn value(&self, raw: u8) -> Option<f64> {
        let raw = match self.format {
            0 => f64::from(raw),
            1 if raw >= 0x80 => -f64::from(!raw),
            _ => f64::from(raw as i8),
        };
        let (unscaled, scale) = (self.slope * raw + self.offset, 10f64.powi(self.exponent.abs()));
        let linear = if self.exponent < 0 { unscaled / scale } else { unscaled * scale };
        let value = match self.linearization {
            0 => linear,
            1 => linear.ln(),
            2 => linear.log10(),
            3 => linear.log2(),
            4 => linear.exp(),
            5 => 10f64.powf(linear),
            6 => linear.exp2(),
            7 => linear.recip(),
            8 => linear.powi(2),
            9 => linear.powi(3),
            10 => linear.sqrt(),
            11 => linear.cbrt(),
            // The others' factors change with the reading.
            _ => return None,
        };
        value.is_finite().then_some(value)
    }

    pub fn read(&self, link: &mut Link) -> Result<f64, SensorError> {
        const SCANNING: u8 = 0x40;
        const UNAVAILABLE: u8 = 0x20;
        let value = match link.ask(GET_READING, self.lun, &[self.number])?.as_deref() {
            Ok(&[raw, state, ..]) if state & (SCANNING | UNAVAILABLE) == SCANNING => self.value(raw),
            _ => None,
        };
        value.ok_or_else(|| SensorError(format!("the BMC's sensor {:?} has no reading", self.name)))
    }
}

/// The records, read no further than a search needs: a real BMC takes seconds to give them all.
pub struct Repository {
    records: Vec<Record>,
    next: u16,
    walked: usize,
    reservation: Option<[u8; 2]>,
    piece_bytes: u8,
}

impl Default for Repository {
    fn default() -> Self {
        Self { records: Vec::new(), next: 0, walked: 0, reservation: None, piece_bytes: 16 }
    }
}

impl Repository {
    /// The first record that is `wanted`. A search that runs past `deadline` goes on at the next call.
    pub fn find(
        &mut self,
        link: &mut Link,
        deadline: Option<Instant>,
        wanted: impl Fn(&Record) -> bool,
    ) -> Result<Option<Record>, SensorError> {
        while !self.records.iter().any(&wanted) && self.next != LAST_RECORD && self.walked < MOST_RECORDS {
            if deadline.is_some_and(|deadline| Instant::now() > deadline) {
                return Err(SensorError("the BMC's sensors are still being listed".into()));
            }
            self.read_next(link)?;
        }
        Ok(self.records.iter().find(|record| wanted(record)).cloned())
    }

    pub fn all(&mut self, link: &mut Link) -> Result<&[Record], SensorError> {
        self.find(link, None, |_| false)?;
        Ok(&self.records)
    }

    fn read_next(&mut self, link: &mut Link) -> Result<(), SensorError> {
        let (mut bytes, mut length, mut after) = (Vec::new(), HEADER_BYTES, LAST_RECORD);
        while bytes.len() < length {
            let Some((next, piece)) = self.piece(link, bytes.len() as u8, length - bytes.len())? else {
                break;
            };
            bytes.extend(piece);
            after = next;
            // Sensors of other controllers would need bridged requests.
            let is_foreign = bytes.get(OWNER).is_some_and(|&owner| owner != BMC_ADDRESS);
            if is_foreign || (bytes.len() > UNIT && unit(&bytes).is_none()) {
                break;
            }
            if let [_, _, _, FULL_SENSOR, rest, ..] = bytes[..] {
                length = (HEADER_BYTES + usize::from(rest)).min(NAME + 16);
            }
        }
        self.records.extend(Record::parse(&bytes).filter(|_| bytes.len() >= length));
        (self.next, self.walked) = (if after == self.next { LAST_RECORD } else { after }, self.walked + 1);
        Ok(())
    }

    /// Some bytes of the next record and the id of the one after it; `None` if there is no such record.
    fn piece(
        &mut self,
        link: &mut Link,
        offset: u8,
        most: usize,
    ) -> Result<Option<(u16, Vec<u8>)>, SensorError> {
        const NOT_THERE: [u8; 2] = [0xc1, 0xcb];
        let mut code = 0;
        for _attempt in 0..8 {
            let reservation = match self.reservation {
                Some(reservation) => reservation,
                // A BMC that has no reservations takes zero.
                None => link
                    .ask(RESERVE, 0, &[])?
                    .ok()
                    .and_then(|id| id.first_chunk().copied())
                    .unwrap_or_default(),
            };
            self.reservation = Some(reservation);
            let count = most.min(self.piece_bytes.into()) as u8;
            let request = [reservation, self.next.to_le_bytes(), [offset, count]];
            match link.ask(GET_RECORD, 0, request.as_flattened())?.as_deref() {
                Ok([low, high, piece @ ..]) if !piece.is_empty() => {
                    return Ok(Some((u16::from_le_bytes([*low, *high]), piece.to_vec())));
                }
                Err(&RESERVATION_LOST) => (self.reservation, code) = (None, RESERVATION_LOST),
                Err(&TOO_LONG) => (self.piece_bytes, code) = ((count / 2).max(1), TOO_LONG),
                Err(other) if !NOT_THERE.contains(other) => code = *other,
                _ => return Ok(None),
            }
        }
        Err(SensorError(format!("the BMC does not list its sensors (completion code {code:#04x})")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A temperature sensor with these bytes for its format, its linearization and its factors.
    fn record(format: u8, linearization: u8, factors: [u8; 6]) -> Option<Record> {
        let mut bytes = [0; NAME];
        (bytes[FORMAT], bytes[UNIT], bytes[23]) = (format, 1, linearization);
        bytes[24..30].copy_from_slice(&factors);
        Record::parse(&bytes)
    }

    #[test]
    fn negative_readings_follow_their_format() {
        let value = |format| record(format, 0, [1, 0, 0, 0, 0, 0]).unwrap().value(0xfa);
        assert_eq!([0x00, 0x40, 0x80].map(value), [Some(250.0), Some(-5.0), Some(-6.0)]);
    }

    #[test]
    fn exponents_may_be_negative() {
        assert_eq!(record(0, 0, [2, 0, 50, 0, 0, 0x1f]).unwrap().value(3), Some(110.0));
    }

    #[test]
    fn what_is_no_plain_number_is_no_reading() {
        let (not_numeric, percentage, per_second) = (0xc0, 0x01, 0x18);
        assert!(
            [not_numeric, percentage, per_second].iter().all(|&format| record(format, 0, [1; 6]).is_none())
        );
        assert_eq!(record(0, 0x70, [1, 0, 0, 0, 0, 0]).unwrap().value(3), None);
        assert_eq!(record(0, 7, [1, 0, 0, 0, 0, 0]).unwrap().value(0), None);
    }
}
