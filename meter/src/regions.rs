//! A list of regions that moves to a temporary file as it grows, so that memory does not.

use crate::idle::IdlePower;
use crate::{Energy, Region};
use serde::ser::{Error, SerializeSeq};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

/// How many devices' entries are held in memory before they move to the file.
const BATCH_ENTRIES: usize = 2048;

/// Every occurrence of every region of a run, in the order of their ends.
#[derive(Debug, Default, Clone)]
pub struct Regions {
    file: Option<Arc<File>>,
    batches: Vec<Range<u64>>,
    recent: Vec<Region>,
    recent_entries: usize,
    len: usize,
    /// Known only when the run is over, so each region's total is added as it is read.
    counted: Option<Vec<Arc<str>>>,
    pub(crate) idle: Option<IdlePower>,
}

impl Regions {
    /// How many there are.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Each of them. Only reading back the temporary file of a long list can fail.
    pub fn iter(&self) -> impl Iterator<Item = io::Result<Region>> {
        let stored = self.batches.iter().flat_map(|batch| match self.load(batch) {
            Ok(regions) => regions.into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error)],
        });
        stored.chain(self.recent.iter().cloned().map(Ok)).map(|region| {
            let mut region = region?;
            if let Some(counted) = &self.counted {
                region.energy = Energy::over(counted, &region.sensors);
            }
            if let Some(idle) = self.idle {
                region.above_idle = idle.subtract(region.energy, region.wall_s);
            }
            Ok(region)
        })
    }

    pub(crate) fn push(&mut self, region: Region) {
        self.recent_entries += 1 + region.sensors.len();
        self.recent.push(region);
        self.len += 1;
        // Without room for the file they stay in memory, and the next try is a batch later.
        if self.recent_entries >= BATCH_ENTRIES {
            self.recent_entries = 0;
            if self.store().is_ok() {
                self.recent.clear();
            }
        }
    }

    pub(crate) fn count_devices(&mut self, counted: Vec<Arc<str>>) {
        self.counted = Some(counted);
    }

    fn store(&mut self) -> io::Result<()> {
        let offset = self.batches.last().map_or(0, |batch| batch.end);
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(Arc::new(tempfile::tempfile()?)),
        };
        // A byte first, so that a full disk is found before the work of encoding.
        file.write_all_at(b"[", offset)?;
        let bytes = serde_json::to_vec(&self.recent)?;
        file.write_all_at(&bytes, offset)?;
        self.batches.push(offset..offset + bytes.len() as u64);
        Ok(())
    }

    fn load(&self, batch: &Range<u64>) -> io::Result<Vec<Region>> {
        let mut bytes = vec![0; (batch.end - batch.start) as usize];
        self.file.as_ref().ok_or(io::ErrorKind::NotFound)?.read_exact_at(&mut bytes, batch.start)?;
        Ok(serde_json::from_slice(&bytes)?)
    }
}

impl Serialize for Regions {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut list = serializer.serialize_seq(Some(self.len))?;
        for region in self.iter() {
            list.serialize_element(&region.map_err(S::Error::custom)?)?;
        }
        list.end()
    }
}

impl<'de> Deserialize<'de> for Regions {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let recent = Vec::<Region>::deserialize(deserializer)?;
        Ok(Self { len: recent.len(), recent, ..Self::default() })
    }
}
