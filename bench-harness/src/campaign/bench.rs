//! Measures a campaign's rows and writes each as it finishes.

use super::plan::{Case, Run};
use crate::catalogue::Source;
use crate::compiled::Captured;
use crate::crew::{Crew, Failure};
use crate::energy::Energy;
use crate::progress::Progress;
use crate::protocol::{Outcome, RowTask, Task};
use crate::repeat::Goal;
use crate::results::Journal;
use crate::row::{Row, Status};
use crate::{cli, report};
use anyhow::{Context, Result};
use hetruntime::Type;
use std::fs::File;
use std::os::fd::AsRawFd;

pub struct Bench<'a> {
    options: &'a cli::Run,
    energy: &'a Energy,
    journal: &'a mut Journal,
    crew: Crew,
    progress: Progress,
    /// The right outputs of the present case. The file has no name, so that no way of ending leaves it behind.
    reference: File,
}

impl<'a> Bench<'a> {
    pub fn new(
        options: &'a cli::Run,
        energy: &'a Energy,
        journal: &'a mut Journal,
        rows: usize,
    ) -> Result<Self> {
        let reference = tempfile::tempfile().context("cannot make a temporary file; set TMPDIR")?;
        Ok(Self {
            options,
            energy,
            journal,
            crew: Crew::new(options.method.timeout),
            progress: Progress::new(rows),
            reference,
        })
    }

    /// Measures those of a case's rows that have not had this round.
    pub fn measure_case(&mut self, case: &mut Case, round: u8) -> Result<()> {
        let is_due = |run: &Run| run.rounds_done < round.min(run.rounds_wanted);
        let due: Vec<_> = (0..case.runs.len()).filter(|&index| is_due(&case.runs[index])).collect();
        let Some(&first) = due.first() else { return Ok(()) };
        let capture = match case.source {
            Source::C(program) => program.capture(case.size, self.options.method.timeout).map(Some),
            _ => Ok(None),
        };
        // The baseline runs even if it is not due, for the reference.
        let baseline = match &capture {
            Ok(captured) => self.measure(case, captured.as_ref(), &case.runs[0], first == 0)?,
            Err(error) => {
                self.progress.begin(&case.runs[0].blank.label());
                case.runs[0].blank.failed(Status::Failed, &format!("{error:#}"))
            }
        };
        let captured = capture.ok().flatten();
        let has_reference = baseline.verified;
        if first == 0 || !has_reference {
            self.finish(case, 0, baseline)?;
        }
        for index in due.into_iter().filter(|&index| index > 0) {
            let run = &case.runs[index];
            let row = if has_reference {
                self.measure(case, captured.as_ref(), run, true)?
            } else {
                self.progress.begin(&run.blank.label());
                run.blank.failed(Status::Skipped, "the baseline gave no reference")
            };
            self.finish(case, index, row)?;
        }
        Ok(())
    }

    fn measure(
        &mut self,
        case: &Case,
        captured: Option<&Captured>,
        run: &Run,
        is_timed: bool,
    ) -> Result<Row> {
        let mut row = run.blank.clone();
        self.progress.begin(&row.label());
        let buffers = &case.manifest.variants[run.variant].program.buffers;
        if run.device.is_some_and(|device| !device.has_double)
            && buffers.iter().any(|buffer| buffer.element == Type::Double)
        {
            return Ok(row.failed(Status::Unsupported, "the device has no `double`"));
        }
        let supply = self.energy.supply(run.device);
        let goal = Goal::of(&self.options.method, supply.shortest_window());
        let task = Task::Row(RowTask {
            source: captured.map_or(case.source, |captured| &captured.source).clone(),
            digest: captured.map_or(&case.manifest.digest, |captured| &captured.digest).clone(),
            variant: run.variant,
            size: case.size,
            device: run.device.cloned(),
            transfers: self.options.transfers.filter(|_| !row.is_baseline()),
            reference: format!("/proc/{}/fd/{}", std::process::id(), self.reference.as_raw_fd()).into(),
            is_reference: row.is_baseline(),
            goal: is_timed.then_some(goal),
        });
        Ok(match self.crew.measure(&row.device, &task, self.energy, &supply)? {
            Ok((Outcome::Right(figures), readings)) => {
                row.record(&figures, &goal, &supply, &readings);
                row
            }
            Ok((Outcome::Wrong(difference), _)) => {
                // It may have written anywhere.
                self.crew.dismiss(&row.device);
                row.failed(Status::Wrong, &difference)
            }
            Err(Failure { status, cause }) => row.failed(status, &cause),
        })
    }

    fn finish(&mut self, case: &mut Case, index: usize, row: Row) -> Result<()> {
        let run = &mut case.runs[index];
        let (row, left) = (row.after(run.result.as_ref()), run.rounds_left());
        // What failed once is not tried again, as a later success would hide it.
        run.rounds_done = row.rounds.unwrap_or(u8::MAX);
        self.progress.replan(left, run.rounds_left() + 1);
        run.result = Some(row);

        // A new baseline changes the ratios of all rows.
        let baseline = case.runs[0].result.clone().unwrap_or_default();
        let now = std::time::UNIX_EPOCH.elapsed().ok().map(|time| time.as_millis() as u64);
        let mut changed = Vec::new();
        for run in if index == 0 { &mut case.runs[..] } else { &mut case.runs[index..=index] } {
            let is_on_host = run.is_on_host();
            if let Some(row) = &mut run.result {
                row.compare_with(&baseline, is_on_host);
                row.finished_unix_ms = now;
                changed.push(row.clone());
            }
        }
        self.progress.end(&report::outcome(&changed[0]), !changed[0].verified);
        self.journal.add(&changed)
    }
}
