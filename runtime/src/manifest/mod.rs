//! Workloads written as a TOML manifest beside their sources. `docs/workloads.md` describes the format.

mod inputs;
mod reader;
mod schema;
mod steps;

use crate::cache::Cache;
use crate::device::Device;
use crate::error::{Error, Result, invalid};
use crate::expr::Expr;
use crate::host::HostProgram;
use crate::memory::{Bindings, Memory};
use crate::program::{Program, Role, Workload};
use crate::value::{Value, Values};
use hetcore::units::Bytes;
use inputs::Content;
use std::io;
use std::path::Path;

/// The parameter that takes each of a manifest's sizes in turn.
const SIZE: &str = "n";

/// A computation, its inputs at any size, and one or more ways to run it.
#[derive(Debug, Clone)]
pub struct Manifest {
    /// Its name in tables.
    pub name: String,
    /// One line about it.
    pub description: String,
    /// The values of `n` to run it at, ascending.
    pub sizes: Vec<i64>,
    /// The same for a quick look.
    pub quick_sizes: Vec<i64>,
    /// How far a floating-point result may be from the reference, relatively; `None` leaves it to the type.
    pub tolerance: Option<f64>,
    /// How much work one run is, and in what unit.
    pub work: Option<(Expr, String)>,
    /// At least one. All compute the same outputs from the same inputs.
    pub variants: Vec<Variant>,
    /// A digest of the manifest and of every file that it names.
    pub digest: String,
    /// Each with its origin.
    parameters: Vec<(String, Expr, String)>,
    /// What a size must satisfy, with its origin.
    requirement: Option<(Expr, String)>,
    /// For each buffer.
    contents: Vec<Content>,
}

/// One way to run a manifest's computation.
#[derive(Debug, Clone)]
pub struct Variant {
    /// Its name in tables.
    pub name: String,
    /// Its kernels and launches.
    pub program: Program,
    devices: Vec<String>,
    defines: Values,
}

impl Variant {
    /// Whether it is meant for this device.
    pub fn suits(&self, device: &Device) -> bool {
        self.devices.is_empty() || self.devices.iter().any(|selector| device.matches(selector))
    }
}

impl Manifest {
    /// Reads a manifest and the files that it names. An error gives file, line and cause.
    pub fn load(path: &Path) -> Result<Self> {
        Self::load_with(path, &|path| std::fs::read(path))
    }

    /// The same, with files that come from `read`.
    pub fn load_with(path: &Path, read: &dyn Fn(&Path) -> io::Result<Vec<u8>>) -> Result<Self> {
        reader::read_manifest(path, read)
    }

    /// The value of every parameter at this size.
    pub fn values(&self, size: i64) -> Result<Values> {
        let mut values = Values::from([(SIZE.into(), Value::Int(size))]);
        for (name, formula, origin) in &self.parameters {
            values.insert(name.clone(), formula.evaluate(&values).map_err(|error| error.at(origin))?);
        }
        if let Some((condition, origin)) = &self.requirement
            && !condition.evaluate(&values).map_err(|error| error.at(origin))?.is_true()
        {
            return Err(invalid!(
                "{origin}: {} cannot run at size {size}; it requires {condition}",
                self.name
            ));
        }
        Ok(values)
    }

    /// A variant at one size, with its inputs made. They are the same every time, and for every variant.
    pub fn workload(&self, variant: &Variant, size: i64, cache: &Cache) -> Result<Workload<'static>> {
        self.workload_with_margin(variant, size, cache, 0)
    }

    /// The same, with so many spare bytes in the memory of each buffer, after its end.
    pub fn workload_with_margin(
        &self,
        variant: &Variant,
        size: i64,
        cache: &Cache,
        margin: usize,
    ) -> Result<Workload<'static>> {
        let program = variant.program.clone();
        let mut bindings = Bindings { values: self.values(size)?, ..Bindings::default() };
        bindings.values.extend(variant.defines.clone());
        let sizes = program
            .buffers
            .iter()
            .map(|buffer| buffer.bytes(&bindings.values))
            .collect::<Result<Vec<_>>>()?;
        let bound = || {
            program
                .buffers
                .iter()
                .zip(&self.contents)
                .zip(&sizes)
                .filter(|((buffer, _), _)| buffer.role != Role::Scratch)
        };
        let (needed, there) = (Bytes(bound().map(|(_, &bytes)| bytes as f64).sum()), host_memory());
        if needed > there {
            return Err(Error::DoesNotFit(format!("the buffers need {needed}, but the host has {there}")));
        }
        for ((buffer, content), &bytes) in bound() {
            let mut memory = Memory::zeroed(bytes + margin)?;
            content
                .make(buffer, &bindings.values, &mut memory.bytes_mut()[..bytes])
                .map_err(|error| error.at(&buffer.origin))?;
            bindings.bind(&buffer.name, memory);
        }
        if program.host.as_ref().is_some_and(|host| host.setup.is_some()) {
            HostProgram::prepare(&program, &mut bindings, cache)?.setup();
        }
        Ok(Workload { program, bindings })
    }
}

fn host_memory() -> Bytes {
    // SAFETY: `sysconf` only returns numbers.
    Bytes(unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) as f64 * libc::sysconf(libc::_SC_PAGESIZE) as f64 })
}
