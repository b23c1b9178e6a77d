//! Where a call's data lies, and whether the compiler's assumptions hold for it.

use crate::call::Call;
use crate::description::{Guard, Origin, Shape};
use crate::extent::Extent;
use crate::poly::Poly;
use crate::process;
use crate::symbols::Atom;
use hetruntime::Role;
use std::ops::Range;

const MOST_ROWS: usize = 1 << 24;

/// The host memory of one base: one stretch, or one for each row. They have the same length.
pub(crate) struct Area {
    pub extent: Extent,
    /// The first address of each stretch.
    pub starts: Vec<usize>,
}

impl Area {
    pub fn stretches(&self) -> impl Iterator<Item = Range<usize>> + '_ {
        self.starts.iter().map(|&start| start..start + self.extent.bytes)
    }

    pub fn bytes(&self) -> usize {
        self.starts.len() * self.extent.bytes
    }

    pub fn is_written(&self) -> bool {
        self.extent.role != Role::In
    }

    pub fn touches(&self, other: &Range<usize>) -> bool {
        self.stretches().any(|stretch| stretch.start < other.end && other.start < stretch.end)
    }

    fn meets(&self, other: &Self) -> bool {
        let mut starts = other.starts.clone();
        starts.sort_unstable();
        self.stretches().any(|stretch| {
            let next = starts.partition_point(|start| start + other.extent.bytes <= stretch.start);
            starts.get(next).is_some_and(|&start| start < stretch.end)
        })
    }

    fn has_overlapping_rows(&self) -> bool {
        let mut starts = self.starts.clone();
        starts.sort_unstable();
        starts.windows(2).any(|pair| pair[1] - pair[0] < self.extent.bytes)
    }
}

