//! Moves ordinary memory at close to the speed of pinned memory.
//!
//! One core copies far more slowly than the bus, so several lanes share a transfer. Each is a thread with two
//! pinned slots, and copies one while the device's DMA engine moves the other.

use super::queue::Allocation;
use crate::memory::slice_at;
use opencl3::Result;
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::event::Event;
use opencl3::memory::{Buffer, CL_MAP_READ, CL_MAP_WRITE, CL_MEM_ALLOC_HOST_PTR, CL_MEM_READ_WRITE, ClMem};
use opencl3::types::{CL_BLOCKING, CL_NON_BLOCKING};
use std::ptr;
use std::sync::{Mutex, PoisonError};

/// Below this the plain call is as fast, and for less than this another lane is not worth waking.
pub(super) const STAGED_FROM_BYTES: usize = 1 << 20;
const MOST_LANES: usize = 8;
const SLOT_BYTES: usize = 2 << 20;

pub(super) struct Staging {
    pinned: Buffer<u8>,
    address: usize,
    lanes: usize,
    /// Holds the mapping, so that it can be undone on drop.
    mapper: CommandQueue,
    /// Runs all lanes but the caller's own.
    helpers: rayon::ThreadPool,
}

impl Staging {
    pub fn new(context: &Context) -> Option<Self> {
        let lanes = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_LANES);
        let helpers = rayon::ThreadPoolBuilder::new().num_threads((lanes - 1).max(1)).build().ok()?;
        let mapper = CommandQueue::create_default(context, 0).ok()?;
        let (bytes, mut mapped) = (lanes * 2 * SLOT_BYTES, ptr::null_mut());
        // SAFETY: the driver allocates the memory, and the blocking map covers exactly that.
        let pinned = unsafe {
            let flags = CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR;
            let pinned = Buffer::create(context, flags, bytes, ptr::null_mut()).ok()?;
            mapper
                .enqueue_map_buffer(
                    &pinned,
                    CL_BLOCKING,
                    CL_MAP_READ | CL_MAP_WRITE,
                    0,
                    bytes,
                    &mut mapped,
                    &[],
                )
                .ok()?;
            pinned
        };
        Some(Self { pinned, address: mapped.expose_provenance(), lanes, mapper, helpers })
    }

    pub fn write(&mut self, queue: &CommandQueue, to: &Allocation, offset: usize, data: &[u8]) -> Result<()> {
        let chunk_bytes = self.chunk_bytes(data.len());
        let chunks = (offset..).step_by(chunk_bytes).zip(data.chunks(chunk_bytes));
        let start = |&(at, chunk): &(usize, &[u8]), slot: &mut [u8]| {
            let slot = &mut slot[..chunk.len()];
            slot.copy_from_slice(chunk);
            // SAFETY: the lane leaves the slot alone until the transfer has ended.
            unsafe { queue.enqueue_write_buffer(&mut to.buffer(), CL_NON_BLOCKING, at, slot, &[]) }
        };
        self.in_lanes(queue, data.len(), chunks, start, |_, _| {})
    }

    pub fn read(
        &mut self,
        queue: &CommandQueue,
        from: &Allocation,
        offset: usize,
        data: &mut [u8],
    ) -> Result<()> {
        let (bytes, chunk_bytes) = (data.len(), self.chunk_bytes(data.len()));
        let chunks = (offset..).step_by(chunk_bytes).zip(data.chunks_mut(chunk_bytes));
        let start = |(at, chunk): &(usize, &mut [u8]), slot: &mut [u8]| {
            // SAFETY: the lane leaves the slot alone until the transfer has ended.
            unsafe {
                queue.enqueue_read_buffer(&from.buffer(), CL_NON_BLOCKING, *at, &mut slot[..chunk.len()], &[])
            }
        };
        self.in_lanes(queue, bytes, chunks, start, |(_, chunk), slot| {
            chunk.copy_from_slice(&slot[..chunk.len()])
        })
    }

    /// Has the lanes take chunks in turn. `start` begins a chunk's transfer through a slot, and `end` follows it.
    fn in_lanes<Chunk>(
        &mut self,
        queue: &CommandQueue,
        bytes: usize,
        chunks: impl Iterator<Item = Chunk> + Send,
        start: impl Fn(&Chunk, &mut [u8]) -> Result<Event> + Sync,
        end: impl Fn(Chunk, &[u8]) + Sync,
    ) -> Result<()> {
        let chunks = Mutex::new(chunks);
        let next_chunk = || chunks.lock().unwrap_or_else(PoisonError::into_inner).next();
        let lane = |slots: &mut [u8]| {
            let (mut slot, mut other_slot) = slots.split_at_mut(SLOT_BYTES);
            let mut moving: Option<(Event, Chunk)> = None;
            loop {
                let next =
                    next_chunk().map(|chunk| start(&chunk, slot).map(|event| (event, chunk))).transpose()?;
                queue.flush()?;
                if let Some((event, chunk)) = std::mem::replace(&mut moving, next) {
                    event.wait()?;
                    end(chunk, other_slot);
                }
                if moving.is_none() {
                    return Ok(());
                }
                std::mem::swap(&mut slot, &mut other_slot);
            }
        };
        let mut results: Vec<_> =
            (0..(bytes / STAGED_FROM_BYTES).clamp(1, self.lanes)).map(|_| Ok(())).collect();
        // SAFETY: the memory stays mapped as long as `self`, which is borrowed exclusively.
        let pinned = unsafe { &mut *slice_at(&(self.address..self.address + self.lanes * 2 * SLOT_BYTES)) };
        self.helpers.in_place_scope(|scope| {
            let mut lanes = results.iter_mut().zip(pinned.chunks_mut(2 * SLOT_BYTES));
            let own = lanes.next();
            lanes.for_each(|(result, slots)| scope.spawn(|_| *result = lane(slots)));
            own.into_iter().for_each(|(result, slots)| *result = lane(slots));
        });
        // After an error, transfers may still be using the slots.
        results.into_iter().try_for_each(|result| result.inspect_err(|_| _ = queue.finish()))
    }

    /// Small enough that each lane's first and last chunk, which overlap with nothing, cost little.
    fn chunk_bytes(&self, total: usize) -> usize {
        (total / self.lanes / 4).next_multiple_of(4096).clamp(STAGED_FROM_BYTES / 2, SLOT_BYTES)
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        let mapped = ptr::with_exposed_provenance_mut(self.address);
        // SAFETY: this is the address that the map returned, and every transfer has been waited for.
        let unmapped = unsafe { self.mapper.enqueue_unmap_mem_object(self.pinned.get(), mapped, &[]) };
        let _ = unmapped.and_then(|event| event.wait());
    }
}
