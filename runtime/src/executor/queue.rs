//! The commands that the executor gives a device, in order.

use super::context::{Traffic, Transfers};
use super::staging::{STAGED_FROM_BYTES, Staging};
use crate::device::{Device, DeviceKind};
use crate::error::{Doing, Result};
use crate::memory::slice_at;
use opencl3::command_queue::CommandQueue;
use opencl3::event::{CL_COMPLETE, Event};
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE, CL_MEM_USE_HOST_PTR, ClMem};
use opencl3::types::{CL_BLOCKING, cl_mem};
use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::ptr;
use std::time::{Duration, Instant};

/// A wait is spent spinning up to here, and asleep from then on.
const SPIN: Duration = Duration::from_millis(10);

/// Device memory.
pub(super) struct Allocation {
    buffer: Buffer<u8>,
    pub bytes: usize,
    /// Whether it is the host's own memory.
    pub in_place: bool,
}

impl Allocation {
    pub fn handle(&self) -> cl_mem {
        self.buffer.get()
    }

    /// The buffer as a value that calls may borrow mutably. The handle stays ours.
    pub fn buffer(&self) -> ManuallyDrop<Buffer<u8>> {
        ManuallyDrop::new(Buffer::new(self.handle()))
    }
}

pub(super) struct Queue {
    staging: RefCell<Option<Staging>>,
    last: RefCell<Option<Event>>,
    pub commands: CommandQueue,
    pub context: opencl3::context::Context,
    pub device: opencl3::device::Device,
    pub transfers: Transfers,
    pub traffic: Cell<Traffic>,
    /// Whether the driver's own way to wait keeps a host core busy.
    driver_spins: bool,
}

impl Queue {
    pub fn open(description: &Device, transfers: Transfers) -> Result<Self> {
        let device = description.handle()?;
        let context = opencl3::context::Context::from_device(&device).doing("creating a context")?;
        let commands = CommandQueue::create_default(&context, 0).doing("creating a queue")?;
        let driver_spins = description.kind == DeviceKind::Gpu;
        let (staging, last, traffic) = Default::default();
        Ok(Self { staging, last, commands, context, device, transfers, traffic, driver_spins })
    }

    pub fn allocate(&self, bytes: usize) -> Result<Allocation> {
        // SAFETY: no host pointer is given.
        let buffer =
            unsafe { Buffer::create(&self.context, CL_MEM_READ_WRITE, bytes.max(1), ptr::null_mut()) };
        Ok(Allocation { buffer: buffer.doing("allocating a buffer")?, bytes, in_place: false })
    }

    /// Lets the device work on host memory.
    ///
    /// # Safety
    /// The memory must outlive every command that uses the allocation.
    pub unsafe fn wrap(&self, addresses: &Range<usize>) -> Result<Allocation> {
        let (flags, bytes) = (CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR, addresses.len());
        // SAFETY: the caller keeps the memory alive.
        let buffer = unsafe { Buffer::create(&self.context, flags, bytes, slice_at(addresses).cast()) };
        Ok(Allocation { buffer: buffer.doing("sharing memory with the device")?, bytes, in_place: true })
    }

    /// Copies `data` to the device and waits for it.
    pub fn write(&self, to: &Allocation, offset: usize, data: &[u8]) -> Result<()> {
        let written = match self.staging_for(to, data.len()) {
            _ if data.is_empty() => Ok(()),
            Some(mut staging) => staging.write(&self.commands, to, offset, data),
            // SAFETY: the call blocks, so `data` outlives the copy.
            None => unsafe {
                self.commands.enqueue_write_buffer(&mut to.buffer(), CL_BLOCKING, offset, data, &[])
            }
            .map(drop),
        };
        self.count(to, Traffic { to_device_bytes: data.len() as u64, from_device_bytes: 0 });
        written.doing("copying to the device")
    }

    /// Waits for all earlier commands and copies from the device into `data`.
    pub fn read(&self, from: &Allocation, offset: usize, data: &mut [u8]) -> Result<()> {
        self.finish()?;
        let read = match self.staging_for(from, data.len()) {
            _ if data.is_empty() => Ok(()),
            Some(mut staging) => staging.read(&self.commands, from, offset, data),
            None => {
                // SAFETY: the call blocks, so `data` outlives the copy.
                unsafe { self.commands.enqueue_read_buffer(&from.buffer, CL_BLOCKING, offset, data, &[]) }
                    .map(drop)
            }
        };
        self.count(from, Traffic { to_device_bytes: 0, from_device_bytes: data.len() as u64 });
        read.doing("copying from the device")
    }

    pub fn clear(&self, target: &Allocation, offset: usize, bytes: usize) -> Result<()> {
        if bytes > 0 {
            // Drivers fill one pattern at a time, so a wide one is much faster.
            let pattern = &[0; 16][..1 << (offset | bytes | 16).trailing_zeros()];
            // SAFETY: the driver copies the pattern, and checks the range.
            let event = unsafe {
                self.commands.enqueue_fill_buffer(&mut target.buffer(), pattern, offset, bytes, &[])
            };
            self.note(event.doing("clearing a buffer")?);
        }
        Ok(())
    }

    pub fn copy(&self, from: (&Allocation, usize), to: (&Allocation, usize), bytes: usize) -> Result<()> {
        // SAFETY: the driver checks both ranges.
        let event = unsafe {
            self.commands.enqueue_copy_buffer(&from.0.buffer, &mut to.0.buffer(), from.1, to.1, bytes, &[])
        };
        self.note(event.doing("copying on the device")?);
        Ok(())
    }

    /// Remembers the newest command, for [`Self::finish`].
    pub fn note(&self, event: Event) {
        self.last.replace(Some(event));
    }

    /// Waits for all commands. A long wait costs the host next to no energy and ends at most 1% late.
    pub fn finish(&self) -> Result<()> {
        let Some(event) = self.last.take() else { return Ok(()) };
        let wait = || {
            if self.driver_spins {
                self.commands.flush()?;
                let start = Instant::now();
                while event.command_execution_status()?.0 > CL_COMPLETE {
                    if start.elapsed() > SPIN {
                        std::thread::sleep((start.elapsed() / 200).min(Duration::from_millis(2)));
                    }
                }
            }
            event.wait()
        };
        wait().doing("running kernels (does one reach outside its buffers?)")
    }

    fn staging_for(&self, allocation: &Allocation, bytes: usize) -> Option<std::cell::RefMut<'_, Staging>> {
        if self.transfers != Transfers::Staged || allocation.in_place || bytes < STAGED_FROM_BYTES {
            return None;
        }
        let mut staging = self.staging.borrow_mut();
        if staging.is_none() {
            // Where memory cannot be pinned, the plain call still works.
            *staging = Staging::new(&self.context);
        }
        std::cell::RefMut::filter_map(staging, Option::as_mut).ok()
    }

    fn count(&self, allocation: &Allocation, moved: Traffic) {
        if !allocation.in_place {
            self.traffic.update(|sum| Traffic {
                to_device_bytes: sum.to_device_bytes + moved.to_device_bytes,
                from_device_bytes: sum.from_device_bytes + moved.from_device_bytes,
            });
        }
    }
}
