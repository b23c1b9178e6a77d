//! Which bytes a call reaches through a base, and how sure that is.

use crate::call::{Call, Point};
use crate::description::Access;
use crate::linear::Interval;
use crate::ranges::ADDRESSABLE;
use crate::symbols::nest;
use hetruntime::Role;

/// Nests that are deeper have too many corners to visit.
const DEEPEST: usize = 8;

/// The bytes that move for one base.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Extent {
    /// From the base to the first.
    pub start: isize,
    pub bytes: usize,
    pub role: Role,
    /// Whether they all lie in one object of the program. If not, some may be unmapped or somebody else's.
    pub is_certain: bool,
    /// Whether each of them is written.
    pub is_filled: bool,
    /// Whether the region reads what they held before it.
    pub is_read: bool,
}

impl Call<'_> {
    pub fn extent(&self, base: usize) -> Result<Extent, String> {
        let reached = self.region.accesses_of(base).filter_map(|access| Some((access, self.reach(access)?)));
        let (accesses, reaches): (Vec<_>, Vec<_>) = reached.unzip();
        let Some(mut hull) = reaches.into_iter().reduce(Interval::hull) else {
            return Ok(Extent {
                start: 0,
                bytes: 0,
                role: Role::In,
                is_certain: true,
                is_filled: false,
                is_read: false,
            });
        };
        if !ADDRESSABLE.covers(hull) {
            return Err(format!(
                "the subscripts of `{}` have no known bounds",
                self.region.bases[base].label
            ));
        }
        let is_certain = self.object(base).is_some()
            || accesses.iter().filter_map(|access| self.witnessed(access)).reduce(Interval::hull)
                == Some(hull);
        // A buffer starts and ends with a whole element.
        let alignment = self.region.bases[base].alignment as i128;
        hull = Interval::new(hull.low & -alignment, hull.high | (alignment - 1));
        // An access that fills its rows may still skip some of them.
        let fills = |access: &&Access| access.is_write && !self.is_repacked(base) && self.fills(access, hull);
        let filler = accesses.iter().position(fills);
        let is_read = accesses.iter().enumerate().any(|(at, access)| {
            !access.is_write
                && !filler.is_some_and(|filler| filler < at && self.follows(access, accesses[filler]))
        });
        let role = match (accesses.iter().any(|access| access.is_write), filler.is_some() && !is_read) {
            (false, _) => Role::In,
            (true, false) => Role::InOut,
            (true, true) => Role::Out,
        };
        let (start, bytes) = (hull.low as isize, (hull.high - hull.low + 1) as usize);
        Ok(Extent { start, bytes, role, is_certain, is_filled: filler.is_some(), is_read })
    }

    fn loops_around(&self, access: &Access) -> Vec<usize> {
        let mut loops: Vec<_> = nest(&self.region.loops, self.region.scopes[access.scope].inside).collect();
        loops.reverse();
        loops
    }

    /// The first and last iteration of each loop, in all combinations.
    fn corners(&self, access: &Access) -> Option<Vec<Point>> {
        let loops = Some(self.loops_around(access)).filter(|loops| loops.len() <= DEEPEST)?;
        loops.into_iter().try_fold(vec![Point::new()], |points, index| {
            let count = self.region.loops[index].count.as_ref()?;
            let mut corners = Vec::new();
            for point in points {
                let [first, step, trips] =
                    [&count.first, &count.step, &count.trips].map(|poly| self.value(poly, &point));
                let last = first?.checked_add(step?.checked_mul(trips? - 1)?)?;
                if trips? > 0 {
                    corners
                        .extend([first?, last].map(|value| [&point[..], &[(count.counter, value)]].concat()));
                }
            }
            Some(corners)
        })
    }

    fn happens_at(&self, access: &Access, point: &Point) -> bool {
        let conditions = &self.region.scopes[access.scope].conditions;
        conditions.iter().all(|condition| condition.holds(&|poly| self.value(poly, point)) == Some(true))
    }

    /// The hull of bytes that the original loops are sure to touch.
    fn witnessed(&self, access: &Access) -> Option<Interval> {
        let corners = self.corners(access)?.into_iter().filter(|point| self.happens_at(access, point));
        let offsets = corners.filter_map(|point| self.value(&access.offset, &point));
        offsets.map(|offset| Interval::new(offset, offset + access.bytes as i128 - 1)).reduce(Interval::hull)
    }

    /// Whether an access runs in a box of iterations, and leaves no gap in the hull.
    fn fills(&self, access: &Access, hull: Interval) -> bool {
        let (loops, scope) = (self.loops_around(access), &self.region.scopes[access.scope]);
        let dimension = |&index: &usize| {
            let count = self.region.loops[index].count.as_ref()?;
            let stride = access.offset.coefficient(count.counter) * &count.step;
            self.value(&count.first, &[])?;
            Some((self.value(&stride, &[])?.abs(), self.value(&count.trips, &[])?))
        };
        let Some(mut dimensions) = loops.iter().map(dimension).collect::<Option<Vec<_>>>() else {
            return false;
        };
        dimensions.sort_unstable();
        let moving = dimensions.iter().filter(|&&(stride, trips)| stride != 0 && trips != 1);
        let filled = moving.copied().try_fold(access.bytes as i128, |filled, (stride, trips)| {
            (stride == filled).then(|| stride.checked_mul(trips))?
        });
        let is_counter = |atom| {
            loops.iter().flat_map(|&index| &self.region.loops[index].count).any(|count| count.counter == atom)
        };
        // Each loop contributes one condition. Any further one may skip the access.
        scope.conditions.len() == loops.len()
            && access.offset.atoms().all(|atom| is_counter(atom) || self.fixed(atom).is_some())
            && filled == Some(hull.high - hull.low + 1)
            && self.witnessed(access) == Some(hull)
    }

    /// Whether `read`, which stands later in the source, sees only what `filler` has written.
    fn follows(&self, read: &Access, filler: &Access) -> bool {
        let (around_read, around_filler) = (self.loops_around(read), self.loops_around(filler));
        let shared = around_filler.iter().filter(|index| around_read.contains(index));
        let mut counters =
            shared.flat_map(|&index| &self.region.loops[index].count).map(|count| count.counter);
        (around_read.starts_with(&around_filler)
            && (&read.offset, read.bytes) == (&filler.offset, filler.bytes))
            || counters.all(|counter| filler.offset.atoms().all(|atom| atom != counter))
    }
}
