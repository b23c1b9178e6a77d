//! Where a call runs. The answer depends on the machine and on earlier calls, but never on a clock.

use hetmodel::{Features, Profile};
use hetruntime::{Context, Device, DeviceKind, Error, Result, Settings};
use std::path::Path;

/// A device must promise to take at most this share of the host's time, as the model is rough.
const MARGIN: f64 = 0.8;
const TYPICAL_GPU_UNITS: u32 = 100;

/// What `HET_DEVICE` asks for.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Wish {
    Auto,
    Host,
    Device(String),
}

impl Wish {
    pub fn from_environment() -> Self {
        let text = std::env::var_os("HET_DEVICE").unwrap_or_default().to_string_lossy().trim().to_lowercase();
        match text.as_str() {
            "" | "auto" => Self::Auto,
            "host" => Self::Host,
            _ => Self::Device(text),
        }
    }
}

/// A device that calls may go to.
pub(crate) struct Candidate {
    /// `None` while it is only presumed, as listing devices takes longer than many programs run.
    pub device: Option<Device>,
    profile: Profile,
    context: Option<Context>,
    /// The regions whose kernels it has.
    pub built: Vec<usize>,
    /// The regions whose kernels it refused.
    pub refused: Vec<usize>,
    pub is_broken: bool,
    /// The seconds that it would have saved on calls that stayed on the host because of its start-up.
    forgone: f64,
}

impl Candidate {
    fn new(device: Option<Device>, profile: Profile) -> Self {
        let (context, built, refused, is_broken, forgone) = Default::default();
        Self { device, profile, context, built, refused, is_broken, forgone }
    }

    pub fn context(&mut self) -> Result<&mut Context> {
        let device = self.device.as_ref().ok_or_else(|| Error::NoDevice("no device is chosen".into()))?;
        match &mut self.context {
            Some(context) => Ok(context),
            closed => Ok(closed.insert(Context::open(device, Settings::default())?)),
        }
    }

    fn can_run(&self, region: usize) -> bool {
        !self.is_broken && !self.refused.contains(&region)
    }

    fn start_up(&self, region: usize) -> f64 {
        let open = if self.context.is_some() { 0.0 } else { self.profile.open.0 };
        open + if self.built.contains(&region) { 0.0 } else { self.profile.build.0 }
    }
}

/// The devices, and what has been spent on them.
pub(crate) struct Chooser {
    pub wish: Wish,
    pub candidates: Vec<Candidate>,
    pub is_listed: bool,
    cores: u32,
}

impl Chooser {
    pub fn new(wish: Wish) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32);
        let has_gpu = ["/dev/nvidiactl", "/dev/kfd", "/dev/dri/renderD128", "/dev/dxg"]
            .iter()
            .any(|node| Path::new(node).exists());
        let presumed =
            [Profile::cpu(cores)].into_iter().chain(has_gpu.then(|| Profile::gpu(TYPICAL_GPU_UNITS)));
        Self {
            wish,
            candidates: presumed.map(|profile| Candidate::new(None, profile)).collect(),
            is_listed: false,
            cores,
        }
    }

    /// Replaces the presumed devices by the real ones.
    pub fn list(&mut self) -> Result<()> {
        self.is_listed = true;
        let forgone = self.candidates.drain(..).map(|presumed| presumed.forgone).fold(0.0, f64::max);
        let all = Device::all()?;
        let devices = match &self.wish {
            Wish::Device(selector) => Device::select(&all, selector)?.into_iter().take(1).collect(),
            // Building for an FPGA takes hours.
            _ => Vec::from_iter(all.iter().filter(|device| device.kind != DeviceKind::Fpga)),
        };
        for device in devices {
            let profile = match device.kind {
                DeviceKind::Cpu => Profile::cpu(device.compute_units.min(self.cores)),
                _ => Profile::gpu(device.compute_units),
            };
            self.candidates.push(Candidate { forgone, ..Candidate::new(Some(device.clone()), profile) });
        }
        Ok(())
    }

    pub fn host_time(&self, features: &Features, is_threaded: bool, vector_gain: f64) -> f64 {
        let asked = || std::env::var("OMP_NUM_THREADS").ok()?.split(',').next()?.trim().parse().ok();
        let threads = if is_threaded { asked().unwrap_or(self.cores).min(self.cores) } else { 1 };
        Profile { vector_gain, ..Profile::host(threads) }.predict(features).total().0
    }

    /// The usable candidates, each with what it saves on this call once it is started.
    fn savings(&self, region: usize, features: &Features, host: f64) -> Vec<(usize, f64)> {
        let usable = self.candidates.iter().enumerate().filter(|(_, candidate)| candidate.can_run(region));
        usable
            .map(|(index, candidate)| (index, MARGIN * host - candidate.profile.predict(features).total().0))
            .collect()
    }

    /// The candidate to use. A start-up is paid once this call and earlier ones would have earned it back.
    pub fn best(&self, region: usize, features: &Features, host: f64) -> Option<usize> {
        let savings = self.savings(region, features, host).into_iter();
        let net = savings.filter_map(|(index, saving)| {
            let candidate = &self.candidates[index];
            let net = saving - (candidate.start_up(region) - candidate.forgone).max(0.0);
            (net > 0.0 || self.wish != Wish::Auto).then_some((index, net))
        });
        net.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(index, _)| index)
    }

    /// Whether a call that no device is started for yet is worth the look at its memory that [`Self::note`] needs.
    pub fn could_gain(&self, region: usize, features: &Features, host: f64) -> bool {
        self.savings(region, features, host)
            .iter()
            .any(|&(_, saving)| saving > 0.0 || self.wish != Wish::Auto)
    }

    /// Notes where a call went.
    pub fn note(&mut self, region: usize, features: &Features, host: f64, chosen: Option<usize>) {
        let savings = self.savings(region, features, host);
        let saved = savings.iter().find(|saving| Some(saving.0) == chosen).map_or(0.0, |saving| saving.1);
        for (index, saving) in savings {
            let start_up = self.candidates[index].start_up(region);
            let forgone = &mut self.candidates[index].forgone;
            *forgone = (*forgone + if chosen == Some(index) { -start_up } else { (saving - saved).max(0.0) })
                .max(0.0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use hetmodel::{KernelFeatures, Operations};

    /// How many calls of a loop of so many operations stay on the host before one goes to a GPU.
    fn calls_on_host(double: f64) -> Option<usize> {
        let operations = Operations { double, ..Operations::default() };
        let kernels =
            vec![KernelFeatures { launches: 1.0, work_items: 1e5, operations, footprint_bytes: 0.0 }];
        let features = Features { kernels, ..Features::default() };
        let candidates = vec![Candidate::new(None, Profile::gpu(100))];
        let mut chooser = Chooser { candidates, ..Chooser::new(Wish::Auto) };
        let host = chooser.host_time(&features, false, 1.0);
        (0..1000).position(|_| {
            let chosen = chooser.best(0, &features, host);
            chooser.note(0, &features, host, chosen);
            chosen.is_some()
        })
    }

    #[test]
    fn start_up_is_paid_only_once_it_would_have_been_earned() {
        assert_eq!(calls_on_host(1e11), Some(0));
        assert_eq!(calls_on_host(1e9), Some(6));
        assert_eq!(calls_on_host(1e6), None);
    }
}
