//! One run of a program on a device.

use super::call::Call;
use super::context::{Context, Transfers};
use super::plan::{Command, Plan, Position, Running};
use super::queue::Allocation;
use super::resident::{Place, Request, merge_overlapping, overlap};
use crate::cache::digest;
use crate::error::{Error, Result, invalid};
use crate::memory::Bindings;
use crate::program::{Program, Role, buffer_index};
use crate::value::{Value, Values};
use hetcore::units::Bytes;
use serde::{Deserialize, Serialize};
use std::ops::Range;
use std::time::{Duration, Instant};

/// Bounds the memory that a driver spends on queued launches.
const MOST_QUEUED: u64 = 1024;

/// How much one call of [`Job::compute`] does. It always makes at least one launch.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Budget {
    /// Everything that is left.
    All,
    /// So many launches.
    Launches(u64),
    /// As many launches as fit in about this time.
    Time(Duration),
}

/// How far a job has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Progress {
    /// Launches since the start, those before a checkpoint included. Compare with [`Job::total_launches`].
    pub launches: u64,
    /// Whether nothing is left to compute.
    pub finished: bool,
}

/// A stopped run: its position, and a copy of every buffer that kernels write. It depends on no device.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    workload: String,
    position: Position,
    state: Vec<(usize, Vec<u8>)>,
}

/// A buffer's size, and its host memory unless it is scratch or empty.
struct Extent {
    bytes: usize,
    host: Option<Range<usize>>,
}

/// One run of a program, in stages: [`prepare`](Self::prepare), [`init`](Self::init) or
/// [`resume`](Self::resume), [`compute`](Self::compute) until finished, [`fini`](Self::fini), and drop to clean.
///
/// Each stage returns when the device has finished it, so the caller can time and meter it. Unless the device
/// works [in place](Transfers::InPlace), bound memory changes only in `fini`.
pub struct Job<'a> {
    context: &'a mut Context,
    program: &'a Program,
    values: &'a Values,
    built: usize,
    plan: Plan<'a>,
    calls: Vec<Call<'a>>,
    extents: Vec<Extent>,
    /// For each buffer, from `init` on. An empty buffer has no place.
    places: Option<Vec<Option<Place>>>,
    position: Position,
    finished: bool,
    /// Copies of the inputs that kernels overwrite, for [`Self::rewind`].
    originals: Option<Vec<(usize, Allocation)>>,
}

impl<'a> Job<'a> {
    /// Builds the kernels, unless the context or the cache has them, and checks launches and bindings.
    pub fn prepare(
        context: &'a mut Context,
        program: &'a Program,
        bindings: &'a mut Bindings,
    ) -> Result<Self> {
        let built = context.built_index(&program.code)?;
        let plan = Plan::new(&program.steps);
        let calls = (plan.launches.iter())
            .map(|(launch, origin)| {
                Call::new(launch, &context.programs[built], &program.buffers)
                    .map_err(|error| error.at(origin))
            })
            .collect::<Result<_>>()?;
        let extents = (program.buffers.iter())
            .map(|buffer| match buffer.role {
                Role::Scratch => Ok(Extent { bytes: buffer.bytes(&bindings.values)?, host: None }),
                _ => bindings.addresses_of(buffer).map(|host| Extent {
                    bytes: host.len(),
                    host: Some(host).filter(|host| !host.is_empty()),
                }),
            })
            .collect::<Result<_>>()?;
        let (values, position) = (&bindings.values, Position::start(&bindings.values));
        let (places, finished, originals) = Default::default();
        Ok(Self {
            context,
            program,
            values,
            built,
            plan,
            calls,
            extents,
            places,
            position,
            finished,
            originals,
        })
    }

    /// Allocates device memory, and sends those bytes of the inputs that are not resident.
    pub fn init(&mut self) -> Result<()> {
        if self.places.is_some() {
            return Err(invalid!("the job has been initialised already"));
        }
        let must_lead = |index| self.calls.iter().any(|call| call.lacks_offset(index));
        let requests: Vec<_> = (self.extents.iter().enumerate())
            .filter_map(|(index, extent)| {
                Some(Request { addresses: extent.host.clone()?, must_lead: must_lead(index) })
            })
            .collect();
        self.check_room(&requests)?;
        let inputs = self.addresses(Role::is_input);
        let Context { resident, queue, .. } = &mut *self.context;
        let in_place = (queue.transfers == Transfers::InPlace).then_some(self.program.alignment.max(1));
        resident.admit(queue, &requests, in_place)?;
        let mut places = Vec::new();
        for (index, (buffer, extent)) in self.program.buffers.iter().zip(&self.extents).enumerate() {
            let place = match &extent.host {
                Some(addresses) => resident.place(addresses),
                None if extent.bytes == 0 => None,
                None => Some(Place { allocation: resident.allocate(queue, extent.bytes)?, offset: 0 }),
            };
            if must_lead(index) && place.as_ref().is_some_and(|place| place.offset != 0) {
                let name = &buffer.name;
                return Err(invalid!(
                    "the buffer `{name}` overlaps another, so its kernels must also take offset({name})"
                ));
            }
            places.push(place);
        }
        inputs.iter().try_for_each(|input| resident.upload(queue, input))?;
        self.places = Some(places);
        Ok(())
    }

