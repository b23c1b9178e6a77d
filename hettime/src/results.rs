//! Everything that one call of `hettime` has to report.

use crate::gate::Judgement;
use crate::{cluster, plan};
use hetmeter::job::Job;
use hetmeter::{Run, Subject};

#[derive(Default)]
pub struct Results {
    /// The measured runs, in the order in which they ran.
    pub runs: Vec<Run>,
    /// The measurements of idle power.
    pub idle: Vec<Run>,
    pub job: Option<Job>,
    pub gate: Vec<Judgement>,
    pub warnings: Vec<String>,
}

impl Results {
    /// Adds the next run, with its energy above the node's latest idle power.
    pub fn add(&mut self, mut run: Run) {
        if run.subject.idle {
            return self.idle.push(run);
        }
        if let Some(idle) = self.idle.last().filter(|idle| idle.machine == run.machine) {
            run.subtract_idle(idle);
        }
        run.warnings.extend(
            cluster::launcher_warning(&run.subject.command).filter(|warning| !run.warnings.contains(warning)),
        );
        self.runs.push(run);
    }

    /// Whether there are repeats or several commands to summarise.
    pub fn is_series(&self) -> bool {
        self.runs.len() > 1 && self.job.is_none()
    }
}

/// The name under which a command's runs are reported.
pub fn label(subject: &Subject) -> String {
    match &subject.label {
        Some(label) => label.clone(),
        None if subject.idle => "idle".into(),
        None if subject.command.is_empty() => "the whole node".into(),
        None => plan::command_line(&subject.command),
    }
}
