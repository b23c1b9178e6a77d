//! A launch, checked against its kernel's parameters.

use super::build::{Built, Kernel, Parameter, Takes};
use super::queue::Queue;
use super::resident::Place;
use crate::device::Device;
use crate::error::{Doing, Error, Result, invalid};
use crate::expr::{Expr, Scope};
use crate::program::{Arg, Buffer, Launch, buffer_index};
use crate::value::{Type, Value};
use opencl3::error_codes::{
    CL_INVALID_ARG_SIZE, CL_INVALID_WORK_GROUP_SIZE, CL_INVALID_WORK_ITEM_SIZE, CL_OUT_OF_RESOURCES, ClError,
};
use opencl3::kernel::set_kernel_arg;
use std::borrow::Cow;
use std::ptr;

enum Argument<'p> {
    Buffer(usize),
    Offset(usize, Type),
    Local(&'p Expr),
    Number(Cow<'p, Expr>, Type),
}

pub(super) struct Call<'p> {
    launch: &'p Launch,
    kernel: usize,
    arguments: Vec<Argument<'p>>,
}

impl<'p> Call<'p> {
    pub fn new(launch: &'p Launch, built: &Built, buffers: &[Buffer]) -> Result<Self> {
        let dimensions = launch.global.len();
        if !(1..=3).contains(&dimensions) {
            return Err(invalid!("`global` needs one to three sizes, not {dimensions}"));
        }
        if [&launch.local, &launch.offset].iter().any(|sizes| !sizes.is_empty() && sizes.len() != dimensions)
        {
            return Err(invalid!(
                "`local` and `offset` need as many sizes as `global`, which has {dimensions}"
            ));
        }
        let index = built.kernel_index(&launch.kernel)?;
        let Kernel { name, arity, parameters, .. } = &built.kernels[index];
        let arguments = match (&launch.args, parameters) {
            (Some(args), _) if args.len() != *arity => {
                return Err(invalid!(
                    "the kernel `{name}` takes {arity} arguments, but `args` has {}",
                    args.len()
                ));
            }
            (Some(args), _) => (args.iter().enumerate())
                .map(|(at, arg)| explicit(arg, parameters.as_ref().map(|all| &all[at]), buffers))
                .collect::<Result<_>>(),
            (None, Some(parameters)) => {
                parameters.iter().map(|parameter| by_name(parameter, buffers)).collect()
            }
            (None, None) => Err(invalid!("the driver does not name its parameters; list them in `args`")),
        };
        let arguments = arguments.map_err(|error| error.at(&format!("kernel `{name}`")))?;
        Ok(Self { launch, kernel: index, arguments })
    }

    /// Whether the kernel gets this buffer but not its offset.
    pub fn lacks_offset(&self, buffer: usize) -> bool {
        let mut arguments = self.arguments.iter();
        arguments.clone().any(|argument| matches!(argument, Argument::Buffer(index) if *index == buffer))
            && !arguments.any(|argument| matches!(argument, Argument::Offset(index, _) if *index == buffer))
    }

    pub fn enqueue(
        &self,
        (queue, device): (&Queue, &Device),
        built: &Built,
        places: &[Option<Place>],
        scope: &impl Scope,
    ) -> Result<()> {
        let (launch, kernel) = (self.launch, &built.kernels[self.kernel]);
        let counts =
            |sizes: &[Expr]| sizes.iter().map(|size| size.count_in(scope)).collect::<Result<Vec<_>>>();
        let (local, offset) = (counts(&launch.local)?, counts(&launch.offset)?);
        if local.contains(&0) {
            return Err(invalid!("a work group cannot have the size 0"));
        }
        let mut global = Vec::with_capacity(3);
        for (dimension, size) in launch.global.iter().enumerate() {
            match size.int_in(scope)? {
                ..=0 => return Ok(()),
                size => global.push((size as usize).next_multiple_of(*local.get(dimension).unwrap_or(&1))),
            }
        }
        let mut local_bytes = 0;
        for (index, argument) in self.arguments.iter().enumerate() {
            local_bytes += set_argument(kernel, index, argument, places, scope).map_err(|error| {
                error.at(&format!("argument {} of the kernel `{}`", index + 1, kernel.name))
            })?;
        }
        if local_bytes as u64 > device.local_memory_bytes {
            let most = device.local_memory_bytes;
            return Err(Error::DoesNotFit(format!(
                "{local_bytes} bytes of local memory exceed the device's {most}"
            )));
        }
        let or_null = |sizes: &[usize]| if sizes.is_empty() { ptr::null() } else { sizes.as_ptr() };
        let (handle, dimensions) = (kernel.handle.get(), global.len() as u32);
        // SAFETY: every argument is set, and each array is absent or has `dimensions` entries.
        let event = unsafe {
            queue.commands.enqueue_nd_range_kernel(
                handle,
                dimensions,
                or_null(&offset),
                global.as_ptr(),
                or_null(&local),
                &[],
            )
        };
        if let Err(ClError(
            code @ (CL_INVALID_WORK_GROUP_SIZE | CL_INVALID_WORK_ITEM_SIZE | CL_OUT_OF_RESOURCES),
        )) = event
        {
            let most = kernel.handle.get_work_group_size(queue.device.id()).unwrap_or(device.max_work_group);
            if code != CL_OUT_OF_RESOURCES || local.iter().product::<usize>() > most {
                return Err(Error::DoesNotFit(format!(
                    "the kernel `{}` cannot run in work groups of {local:?} here (at most {most} items); change `local`",
                    kernel.name
                )));
            }
        }
        queue.note(event.doing("launching a kernel")?);
        Ok(())
    }
}

