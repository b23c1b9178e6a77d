//! The process in which kernels run, so that one that crashes or hangs takes nothing else with it.

mod check;
mod compare;
mod probe;
mod row;

use crate::protocol::{Event, Measured, Task, Window};
use crate::repeat::{Goal, Stages, repeat};
use anyhow::Context as _;
use hetcore::units::Seconds;
use hetmeter::Edge;
use hetruntime::isolation::Parent;
use hetruntime::{Bindings, Budget, Context, Device, Job, Program, Result, Settings};
use rustix::thread::{CpuSet, sched_getcpu, sched_setaffinity};
use std::time::Instant;

/// Does the parent's tasks until it has no more.
pub fn serve(one_core: bool) -> anyhow::Result<()> {
    let mut parent = Parent::connect().context("only hetbench itself starts workers")?;
    if one_core {
        let mut cores = CpuSet::new();
        cores.set(sched_getcpu());
        sched_setaffinity(None, &cores).context("cannot keep to one core")?;
    }
    let (mut context, mut noise, mut spent) = (None, None, Seconds(0.0));
    while let Some(task) = parent.receive()? {
        let line = Line(&parent);
        match task {
            Task::Devices => line.answer(Device::all(), &mut spent),
            Task::Row(task) => line.answer(row::measure(&task, &mut context, line), &mut spent),
            Task::Probe(device, experiment, goal) => line.answer(
                probe::measure(&device, &experiment, &goal, (&mut context, &mut noise), line),
                &mut spent,
            ),
        }?;
        context.iter_mut().for_each(Context::free_spare_memory);
    }
    Ok(())
}

/// A worker serves one device, and holds it from its first task on.
fn opened<'a>(context: &'a mut Option<Context>, device: &Device, line: Line) -> Result<&'a mut Context> {
    match context {
        Some(context) => Ok(context),
        None => {
            line.doing("opening the device");
            Ok(context.insert(Context::open(device, Settings::default())?))
        }
    }
}

/// Tells the parent what goes on. If the parent is gone, the system kills this process, so errors do not matter.
#[derive(Clone, Copy)]
struct Line<'a>(&'a Parent);

impl Line<'_> {
    fn doing(self, what: &str) {
        let _ = self.0.send(&Event::<()>::Doing(what.into()));
    }

    /// `spent` is the processor time that earlier answers have reported.
    fn answer(self, answer: Result<impl serde::Serialize>, spent: &mut Seconds) -> std::io::Result<()> {
        let before = std::mem::replace(spent, processor_time());
        self.0.send(&Event::<()>::Spent(*spent - before))?;
        self.0.send(&Event::Done(answer))
    }

    fn window(self, window: Window, goal: &Goal, call: impl FnMut() -> Result<Stages>) -> Result<Measured> {
        let _ = self.0.send(&Event::<()>::Mark(Edge::Begin, window));
        let before = processor_time();
        let timing = repeat(goal, call)?;
        let busy_cores = (processor_time() - before) / timing.window;
        let _ = self.0.send(&Event::<()>::Mark(Edge::End, window));
        Ok(Measured { window, timing, busy_cores })
    }

    /// Repeats the kernels alone, on data that stays on the device.
    fn kernel_window(
        self,
        goal: &Goal,
        context: &mut Context,
        program: &Program,
        bindings: &mut Bindings,
    ) -> Result<Measured> {
        let mut job = Job::prepare(context, program, bindings)?;
        job.init()?;
        job.rewind()?;
        self.window(Window::Kernels, goal, || {
            job.rewind()?;
            let start = Instant::now();
            job.compute(Budget::All)?;
            Ok(Stages::computing(start.elapsed()))
        })
    }
}

/// Of this process and of the compilers that it ran.
fn processor_time() -> Seconds {
    let of = |who| {
        // SAFETY: `rusage` is plain numbers, and the call only fills it in.
        let usage = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            libc::getrusage(who, &mut usage);
            usage
        };
        [usage.ru_utime, usage.ru_stime]
            .iter()
            .map(|time| Seconds(time.tv_sec as f64 + time.tv_usec as f64 / 1e6))
            .sum::<Seconds>()
    };
    of(libc::RUSAGE_SELF) + of(libc::RUSAGE_CHILDREN)
}

/// One whole call as its caller would pay for it, and its number of launches.
fn timed_call(context: &mut Context, program: &Program, bindings: &mut Bindings) -> Result<(Stages, u64)> {
    let start = Instant::now();
    let mut job = Job::prepare(context, program, bindings)?;
    job.init()?;
    let ready = Instant::now();
    let progress = job.compute(Budget::All)?;
    let computed = Instant::now();
    job.fini()?;
    drop(job);
    let (init, compute, fini) =
        ((ready - start).into(), (computed - ready).into(), computed.elapsed().into());
    Ok((Stages { init, compute, fini }, progress.launches))
}