impl Call<'_> {
    /// The area of each base, or why this call must stay on the host.
    pub fn layout(&self) -> Result<Vec<Area>, String> {
        let mut areas = Vec::new();
        for base in 0..self.region.bases.len() {
            let extent = self.extent(base)?;
            let starts = self.starts(base, &extent, &areas);
            let starts =
                starts.ok_or_else(|| format!("`{}` does not point to usable memory", self.label(base)))?;
            areas.push(Area { extent, starts });
        }
        self.region.guards.iter().try_for_each(|guard| self.check(guard, &areas))?;
        self.check_rows(&areas)?;
        // The compiler took each of these to have one value, even where that left no trace in a subscript.
        let loads = self.region.atoms.iter().enumerate().filter(|(_, atom)| matches!(atom, Atom::Fixed(..)));
        loads.for_each(|(atom, _)| _ = self.fixed(atom));
        let watched = self.watched.borrow();
        let overwrites = |area: &Area| area.is_written() && watched.iter().any(|range| area.touches(range));
        match areas.iter().position(overwrites) {
            Some(base) => {
                Err(format!("stores to `{}` may change a bound, subscript or pointer", self.label(base)))
            }
            None => Ok(areas),
        }
    }

    fn label(&self, base: usize) -> &str {
        &self.region.bases[base].label
    }

    fn starts(&self, base: usize, extent: &Extent, earlier: &[Area]) -> Option<Vec<usize>> {
        let pointers = match self.region.bases[base].origin {
            _ if extent.bytes == 0 => Vec::new(),
            Origin::Rows(table) => {
                let table = Some(&earlier[table]).filter(|table| table.bytes() / 8 <= MOST_ROWS)?;
                let mut bytes = vec![0; table.bytes()];
                for (&start, slots) in table.starts.iter().zip(bytes.chunks_mut(table.extent.bytes.max(1))) {
                    process::read(start, slots)?;
                }
                bytes.as_chunks().0.iter().map(|&slot| usize::from_ne_bytes(slot)).collect()
            }
            _ => vec![self.address(base)?],
        };
        let start = |pointer: usize| {
            let start = pointer.checked_add_signed(extent.start)?;
            let last = start.checked_add(extent.bytes)? - 1;
            let is_mapped =
                extent.is_certain || [start, last].iter().all(|&at| process::read(at, &mut [0]).is_some());
            (is_mapped && start.is_multiple_of(self.region.bases[base].alignment)).then_some(start)
        };
        pointers.into_iter().map(start).collect()
    }

    fn check(&self, guard: &Guard, areas: &[Area]) -> Result<(), String> {
        match guard {
            Guard::Within(scope, value, allowed) => match self.knowledge(*scope).range(value) {
                Some(range) if !allowed.covers(range) => {
                    Err("a subscript, bound or step leaves the range that the kernels assume".into())
                }
                _ => Ok(()),
            },
            Guard::Separate(pair, shape) if self.is_separate(*pair, shape) == Some(false) => Err(format!(
                "the rows of `{}` run into each other",
                self.label(self.region.accesses[pair[0]].base)
            )),
            Guard::DisjointOrSame(a, b)
                if self.address(*a).is_some_and(|at| self.address(*b) == Some(at)) =>
            {
                Ok(())
            }
            Guard::Disjoint(a, b) | Guard::DisjointOrSame(a, b) if areas[*a].meets(&areas[*b]) => {
                Err(self.overlap(*a, *b))
            }
            Guard::Unaliased { word, bytes, is_written } => {
                let variable = self.words[*word] as usize..self.words[*word] as usize + bytes;
                let is_watched = self
                    .watched
                    .borrow()
                    .iter()
                    .any(|range| range.start < variable.end && variable.start < range.end);
                match areas
                    .iter()
                    .position(|area| (*is_written || area.is_written()) && area.touches(&variable))
                {
                    Some(base) => {
                        Err(format!("`{}` points to a variable that the loop uses", self.label(base)))
                    }
                    None if *is_written && is_watched => {
                        Err("a pointer leads to a variable that the loop changes".into())
                    }
                    None => Ok(()),
                }
            }
            _ => Ok(()),
        }
    }

    fn overlap(&self, a: usize, b: usize) -> String {
        format!("`{}` and `{}` overlap", self.label(a), self.label(b))
    }

    /// Rows and their tables are copied apart from everything else, so nothing written may overlap them.
    fn check_rows(&self, areas: &[Area]) -> Result<(), String> {
        for (base, area) in areas.iter().enumerate().filter(|&(base, _)| self.is_repacked(base)) {
            if area.is_written() && area.has_overlapping_rows() {
                return Err(format!("the rows of `{}` overlap", self.label(base)));
            }
            let clashes = |&other: &usize| {
                other != base && (area.is_written() || areas[other].is_written()) && area.meets(&areas[other])
            };
            if let Some(other) = (0..areas.len()).find(clashes) {
                return Err(self.overlap(base, other));
            }
        }
        Ok(())
    }

    pub fn is_repacked(&self, base: usize) -> bool {
        matches!(self.region.bases[base].origin, Origin::Rows(_)) || self.region.rows_of(base).is_some()
    }

    /// Whether each stride exceeds all that the smaller ones can add up to; `None` if an access is never reached.
    fn is_separate(&self, pair: [usize; 2], shape: &Shape) -> Option<bool> {
        let [a, b] = pair.map(|access| &self.region.accesses[access]);
        let (mut at_a, mut at_b) = (self.knowledge(a.scope), self.knowledge(b.scope));
        // How far the first can lie beyond the second, and the second beyond the first.
        let mut leads = |[of_a, of_b]: &[Poly; 2]| {
            let (of_a, of_b) = (at_a.range(of_a)?, at_b.range(of_b)?);
            Some([of_a.high.saturating_sub(of_b.low), of_b.high.saturating_sub(of_a.low)])
        };
        let [ahead, behind] = leads(&shape.rests)?;
        let mut slack =
            ahead.saturating_add(a.bytes as i128 - 1).max(behind.saturating_add(b.bytes as i128 - 1));
        let mut dimensions = Vec::new();
        for (stride, subscripts) in &shape.dimensions {
            let [ahead, behind] = leads(subscripts)?;
            dimensions.push((self.value(stride, &[]).map_or(0, i128::abs), ahead.max(behind)));
        }
        dimensions.sort_unstable();
        Some(dimensions.into_iter().filter(|dimension| dimension.1 > 0).all(|(stride, spread)| {
            let exceeds = stride > slack;
            slack = slack.saturating_add(stride.saturating_mul(spread));
            exceeds
        }))
    }
}
