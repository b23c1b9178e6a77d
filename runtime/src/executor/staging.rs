//! Moves ordinary memory at close to the speed of pinned memory.
//!
//! The data passes through a small ring of pinned slots. Several threads copy one slot while the device's DMA
//! engine moves another, because one core copies far more slowly than the bus.

use crate::memory::slice_at;
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::event::Event;
use opencl3::memory::{Buffer, CL_MAP_READ, CL_MAP_WRITE, CL_MEM_ALLOC_HOST_PTR, CL_MEM_READ_WRITE, ClMem};
use opencl3::types::{CL_BLOCKING, CL_NON_BLOCKING};
use rayon::prelude::*;
use std::collections::VecDeque;
use std::ptr;

/// Below this, the plain call is as fast.
pub(super) const STAGED_FROM_BYTES: usize = 1 << 20;
const SLOTS: usize = 4;
const SLOT_BYTES: usize = 8 << 20;
const MOST_THREADS: usize = 8;
const PIECE_BYTES: usize = 128 << 10;

pub(super) struct Staging {
    pinned: Buffer<u8>,
    address: usize,
    /// Holds the mapping, so that it can be undone on drop.
    mapper: CommandQueue,
    copiers: rayon::ThreadPool,
}

impl Staging {
    pub fn new(context: &Context) -> Option<Self> {
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
        let copiers = rayon::ThreadPoolBuilder::new().num_threads(threads).build().ok()?;
        let mapper = CommandQueue::create_default(context, 0).ok()?;
        let (bytes, mut mapped) = (SLOTS * SLOT_BYTES, ptr::null_mut());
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
        Some(Self { pinned, address: mapped.expose_provenance(), mapper, copiers })
    }

    pub fn write(
        &mut self,
        queue: &CommandQueue,
        to: &mut Buffer<u8>,
        offset: usize,
        data: &[u8],
    ) -> opencl3::Result<()> {
        let chunk_bytes = chunk_bytes(data.len());
        let written = self.copiers.install(|| {
            let mut moving: VecDeque<Event> = VecDeque::new();
            for (index, chunk) in data.chunks(chunk_bytes).enumerate() {
                if moving.len() == SLOTS {
                    moving.pop_front().map_or(Ok(()), |oldest| oldest.wait())?;
                }
                // SAFETY: the slot's last transfer has ended, and it is not touched again until this one has.
                moving.push_back(unsafe {
                    let slot = &mut *self.slot(index, chunk.len());
                    copy(chunk, slot);
                    queue.enqueue_write_buffer(
                        to,
                        CL_NON_BLOCKING,
                        offset + index * chunk_bytes,
                        slot,
                        &[],
                    )?
                });
                queue.flush()?;
            }
            Ok(())
        });
        queue.finish().and(written)
    }

    pub fn read(
        &mut self,
        queue: &CommandQueue,
        from: &Buffer<u8>,
        offset: usize,
        data: &mut [u8],
    ) -> opencl3::Result<()> {
        let (total, chunk_bytes) = (data.len(), chunk_bytes(data.len()));
        let read = self.copiers.install(|| {
            let mut requests = (0..total).step_by(chunk_bytes).enumerate().map(|(index, start)| {
                let slot = self.slot(index, chunk_bytes.min(total - start));
                // SAFETY: no more than SLOTS requests are open, so this slot's last content has been copied out.
                let event = unsafe {
                    queue.enqueue_read_buffer(from, CL_NON_BLOCKING, offset + start, &mut *slot, &[])
                }?;
                queue.flush().map(|()| event)
            });
            let mut moving = requests.by_ref().take(SLOTS).collect::<opencl3::Result<VecDeque<_>>>()?;
            for (index, chunk) in data.chunks_mut(chunk_bytes).enumerate() {
                moving.pop_front().map_or(Ok(()), |oldest| oldest.wait())?;
                // SAFETY: the transfer into the slot has ended.
                copy(unsafe { &*self.slot(index, chunk.len()) }, chunk);
                moving.extend(requests.next().transpose()?);
            }
            Ok(())
        });
        queue.finish().and(read)
    }

    fn slot(&self, chunk: usize, bytes: usize) -> *mut [u8] {
        let start = self.address + chunk % SLOTS * SLOT_BYTES;
        slice_at(&(start..start + bytes))
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        // SAFETY: this is the address that the map returned, and every transfer has been waited for.
        let unmapped =
            unsafe { self.mapper.enqueue_unmap_mem_object(self.pinned.get(), self.slot(0, 0).cast(), &[]) };
        let _ = unmapped.and_then(|event| event.wait());
    }
}

/// Small enough that the first and last chunk, which overlap with nothing, cost little.
fn chunk_bytes(total: usize) -> usize {
    (total / 8).next_multiple_of(PIECE_BYTES).clamp(STAGED_FROM_BYTES, SLOT_BYTES)
}

fn copy(from: &[u8], to: &mut [u8]) {
    to.par_chunks_mut(PIECE_BYTES)
        .zip(from.par_chunks(PIECE_BYTES))
        .for_each(|(to, from)| to.copy_from_slice(from));
}
