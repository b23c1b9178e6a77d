//! The values and host memory that a program is bound to.

use crate::error::{Error, Result, invalid};
use crate::program::Buffer;
use crate::value::{Value, Values};
use bytemuck::Pod;
use hetcore::units::Bytes;
use memmap2::MmapMut;
use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::ops::Range;
use std::ptr::NonNull;

const HUGE_PAGE_BYTES: usize = 2 << 20;

/// Host memory, owned or borrowed for `'m`.
#[derive(Debug)]
pub struct Memory<'m> {
    addresses: Range<usize>,
    writable: bool,
    _owner: Option<MmapMut>,
    _borrow: PhantomData<&'m mut [u8]>,
}

impl<'m> Memory<'m> {
    /// Owned, page-aligned zeros. They are in huge pages where the system has them, as timings on small pages
    /// depend on where those happen to lie.
    pub fn zeroed(bytes: usize) -> Result<Self> {
        // Linux aligns a mapping for huge pages only if it is a whole number of them.
        let whole = bytes.checked_next_multiple_of(HUGE_PAGE_BYTES).filter(|_| bytes > HUGE_PAGE_BYTES);
        let mut owner = MmapMut::map_anon(whole.unwrap_or(bytes)).map_err(|error| {
            Error::DoesNotFit(format!("cannot allocate {} on the host: {error}", Bytes(bytes as f64)))
        })?;
        let _ = owner.advise(memmap2::Advice::HugePage);
        // SAFETY: the mapping lives as long as the result, and moving its handle does not move it.
        let memory = unsafe { Self::from_raw(owner.as_mut_ptr(), bytes) };
        Ok(Self { _owner: Some(owner), ..memory })
    }

    /// An owned copy.
    pub fn copy_of<T: Pod>(elements: &[T]) -> Result<Self> {
        let mut memory = Self::zeroed(size_of_val(elements))?;
        memory.bytes_mut().copy_from_slice(bytemuck::cast_slice(elements));
        Ok(memory)
    }

    /// Borrows memory for an input.
    pub fn from_ref<T: Pod>(elements: &'m [T]) -> Self {
        // SAFETY: the borrow lasts for 'm, and what is not `writable` is never written.
        let memory = unsafe { Self::from_raw(elements.as_ptr().cast_mut().cast(), size_of_val(elements)) };
        Self { writable: false, ..memory }
    }

    /// Borrows memory for any role.
    pub fn from_mut<T: Pod>(elements: &'m mut [T]) -> Self {
        // SAFETY: the borrow is exclusive and lasts for 'm.
        unsafe { Self::from_raw(elements.as_mut_ptr().cast(), size_of_val(elements)) }
    }

    /// Borrows memory that may overlap other bound memory, as the pointers of a C function may.
    ///
    /// # Safety
    /// For `'m`, the bytes must be readable, writable if they are bound to an output, and left alone by other
    /// code while a job runs on them. A slice from [`Self::bytes_mut`] must not overlap another live slice.
    pub unsafe fn from_raw(start: *mut u8, bytes: usize) -> Self {
        let start = NonNull::new(start).unwrap_or(NonNull::dangling()).as_ptr().expose_provenance();
        Self { addresses: start..start + bytes, writable: true, _owner: None, _borrow: PhantomData }
    }

    /// The addresses that it covers.
    pub fn addresses(&self) -> Range<usize> {
        self.addresses.clone()
    }

    /// Its content.
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: every constructor guarantees readable bytes for as long as `self` lives.
        unsafe { &*slice_at(&self.addresses) }
    }

    /// Its content, to change.
    ///
    /// # Panics
    /// If it was borrowed by [`Self::from_ref`].
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        assert!(self.writable, "the memory was borrowed for reading only");
        // SAFETY: every constructor of writable memory guarantees exclusive access.
        unsafe { &mut *slice_at(&self.addresses) }
    }
}

pub(crate) fn slice_at(addresses: &Range<usize>) -> *mut [u8] {
    std::ptr::slice_from_raw_parts_mut(
        std::ptr::with_exposed_provenance_mut(addresses.start),
        addresses.len(),
    )
}

/// The values of a program's parameters and the memory of its buffers.
#[derive(Debug, Default)]
pub struct Bindings<'m> {
    /// The parameters.
    pub values: Values,
    /// The memory of each buffer that is not scratch, by the buffer's name.
    pub memory: BTreeMap<String, Memory<'m>>,
}

impl<'m> Bindings<'m> {
    /// Sets a parameter.
    pub fn set(&mut self, name: impl Into<String>, value: Value) -> &mut Self {
        self.values.insert(name.into(), value);
        self
    }

    /// Binds a buffer.
    pub fn bind(&mut self, name: impl Into<String>, memory: Memory<'m>) -> &mut Self {
        self.memory.insert(name.into(), memory);
        self
    }

    /// The addresses that `buffer` uses, once its memory is known to suit it.
    pub(crate) fn addresses_of(&self, buffer: &Buffer) -> Result<Range<usize>> {
        let (name, bytes) = (&buffer.name, buffer.bytes(&self.values)?);
        let memory =
            self.memory.get(name).ok_or_else(|| invalid!("no memory is bound to the buffer `{name}`"))?;
        let bound = memory.addresses();
        if bound.len() < bytes {
            return Err(invalid!("the buffer `{name}` needs {bytes} bytes, but {} are bound", bound.len()));
        }
        if buffer.role.is_output() && !memory.writable {
            return Err(invalid!("the buffer `{name}` is an output, but its memory is read-only"));
        }
        Ok(bound.start..bound.start + bytes)
    }
}
