//! Checks and then times one variant at one size.

use super::check::{MARGIN, Start, read_reference, write_reference};
use super::{Line, opened, timed_call};
use crate::protocol::{Figures, Measured, Outcome, RowTask, Window};
use crate::repeat::{Goal, Stages};
use hetcore::units::Seconds;
use hetruntime::{BuildReport, Cache, Context, Error, HostProgram, Memory, Result, Role, Traffic, Workload};
use std::time::Instant;

/// Shorter host calls are timed in batches, as reading the clock would count.
const SHORTEST_BATCH: Seconds = Seconds(20e-6);

pub fn measure(task: &RowTask, context: &mut Option<Context>, line: Line) -> Result<Outcome> {
    line.doing("making the inputs");
    let manifest = task.source.load()?;
    if manifest.digest != task.digest {
        return Err(Error::Invalid("the workload's files changed during the campaign; run it again".into()));
    }
    let workload = &mut manifest.workload_with_margin(
        &manifest.variants[task.variant],
        task.size,
        &Cache::default(),
        MARGIN,
    )?;
    let mut start = Start::of(workload);
    let mut context = task.device.as_ref().map(|device| opened(context, device, line)).transpose()?;

    if let Some((context, transfers)) = context.as_mut().zip(task.transfers) {
        context.set_transfers(transfers);
    }

    start.reset(workload);
    let mut figures =
        Figures { build: Some(first_run(context.as_deref_mut(), workload, line)?), ..Figures::default() };
    if task.is_reference {
        write_reference(workload, &task.reference)?;
    }
    let reference = read_reference(&task.reference)?;
    match start.verify(workload, &reference, manifest.tolerance) {
        Ok(max_error) => figures.max_error = max_error,
        Err(difference) => return Ok(Outcome::Wrong(difference)),
    }
    if task.is_reference
        && let Some(weakness) = start.weakness(workload, manifest.tolerance)
    {
        return Err(Error::Invalid(weakness));
    }
    let Some(goal) = &task.goal else { return Ok(Outcome::Right(figures.into())) };

    line.doing("timing");
    start.reset(workload);
    match context {
        Some(context) => time_device(context, workload, &start, goal, &mut figures, line)?,
        None => time_host(workload, &start, goal, &mut figures, line)?,
    }
    Ok(match start.verify(workload, &reference, manifest.tolerance) {
        Ok(_) => Outcome::Right(figures.into()),
        Err(difference) => Outcome::Wrong(format!(
            "right at first, but after repeated runs {difference}; look for a race, a read past a buffer's end, or state left by an earlier run"
        )),
    })
}

fn first_run(context: Option<&mut Context>, workload: &mut Workload, line: Line) -> Result<BuildReport> {
    line.doing("building");
    let Some(context) = context else {
        let mut host = HostProgram::prepare(&workload.program, &mut workload.bindings, &Cache::default())?;
        line.doing("running");
        host.run();
        return Ok(host.report());
    };
    let report = context.build(&workload.program.code)?;
    line.doing("running");
    // Everything moves both ways this once. Spoiled outputs then replace whatever an earlier row left on the
    // device, and a write to an input shows.
    let mut program = workload.program.clone();
    program
        .buffers
        .iter_mut()
        .filter(|buffer| buffer.role != Role::Scratch)
        .for_each(|buffer| buffer.role = Role::InOut);
    context.run(&program, &mut workload.bindings)?;
    Ok(report)
}

fn time_device(
    context: &mut Context,
    workload: &mut Workload,
    start: &Start,
    goal: &Goal,
    figures: &mut Figures,
    line: Line,
) -> Result<()> {
    let before = context.traffic();
    let hotspot = line.window(Window::Hotspot, goal, || {
        start.restore(workload);
        let (stages, launches) = timed_call(context, &workload.program, &mut workload.bindings)?;
        figures.launches = Some(launches);
        Ok(stages)
    })?;
    let per_call =
        |bytes: fn(Traffic) -> u64| (bytes(context.traffic()) - bytes(before)) / hotspot.timing.calls as u64;
    figures.traffic = Traffic {
        to_device_bytes: per_call(|traffic| traffic.to_device_bytes),
        from_device_bytes: per_call(|traffic| traffic.from_device_bytes),
    };
    figures.hotspot = Some(hotspot);
    if figures.traffic != Traffic::default() {
        // The hotspot's results are still to be checked, so the inputs that they replaced come from copies.
        let mut bindings =
            hetruntime::Bindings { values: workload.bindings.values.clone(), ..Default::default() };
        for (name, memory) in &mut workload.bindings.memory {
            bindings.bind(name, Memory::from_mut(memory.bytes_mut()));
        }
        for (name, content) in start.overwritten() {
            bindings.bind(name, Memory::copy_of(content)?);
        }
        figures.kernels = Some(line.kernel_window(goal, context, &workload.program, &mut bindings)?);
    }
    Ok(())
}

fn time_host(
    workload: &mut Workload,
    start: &Start,
    goal: &Goal,
    figures: &mut Figures,
    line: Line,
) -> Result<()> {
    let mut host = HostProgram::prepare(&workload.program, &mut workload.bindings, &Cache::default())?;
    let mut calls = |batch: usize| {
        start.overwritten().iter().try_for_each(|(name, content)| host.write(name, content))?;
        let begin = Instant::now();
        (0..batch).for_each(|_| host.run());
        Ok(Stages::computing(begin.elapsed()))
    };
    let mut batch = 1;
    while start.overwritten().is_empty() && calls(batch)?.compute < SHORTEST_BATCH {
        batch *= 2;
    }
    let measured = line.window(Window::Hotspot, goal, || calls(batch))?;
    figures.hotspot = Some(Measured { timing: measured.timing.unbatched(batch), ..measured });
    Ok(())
}