    /// Takes the place of [`init`](Self::init), and continues from a checkpoint made on any device. The steps,
    /// buffers, parameters and inputs must be the same as they were there; the code may differ.
    pub fn resume(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        if checkpoint.workload != self.fingerprint() {
            return Err(invalid!("the checkpoint is of another program, or of other parameters"));
        }
        self.init()?;
        for (index, content) in &checkpoint.state {
            if let Some(place) = &self.places()?[*index] {
                self.context.queue.write(&place.allocation, place.offset, content)?;
            }
        }
        self.position = checkpoint.position.clone();
        Ok(())
    }

    /// Runs the next steps. The data stays on the device.
    pub fn compute(&mut self, budget: Budget) -> Result<Progress> {
        match budget {
            Budget::All => self.advance(u64::MAX)?,
            Budget::Launches(launches) => self.advance(launches.max(1))?,
            Budget::Time(time) => {
                // Batches grow while the pace so far says that they fit.
                let (start, mut done, mut batch) = (Instant::now(), 0, 1);
                while batch > 0 && !self.finished {
                    self.advance(batch)?;
                    done += batch;
                    let left = time.saturating_sub(start.elapsed()).div_duration_f64(start.elapsed());
                    batch = (done as f64 * left.min(3.0)) as u64;
                }
            }
        }
        Ok(Progress { launches: self.position.launches, finished: self.finished })
    }

    /// The launches of a whole run; `None` if that depends on values read back.
    pub fn total_launches(&self) -> Option<u64> {
        let mut position = Position::start(self.values);
        while let Some((command, _)) = self.plan.peek(&mut position, &|_, _| Err(invalid!("unknown"))).ok()? {
            Plan::pass(&mut position, command);
        }
        Some(position.launches)
    }

    /// Copies the state of the run from the device. The job can go on, or be dropped.
    pub fn checkpoint(&mut self) -> Result<Checkpoint> {
        let mut state = Vec::new();
        for (index, place) in self.places()?.iter().enumerate() {
            if let Some(place) = place.as_ref().filter(|_| self.program.buffers[index].role != Role::In) {
                let mut content = vec![0; self.extents[index].bytes];
                self.context.queue.read(&place.allocation, place.offset, &mut content)?;
                state.push((index, content));
            }
        }
        Ok(Checkpoint { workload: self.fingerprint(), position: self.position.clone(), state })
    }

    /// Gets ready to compute from the start, without any transfer. The first call must come before the first
    /// `compute`: it copies, on the device, the inputs that kernels overwrite, and later calls restore them.
    pub fn rewind(&mut self) -> Result<()> {
        let (queue, outputs) = (&self.context.queue, self.addresses(Role::is_output));
        let mut saved = Vec::new();
        if self.originals.is_none() && self.position.launches > 0 {
            return Err(invalid!("the first call of `rewind` must come before `compute`"));
        }
        for (index, place) in self.places()?.iter().enumerate() {
            let (Some(place), Extent { bytes, host: Some(host) }) = (place, &self.extents[index]) else {
                continue;
            };
            let live = (&*place.allocation, place.offset);
            if let Some(originals) = &self.originals {
                let mut original = originals.iter().filter(|original| original.0 == index);
                original.try_for_each(|(_, original)| queue.copy((original, 0), live, *bytes))?;
            } else if self.program.buffers[index].role.is_input()
                && outputs.iter().any(|out| overlap(out, host).is_some())
            {
                let original = queue.allocate(*bytes)?;
                queue.copy(live, (&original, 0), *bytes)?;
                saved.push((index, original));
            }
        }
        self.originals.get_or_insert(saved);
        (self.position, self.finished) = (Position::start(self.values), false);
        queue.finish()
    }

    /// Brings the outputs back to the bound memory.
    pub fn fini(&mut self) -> Result<()> {
        if !self.finished {
            return Err(invalid!("the job has not finished; compute on, or take a checkpoint"));
        }
        let outputs = self.addresses(Role::is_output);
        outputs.iter().try_for_each(|output| self.context.resident.download(&self.context.queue, output))
    }

