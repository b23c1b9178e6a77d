//! One share of a campaign that is split over several jobs.

use anyhow::{Result, ensure};
use std::str::FromStr;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Part {
    /// From 1.
    pub number: usize,
    pub count: usize,
}

impl Part {
    /// This task's share, if it belongs to a Slurm job array.
    pub fn of_slurm_array() -> Result<Option<Self>> {
        let variable =
            |name: &str| std::env::var(format!("SLURM_ARRAY_TASK_{name}")).ok()?.parse::<usize>().ok();
        let Some((id, count)) = variable("ID").zip(variable("COUNT")) else { return Ok(None) };
        let (first, step) = (variable("MIN").unwrap_or(0), variable("STEP").unwrap_or(1).max(1));
        let last = first + step * count.saturating_sub(1);
        ensure!(
            variable("MAX").unwrap_or(last) == last && (first..=last).contains(&id),
            "the job array's indices are not evenly spaced, so this task's share is unclear; submit the whole \
             array again, which keeps its finished rows, or add --part I/N"
        );
        Ok(Some(Self { number: (id - first) / step + 1, count }))
    }

    /// Whether this part runs a workload's size. The diagonal deal spreads the large sizes over all parts.
    pub fn has(self, workload: usize, size: usize) -> bool {
        (workload + size) % self.count == self.number - 1
    }
}

impl FromStr for Part {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let part = text.split_once('/').and_then(|(number, count)| {
            Some(Self { number: number.trim().parse().ok()?, count: count.trim().parse().ok()? })
        });
        part.filter(|part| (1..=part.count).contains(&part.number))
            .ok_or_else(|| "write it like 2/8, with parts counted from 1".into())
    }
}
