//! Carries out one of the probe's experiments.

use super::{Line, opened, timed_call};
use crate::probe::{Experiment, Input, ROUNDS, empty_kernel};
use crate::protocol::{Measured, Probed, Window};
use crate::repeat::{Goal, Stages};
use hetcore::units::Seconds;
use hetruntime::{Bindings, Cache, Context, Device, Error, Memory, Result, Role, Settings, Value};
use std::time::Instant;

/// Long enough that the launch and the wait hardly count.
const SHORTEST_CALL: Seconds = Seconds(0.008);
const MOST_ROUNDS: i64 = 1 << 30;

/// `noise` keeps the random input from one experiment to the next, as it is large.
pub fn measure(
    device: &Device,
    experiment: &Experiment,
    goal: &Goal,
    (context, noise): (&mut Option<Context>, &mut Option<Memory<'static>>),
    line: Line,
) -> Result<Probed> {
    line.doing("probing");
    let mut rounds = 1;
    let measured = match experiment {
        Experiment::Kernels(program, input) => {
            let (context, mut bindings, mut ring) =
                (opened(context, device, line)?, Bindings::default(), None);
            if let Some(buffer) = program.buffers.iter().find(|buffer| buffer.role == Role::In) {
                let bytes = buffer.bytes(&bindings.values)?;
                let memory = match *input {
                    Input::Noise => noise_of(noise, bytes)?,
                    Input::Ring { node_words } => ring.insert(ring_of(bytes, node_words)?),
                };
                bindings.bind(&buffer.name, Memory::from_ref(memory.bytes()));
            }
            let mut call = |rounds| timed_call(context, program, bindings.set(ROUNDS, Value::Int(rounds)));
            call(rounds)?;
            while let time = call(rounds)?.0.compute
                && time < SHORTEST_CALL
                && rounds < MOST_ROUNDS
            {
                rounds = (rounds * (SHORTEST_CALL / time).clamp(2.0, 64.0) as i64).min(MOST_ROUNDS);
            }
            line.kernel_window(goal, context, program, &mut bindings)?
        }
        Experiment::Calls(program, transfers) => {
            let (context, mut bindings) = (opened(context, device, line)?, Bindings::default());
            // From `malloc`, as a program's own data would be.
            let mut ordinary;
            if let Some(buffer) = program.buffers.first() {
                let bytes = buffer.bytes(&bindings.values)?;
                ordinary = noise_of(noise, bytes)?.bytes()[..bytes].to_vec();
                bindings.bind(&buffer.name, Memory::from_mut(&mut ordinary));
            }
            let usual = context.transfers();
            context.set_transfers(transfers.unwrap_or(usual));
            let mut call = || Ok(timed_call(context, program, &mut bindings)?.0);
            let measured = call().and_then(|_| line.window(Window::Hotspot, goal, call));
            context.set_transfers(usual);
            measured?
        }
        Experiment::Open => {
            *context = None;
            timed(goal, line, || Context::open(device, Settings::default()).map(drop))?
        }
        Experiment::Build { cached } => {
            let folder = tempfile::tempdir()
                .map_err(|error| Error::Device(format!("no temporary folder: {error}")))?;
            let mut context =
                Context::open(device, Settings { cache: Cache::at(folder.path()), transfers: None })?;
            // A name that was never used defeats the driver's own cache.
            let mut build = || {
                context.forget_programs();
                context.build(&empty_kernel(if *cached { 0 } else { fastrand::u64(..) })).map(drop)
            };
            build()?;
            timed(goal, line, build)?
        }
    };
    Ok(Probed { measured, rounds })
}

fn timed(goal: &Goal, line: Line, mut action: impl FnMut() -> Result<()>) -> Result<Measured> {
    line.window(Window::Hotspot, goal, || {
        let start = Instant::now();
        action().map(|()| Stages::computing(start.elapsed()))
    })
}

/// Random bits, because moving zeros takes less energy than moving data.
fn noise_of<'a>(noise: &'a mut Option<Memory<'static>>, bytes: usize) -> Result<&'a Memory<'static>> {
    match noise.take().filter(|memory| memory.bytes().len() >= bytes) {
        Some(memory) => Ok(noise.insert(memory)),
        None => {
            let memory = noise.insert(Memory::zeroed(bytes)?);
            fastrand::Rng::with_seed(1).fill(memory.bytes_mut());
            Ok(memory)
        }
    }
}

/// Nodes in random order, each of which starts with the index of the next one's first word.
fn ring_of(bytes: usize, node_words: usize) -> Result<Memory<'static>> {
    let mut memory = Memory::zeroed(bytes)?;
    let words: &mut [u32] = bytemuck::cast_slice_mut(memory.bytes_mut());
    let mut order: Vec<_> = (0..words.len() as u32).step_by(node_words).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut order);
    for (&node, &next) in order.iter().zip(order.iter().cycle().skip(1)) {
        words[node as usize] = next;
    }
    Ok(memory)
}
