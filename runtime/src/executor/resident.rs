//! Which host memory has a copy on the device, and which side is up to date.

use super::queue::{Allocation, Queue};
use crate::error::Result;
use crate::memory::slice_at;
use rangemap::RangeSet;
use std::ops::Range;
use std::sync::Arc;

/// Buffers that share an allocation keep their addresses modulo this, so each stays aligned for its elements.
const SHARED_ALIGNMENT: usize = 16;

/// A buffer's need for device memory.
pub(super) struct Request {
    pub addresses: Range<usize>,
    /// Whether some kernel takes it without its offset, so that it must start its allocation.
    pub must_lead: bool,
}

/// Where a buffer lies on the device.
#[derive(Clone)]
pub(super) struct Place {
    pub allocation: Arc<Allocation>,
    pub offset: usize,
}

/// One allocation, standing for a stretch of host addresses.
struct Span {
    addresses: Range<usize>,
    /// The host address that the allocation's first byte stands for.
    base: usize,
    allocation: Arc<Allocation>,
    /// Where the device's copy is up to date.
    current: RangeSet<usize>,
    /// Where it is ahead of the host's.
    ahead: RangeSet<usize>,
    /// Whether it outlives the job.
    kept: bool,
}

/// The invariant behind each `unsafe` here: a span's host memory is borrowed by the running job, or was
/// vouched for by the caller of [`Job::keep`](crate::Job::keep).
#[derive(Default)]
pub(super) struct Resident {
    spans: Vec<Span>,
    /// The last job's allocations. Calls tend to repeat, and allocating is slow.
    spare: Vec<Arc<Allocation>>,
}

pub(super) fn overlap(a: &Range<usize>, b: &Range<usize>) -> Option<Range<usize>> {
    Some(a.start.max(b.start)..a.end.min(b.end)).filter(|common| !common.is_empty())
}

impl Resident {
    /// Gives every request a span; those that overlap share one. With `in_place`, memory of that alignment is
    /// not copied.
    pub fn admit(&mut self, queue: &Queue, requests: &[Request], in_place: Option<usize>) -> Result<()> {
        self.spans.retain(|span| span.kept);
        let groups = merge_overlapping(requests);
        for group in &groups {
            let members = || requests.iter().filter(|request| group.contains(&request.addresses.start));
            let suits = |span: &Span| {
                overlap(&span.addresses, group).as_ref() == Some(group)
                    && members().all(|member| !member.must_lead || member.addresses.start == span.base)
            };
            if !self.spans.iter().any(suits) {
                self.release(queue, group)?;
            }
        }
        for group in groups {
            if self.touching(&group).next().is_some() {
                continue;
            }
            let inside = |request: &Request| {
                group.start < request.addresses.start && request.addresses.start < group.end
            };
            let mut current = RangeSet::new();
            let (base, allocation) = if in_place
                .is_some_and(|alignment| group.start.is_multiple_of(alignment))
            {
                current.insert(group.clone());
                // SAFETY: see `Resident`; a job waits for its commands before it ends.
                (group.start, Arc::new(unsafe { queue.wrap(&group) }?))
            } else {
                let padding = if requests.iter().any(inside) { group.start % SHARED_ALIGNMENT } else { 0 };
                (group.start - padding, self.allocate(queue, padding + group.len())?)
            };
            self.spans.push(Span {
                addresses: group,
                base,
                allocation,
                current,
                ahead: RangeSet::new(),
                kept: false,
            });
        }
        Ok(())
    }

    pub fn place(&self, addresses: &Range<usize>) -> Option<Place> {
        let span = self.spans.iter().find(|span| overlap(&span.addresses, addresses).is_some())?;
        Some(Place { allocation: span.allocation.clone(), offset: addresses.start - span.base })
    }

    pub fn allocate(&mut self, queue: &Queue, bytes: usize) -> Result<Arc<Allocation>> {
        if let Some(index) = self.spare.iter().position(|spare| spare.bytes == bytes) {
            return Ok(self.spare.swap_remove(index));
        }
        self.spare.clear();
        queue.allocate(bytes).map(Arc::new)
    }

    /// Sends those of the addresses that the device lacks.
    pub fn upload(&mut self, queue: &Queue, addresses: &Range<usize>) -> Result<()> {
        for (span, common) in self.touching(addresses) {
            for gap in span.current.gaps(&common) {
                // SAFETY: see `Resident`.
                queue.write(&span.allocation, gap.start - span.base, unsafe { &*slice_at(&gap) })?;
            }
            span.current.insert(common);
        }
        Ok(())
    }

    /// Brings back those of the addresses at which the device is ahead.
    pub fn download(&mut self, queue: &Queue, addresses: &Range<usize>) -> Result<()> {
        for (span, common) in self.touching(addresses) {
            for part in span.ahead.overlapping(&common).filter_map(|ahead| overlap(ahead, &common)) {
                // SAFETY: see `Resident`; only outputs are ever ahead, and their memory is writable.
                queue.read(&span.allocation, part.start - span.base, unsafe { &mut *slice_at(&part) })?;
            }
            span.ahead.remove(common);
        }
        Ok(())
    }

    pub fn device_wrote(&mut self, addresses: &Range<usize>) {
        for (span, common) in self.touching(addresses) {
            span.current.insert(common.clone());
            span.ahead.insert(common);
        }
    }

    /// Notes that the device's copy is of no more use.
    pub fn invalidate(&mut self, addresses: &Range<usize>) {
        for (span, common) in self.touching(addresses) {
            span.current.remove(common.clone());
            span.ahead.remove(common);
        }
    }

    pub fn is_ahead(&mut self, addresses: &Range<usize>) -> bool {
        self.touching(addresses).any(|(span, common)| span.ahead.overlaps(&common))
    }

    pub fn keep(&mut self, addresses: &Range<usize>) {
        self.touching(addresses).for_each(|(span, _)| span.kept = true);
    }

    /// Brings back and frees every span that touches the addresses.
    pub fn release(&mut self, queue: &Queue, addresses: &Range<usize>) -> Result<()> {
        let whole: Vec<_> = self.touching(addresses).map(|(span, _)| span.addresses.clone()).collect();
        whole.iter().try_for_each(|span| self.download(queue, span))?;
        self.spans.retain(|span| !whole.contains(&span.addresses));
        Ok(())
    }

    /// Drops the spans that are not kept. Their allocations and the job's `others` become the spares.
    pub fn end_job(&mut self, others: impl Iterator<Item = Arc<Allocation>>) {
        let ended = self.spans.extract_if(.., |span| !span.kept).map(|span| span.allocation);
        self.spare = ended.chain(others).filter(|allocation| !allocation.in_place).collect();
    }

    pub fn free_spares(&mut self) {
        self.spare.clear();
    }

    fn touching(&mut self, addresses: &Range<usize>) -> impl Iterator<Item = (&mut Span, Range<usize>)> {
        self.spans
            .iter_mut()
            .filter_map(|span| overlap(&span.addresses, addresses).map(|common| (span, common)))
    }
}

/// The requests' addresses, joined where they overlap but not where they merely touch.
pub(super) fn merge_overlapping(requests: &[Request]) -> Vec<Range<usize>> {
    let mut groups: Vec<_> = requests.iter().map(|request| request.addresses.clone()).collect();
    groups.sort_by_key(|group| group.start);
    groups.dedup_by(|next, group| {
        let joins = next.start < group.end;
        if joins {
            group.end = group.end.max(next.end);
        }
        joins
    });
    groups
}
