//! The words that go with an energy figure wherever it is shown.

use crate::energy::is_estimate;
use crate::row::Row;

#[derive(Debug, Clone, Copy, Default)]
pub struct Caveat {
    estimated: bool,
    shared: bool,
}

impl Caveat {
    pub fn of_device(row: &Row) -> Self {
        Self { estimated: is_estimate(&row.energy_source), shared: row.shared == Some(true) }
    }

    pub fn of_host(row: &Row) -> Self {
        Self { estimated: is_estimate(&row.host_energy_source), shared: row.host_shared == Some(true) }
    }

    /// For a figure that rests on all the energies of these rows.
    pub fn of_all<'a>(rows: impl IntoIterator<Item = &'a Row>) -> Self {
        let each = rows.into_iter().flat_map(|row| [Self::of_device(row), Self::of_host(row)]);
        each.fold(Self::default(), |a, b| Self {
            estimated: a.estimated || b.estimated,
            shared: a.shared || b.shared,
        })
    }
}

impl std::fmt::Display for Caveat {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match (self.estimated, self.shared) {
            (true, true) => " (estimated, shared)",
            (true, false) => " (estimated)",
            (false, true) => " (shared)",
            (false, false) => "",
        })
    }
}
