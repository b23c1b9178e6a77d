//! Turns a program's code into kernels, through the cache.

use super::queue::Queue;
use crate::cache::{Cache, digest};
use crate::error::{Doing, Error, Result, invalid};
use crate::program::Code;
use hetcore::units::Seconds;
use opencl3::kernel::{self as cl, CL_KERNEL_ARG_ADDRESS_LOCAL, CL_KERNEL_ARG_ADDRESS_PRIVATE};
use opencl3::platform::Platform;
use opencl3::program::Program;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::time::Instant;

/// How a program's kernels came to be.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct BuildReport {
    /// The time to compile or load them.
    pub time: Seconds,
    /// Whether they came from the cache on disk.
    pub cached: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Takes {
    Number,
    Buffer,
    LocalMemory,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Parameter {
    pub name: String,
    pub takes: Takes,
    pub type_name: String,
}

/// Drivers describe parameters only of kernels built from source, so the cache keeps the descriptions.
type Signatures = BTreeMap<String, Option<Vec<Parameter>>>;

pub(super) struct Kernel {
    pub name: String,
    pub handle: cl::Kernel,
    pub arity: usize,
    pub parameters: Option<Vec<Parameter>>,
}

pub(super) struct Built {
    pub code: Code,
    pub kernels: Vec<Kernel>,
    pub report: BuildReport,
    program: Program,
}

impl Built {
    pub fn new(queue: &Queue, code: &Code, cache: &Cache) -> Result<Self> {
        let start = Instant::now();
        let (program, signatures) = match code {
            Code::Binary(binary) => (load(queue, binary, "")?, None),
            Code::Source { text, options } => from_source(queue, text, options, cache)?,
        };
        let report = BuildReport { time: start.elapsed().into(), cached: signatures.is_some() };
        Ok(Self { code: code.clone(), kernels: kernels(&program, signatures)?, report, program })
    }

    pub fn kernel_index(&self, name: &str) -> Result<usize> {
        self.kernels.iter().position(|kernel| kernel.name == name).ok_or_else(|| {
            let known: Vec<_> = self.kernels.iter().map(|kernel| kernel.name.as_str()).collect();
            invalid!("there is no kernel `{name}`; the kernels are: {}", known.join(", "))
        })
    }

    pub fn binary(&self) -> Result<Vec<u8>> {
        binary(&self.program)
    }
}

/// The program, and its signatures if it came from the cache.
fn from_source(
    queue: &Queue,
    text: &str,
    options: &str,
    cache: &Cache,
) -> Result<(Program, Option<Signatures>)> {
    if text.contains('\0') || options.contains('\0') {
        return Err(invalid!("the OpenCL source or its options contain a NUL byte"));
    }
    let key = cache_key(queue, text, options)?;
    if let Some(entry) = key.as_ref().and_then(|key| cache.load(key))
        && let Some(end) = entry.iter().position(|&byte| byte == b'\n')
        && let Ok(signatures) = serde_json::from_slice(&entry[..end])
        && let Ok(program) = load(queue, &entry[end + 1..], options)
    {
        return Ok((program, Some(signatures)));
    }
    let compile = |options: &str| {
        build(queue, Program::create_from_source(&queue.context, text).doing("reading the source")?, options)
    };
    // NVIDIA's compiler fails with this option if a kernel has no parameters.
    let program = compile(&format!("-cl-kernel-arg-info {options}")).or_else(|_| compile(options))?;
    if let Some(key) = key
        && cache.keeps_entries()
        && let Ok(binary) = binary(&program)
    {
        let described = kernels(&program, None)?.into_iter().map(|kernel| (kernel.name, kernel.parameters));
        let header =
            serde_json::to_vec(&described.collect::<Signatures>()).expect("signatures are plain data");
        cache.store(&key, &[header, binary].join(&b'\n'));
    }
    Ok((program, None))
}

/// `None` if the result depends on files that the key would not cover.
fn cache_key(queue: &Queue, text: &str, options: &str) -> Result<Option<String>> {
    let mut directives = text.lines().filter_map(|line| line.trim_start().strip_prefix('#'));
    if directives.any(|directive| directive.trim_start().starts_with("include"))
        || options.contains("-include")
    {
        return Ok(None);
    }
    let device = &queue.device;
    let identity: opencl3::Result<_> = (|| {
        let platform = Platform::new(device.platform()?);
        let extensions = device.extensions()?;
        Ok([
            platform.name()?,
            platform.version()?,
            device.name()?,
            device.version()?,
            device.driver_version()?,
            extensions,
        ])
    })();
    let identity = identity.doing("asking for its version")?;
    Ok(Some(digest(identity.iter().map(String::as_str).chain(["OpenCL entry 1", text, options]))))
}

fn load(queue: &Queue, binary: &[u8], options: &str) -> Result<Program> {
    // SAFETY: the device belongs to the context.
    let program = unsafe { Program::create_from_binary(&queue.context, &[queue.device.id()], &[binary]) };
    let refused =
        |error| Error::Build(format!("the driver refuses the binary ({error}); build it for this device"));
    build(queue, program.map_err(refused)?, options)
}

fn build(queue: &Queue, mut program: Program, options: &str) -> Result<Program> {
    match program.build(&[queue.device.id()], options) {
        Ok(()) => Ok(program),
        Err(error) => {
            let log = program.get_build_log(queue.device.id()).unwrap_or_default();
            Err(Error::Build(format!("the kernels do not compile ({error}):\n{}", log.trim())))
        }
    }
}

fn binary(program: &Program) -> Result<Vec<u8>> {
    let binary =
        program.get_binaries().doing("fetching the binary")?.pop().filter(|binary| !binary.is_empty());
    binary.ok_or_else(|| Error::Device("the driver gives out no binaries".into()))
}

fn kernels(program: &Program, mut signatures: Option<Signatures>) -> Result<Vec<Kernel>> {
    let names = program.kernel_names().split(';').filter(|name| !name.is_empty());
    let kernel = |name: &str| {
        let handle = cl::Kernel::create(program, name)?;
        let arity = handle.num_args()?;
        let parameters = match &mut signatures {
            Some(signatures) => signatures.remove(name).flatten(),
            None => (0..arity).map(|index| parameter(&handle, index).ok()).collect(),
        };
        Ok(Kernel { name: name.into(), handle, arity: arity as usize, parameters })
    };
    names.map(kernel).collect::<opencl3::Result<_>>().doing("creating the kernels")
}

fn parameter(kernel: &cl::Kernel, index: u32) -> opencl3::Result<Parameter> {
    let takes = match kernel.get_arg_address_qualifier(index)? {
        CL_KERNEL_ARG_ADDRESS_PRIVATE => Takes::Number,
        CL_KERNEL_ARG_ADDRESS_LOCAL => Takes::LocalMemory,
        _ => Takes::Buffer,
    };
    Ok(Parameter { name: kernel.get_arg_name(index)?, takes, type_name: kernel.get_arg_type_name(index)? })
}