/// Sets one argument, and returns the local memory that it takes.
fn set_argument(
    kernel: &Kernel,
    index: usize,
    argument: &Argument,
    places: &[Option<Place>],
    scope: &impl Scope,
) -> Result<usize> {
    let mut word = [0; 8];
    let mut number =
        |to: Type, value| to.check(value).map(|value| to.write(value, &mut word)).map(|()| to.size());
    let size = match argument {
        Argument::Number(value, to) => number(*to, value.value_in(scope)?)?,
        Argument::Offset(buffer, to) => {
            number(*to, Value::Int(places[*buffer].as_ref().map_or(0, |place| place.offset as i64)))?
        }
        Argument::Buffer(buffer) => {
            let handle =
                places[*buffer].as_ref().map_or(0, |place| place.allocation.handle().expose_provenance());
            number(Type::Ulong, Value::Int(handle as i64))?
        }
        Argument::Local(bytes) => bytes.count_in(scope)?.max(1),
    };
    let is_local = matches!(argument, Argument::Local(_));
    let aligned = u64::from_ne_bytes(word);
    let value = if is_local { ptr::null() } else { (&raw const aligned).cast() };
    // SAFETY: the driver copies `size` bytes, at most eight, from a value that is there.
    match unsafe { set_kernel_arg(kernel.handle.get(), index as u32, size, value) } {
        Err(CL_INVALID_ARG_SIZE) if !is_local => Err(invalid!("the parameter does not have {size} bytes")),
        result => result.map_err(ClError).doing("setting it").map(|()| if is_local { size } else { 0 }),
    }
}

fn by_name<'p>(parameter: &Parameter, buffers: &[Buffer]) -> Result<Argument<'p>> {
    let name = &parameter.name;
    match parameter.takes {
        Takes::LocalMemory => {
            Err(invalid!("`{name}` is local memory; list `args`, with local(BYTES) for it"))
        }
        Takes::Buffer => buffer(buffer_index(buffers, name)?, Some(parameter), buffers),
        Takes::Number => number(Cow::Owned(name.parse()?), Some(parameter)),
    }
}

fn explicit<'p>(arg: &'p Arg, parameter: Option<&Parameter>, buffers: &[Buffer]) -> Result<Argument<'p>> {
    let named_buffer =
        |value: &Expr| buffers.iter().position(|buffer| Some(buffer.name.as_str()) == value.as_name());
    let given = match arg {
        Arg::Value(value) if named_buffer(value).is_some() => Takes::Buffer,
        Arg::Value(_) | Arg::Offset(_) => Takes::Number,
        Arg::Local(_) => Takes::LocalMemory,
    };
    if let Some(Parameter { name, takes, .. }) = parameter.filter(|parameter| parameter.takes != given) {
        let words = |takes| match takes {
            Takes::Number => "a number",
            Takes::Buffer => "a buffer",
            Takes::LocalMemory => "local(BYTES)",
        };
        return Err(invalid!(
            "its parameter `{name}` takes {}, but `args` gives {}",
            words(*takes),
            words(given)
        ));
    }
    match arg {
        Arg::Local(bytes) => Ok(Argument::Local(bytes)),
        Arg::Offset(name) => {
            let declared = parameter.and_then(|parameter| parameter.type_name.parse().ok());
            Ok(Argument::Offset(buffer_index(buffers, name)?, declared.unwrap_or(Type::Long)))
        }
        Arg::Value(value) => match named_buffer(value) {
            Some(index) => buffer(index, parameter, buffers),
            None => number(Cow::Borrowed(value), parameter),
        },
    }
}

fn buffer<'p>(index: usize, parameter: Option<&Parameter>, buffers: &[Buffer]) -> Result<Argument<'p>> {
    let Buffer { name, element, .. } = &buffers[index];
    let scalar =
        |type_name: &str| type_name.trim_end_matches(|c: char| !c.is_alphabetic()).parse::<Type>().ok();
    // Bytes stand for any type, as in C; signed and unsigned integers of one size are interchangeable.
    if let Some(pointee) = parameter.and_then(|parameter| scalar(&parameter.type_name))
        && pointee.size().min(element.size()) > 1
        && (pointee.size(), pointee.is_float()) != (element.size(), element.is_float())
    {
        return Err(invalid!(
            "it reads `{name}` as {}, but the buffer holds {}",
            pointee.name(),
            element.name()
        ));
    }
    Ok(Argument::Buffer(index))
}

fn number<'p>(value: Cow<'p, Expr>, parameter: Option<&Parameter>) -> Result<Argument<'p>> {
    match parameter.and_then(|parameter| parameter.type_name.parse().ok()).or(value.cast_type()) {
        Some(to) => Ok(Argument::Number(value, to)),
        None => Err(invalid!("the type of `{value}` is not known; give it in `args`, as in int({value})")),
    }
}