    /// Leaves a buffer on the device when the job is dropped. Later jobs that bind the same addresses find it
    /// there, and without [`fini`](Self::fini) its results do not even come back in between. If such a job
    /// fails, results that only the device held may be lost.
    ///
    /// # Safety
    /// Until [`Context::release`] or the context's end, the memory of the buffer and of all that overlap it must
    /// stay allocated. The host must call [`Context::fetch`] before it reads any of that memory, and
    /// [`Context::invalidate`] when it writes.
    pub unsafe fn keep(&mut self, buffer: &str) -> Result<()> {
        self.places()?;
        let host = &self.extents[buffer_index(&self.program.buffers, buffer)?].host;
        host.iter().for_each(|addresses| self.context.resident.keep(addresses));
        Ok(())
    }

    /// Makes up to `launches` launches, and waits for them.
    fn advance(&mut self, launches: u64) -> Result<()> {
        let places = self.places.as_deref().ok_or_else(not_initialised)?;
        let (context, buffers) = (&*self.context, &self.program.buffers);
        let read_back = |name: &str, element: i64| -> Result<Value> {
            let index = buffer_index(buffers, name)?;
            let (mut bytes, size) = ([0; 8], buffers[index].element.size());
            let inside = (0..(self.extents[index].bytes / size) as i64).contains(&element);
            let place = places[index].as_ref().filter(|_| inside);
            let place = place.ok_or_else(|| invalid!("the buffer `{name}` has no element {element}"))?;
            context.queue.read(
                &place.allocation,
                place.offset + element as usize * size,
                &mut bytes[..size],
            )?;
            Ok(buffers[index].element.read(&bytes))
        };
        let last = self.position.launches.saturating_add(launches);
        let finished = loop {
            let Some((command, origin)) = self.plan.peek(&mut self.position, &read_back)? else { break true };
            let done = match command {
                Command::Launch(_) if self.position.launches == last => break false,
                Command::Launch(call) => {
                    let scope = Running(&self.position.variables, &read_back);
                    self.calls[call].enqueue(
                        (&context.queue, context.device()),
                        &context.programs[self.built],
                        places,
                        &scope,
                    )
                }
                Command::Clear(name) => buffer_index(buffers, name).and_then(|index| {
                    let clear = |place: &Place| {
                        context.queue.clear(&place.allocation, place.offset, self.extents[index].bytes)
                    };
                    places[index].iter().try_for_each(clear)
                }),
            };
            done.map_err(|error| error.at(origin))?;
            Plan::pass(&mut self.position, command);
            if self.position.launches % MOST_QUEUED == MOST_QUEUED - 1 {
                context.queue.finish()?;
            }
        };
        context.queue.finish()?;
        if finished && !self.finished {
            self.addresses(Role::is_output)
                .iter()
                .for_each(|output| self.context.resident.device_wrote(output));
        }
        self.finished = finished;
        Ok(())
    }

    /// Refuses at once what would otherwise fail late, as drivers allocate on first use.
    fn check_room(&self, requests: &[Request]) -> Result<()> {
        let device = self.context.device();
        let scratch = self.extents.iter().filter(|extent| extent.host.is_none()).map(|extent| extent.bytes);
        let needed: f64 =
            merge_overlapping(requests).iter().map(Range::len).chain(scratch).map(|bytes| bytes as f64).sum();
        let (needed, there) = (Bytes(needed), Bytes(device.memory_bytes as f64));
        if needed > there {
            return Err(Error::DoesNotFit(format!(
                "the buffers need {needed}, but {} has {there}",
                device.id
            )));
        }
        Ok(())
    }

    fn places(&self) -> Result<&[Option<Place>]> {
        self.places.as_deref().ok_or_else(not_initialised)
    }

    fn addresses(&self, with_role: fn(Role) -> bool) -> Vec<Range<usize>> {
        let chosen =
            self.program.buffers.iter().zip(&self.extents).filter(|(buffer, _)| with_role(buffer.role));
        chosen.filter_map(|(_, extent)| extent.host.clone()).collect()
    }

    fn fingerprint(&self) -> String {
        digest(serde_json::to_vec(&(&self.program.steps, &self.program.buffers, self.values)))
    }
}

fn not_initialised() -> Error {
    invalid!("the job needs `init` or `resume` first")
}

/// The last stage: frees the device memory that is not [kept](Job::keep).
impl Drop for Job<'_> {
    fn drop(&mut self) {
        // After an error, kernels may still be working on borrowed memory.
        let _ = self.context.queue.finish();
        if self.places.is_some() && !self.finished {
            for output in self.addresses(Role::is_output) {
                if !self.context.resident.is_ahead(&output) {
                    self.context.resident.invalidate(&output);
                }
            }
        }
        let places = self.places.take().unwrap_or_default().into_iter().zip(&self.extents);
        let scratch = places.filter_map(|(place, extent)| place.filter(|_| extent.host.is_none()));
        self.context.resident.end_job(scratch.map(|place| place.allocation));
    }
}
