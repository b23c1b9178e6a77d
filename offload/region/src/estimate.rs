//! The features of one call, for the cost model.

use crate::call::{Call, Point};
use crate::layout::Area;
use crate::symbols::nest;
use hetmodel::{Features, KernelFeatures, Operations};

/// The iterations of a loop that does not tell them in advance.
pub const GUESSED_TRIPS: f64 = 16.0;

impl Call<'_> {
    /// Without areas, nothing is taken to move.
    pub fn features(&self, areas: &[Area]) -> Features {
        let trips = self.mean_trips();
        let times =
            |innermost| nest(&self.region.loops, innermost).map(|index| trips[index]).product::<f64>();
        let kernels = self.region.kernels.iter().map(|kernel| {
            let mut operations = Operations::default();
            kernel.operations.iter().for_each(|(inside, counts)| operations.add(counts, times(*inside)));
            let launches = times(kernel.launched_in);
            let bytes: usize = kernel.bases.iter().filter_map(|&base| areas.get(base)).map(Area::bytes).sum();
            KernelFeatures {
                launches,
                work_items: kernel.parallel.iter().map(|&index| trips[index]).product(),
                operations,
                footprint_bytes: (bytes as f64).min(8.0 * operations.accesses / launches.max(1.0)),
            }
        });
        let moved =
            |moves: fn(&&Area) -> bool| areas.iter().filter(moves).map(|area| area.bytes() as f64).sum();
        Features {
            kernels: kernels.collect(),
            to_device_bytes: moved(|area| area.extent.role.is_input()),
            from_device_bytes: moved(|area| area.extent.role.is_output()),
        }
    }

    /// Each loop's trips while the loops around it are halfway.
    fn mean_trips(&self) -> Vec<f64> {
        let mut halfway = Point::new();
        let trips = self.region.loops.iter().map(|counted| {
            let count = counted.count.as_ref()?;
            let trips = self.value(&count.trips, &halfway)?.max(0);
            let start = self.value(&count.first, &halfway).zip(self.value(&count.step, &halfway));
            let middle = start.and_then(|(first, step)| first.checked_add(step.checked_mul(trips / 2)?));
            halfway.extend(middle.map(|middle| (count.counter, middle)));
            Some(trips as f64)
        });
        trips.map(|trips| trips.unwrap_or(GUESSED_TRIPS)).collect()
    }
}
