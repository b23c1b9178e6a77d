//! What is run: kernels, the buffers they work on, and the order of their launches.

use crate::error::{Error, Result, invalid};
use crate::expr::Expr;
use crate::memory::Bindings;
use crate::value::{Type, Values};
use serde::{Deserialize, Serialize};
use std::str::FromStr;

/// A program with everything that it needs to run.
#[derive(Debug)]
pub struct Workload<'m> {
    /// What is run.
    pub program: Program,
    /// What it is run on.
    pub bindings: Bindings<'m>,
}

/// Kernels and how to launch them, independent of any device, size or memory.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Program {
    /// Its name in messages.
    pub name: String,
    /// The kernels.
    pub code: Code,
    /// The memory that the kernels use.
    pub buffers: Vec<Buffer>,
    /// What is done, in order.
    pub steps: Vec<Step>,
    /// The same computation in sequential C.
    pub host: Option<HostVersion>,
    /// The alignment in bytes that the kernels assume of a buffer. A CPU device works on bound memory in
    /// place if it has this alignment, and on a copy if not. Kernels without vector types can set 1.
    pub alignment: usize,
}

impl Program {
    /// A program without buffers or steps, whose kernels may use any vector type.
    pub fn new(name: impl Into<String>, code: Code) -> Self {
        Self { name: name.into(), code, buffers: Vec::new(), steps: Vec::new(), host: None, alignment: 128 }
    }
}

/// The kernels of a program.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Code {
    /// OpenCL C. It is built on first need and cached, unless it has an `#include`.
    Source {
        /// The source. A `#line` directive names its file in the compiler's messages.
        text: String,
        /// The compiler's options.
        options: String,
    },
    /// A binary that was built for the device beforehand, such as an FPGA image.
    Binary(Vec<u8>),
}

impl Code {
    /// OpenCL C that needs no options.
    pub fn source(text: impl Into<String>) -> Self {
        Self::Source { text: text.into(), options: String::new() }
    }
}

/// An array that kernels use.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Buffer {
    /// Its name in bindings, arguments and expressions.
    pub name: String,
    /// The type of its elements; `Uchar` for structures.
    pub element: Type,
    /// The number of elements. Only these move, however much memory is bound.
    pub length: Expr,
    /// Which way its data moves.
    pub role: Role,
    /// Where it was written, for messages; may be empty.
    pub origin: String,
}

impl Buffer {
    /// A buffer without an origin.
    pub fn new(name: impl Into<String>, element: Type, length: Expr, role: Role) -> Self {
        Self { name: name.into(), element, length, role, origin: String::new() }
    }

    /// Its size in bytes for these parameters.
    pub fn bytes(&self, values: &Values) -> Result<usize> {
        let length = self.length.count_in(values).map_err(|error| error.at(&self.origin))?;
        let too_long = || Error::DoesNotFit(format!("no memory holds {length} elements")).at(&self.origin);
        length.checked_mul(self.element.size()).ok_or_else(too_long)
    }
}

/// Which way a buffer's data moves.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Goes to the device, and kernels only read it.
    In,
    /// Comes back. Kernels write all of it; a buffer that they write in part is `InOut`.
    Out,
    /// Goes to the device and comes back.
    InOut,
    /// Lives only on the device, starts undefined and needs no binding.
    Scratch,
}

impl Role {
    /// Whether the data goes to the device.
    pub fn is_input(self) -> bool {
        matches!(self, Self::In | Self::InOut)
    }

    /// Whether the data comes back.
    pub fn is_output(self) -> bool {
        matches!(self, Self::Out | Self::InOut)
    }
}

/// An action, and where it was written.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Step {
    /// What is done.
    pub action: Action,
    /// A place such as `fft.toml:12`, for messages; may be empty.
    pub origin: String,
}

/// What a step does.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Action {
    /// Runs a kernel.
    Launch(Launch),
    /// Fills the named buffer with zeros.
    Clear(String),
    /// Gives the named variable a value, for later expressions.
    Set(String, Expr),
    /// Runs the steps if the expression is not zero.
    If(Expr, Vec<Step>),
    /// Repeats steps until the counter runs out or the condition holds.
    Loop {
        /// Checked before each round.
        counter: Option<Counter>,
        /// Checked after each round. It may read values back from the device.
        until: Option<Expr>,
        /// One round.
        body: Vec<Step>,
    },
}

impl From<Action> for Step {
    fn from(action: Action) -> Self {
        Self { action, origin: String::new() }
    }
}

impl From<Launch> for Step {
    fn from(launch: Launch) -> Self {
        Action::Launch(launch).into()
    }
}

/// A loop's variable.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Counter {
    /// Its name.
    pub name: String,
    /// Its first value.
    pub from: Expr,
    /// The loop ends when it reaches or passes this.
    pub to: Expr,
    /// Added after each round; negative to count down.
    pub by: Expr,
}

/// One run of a kernel.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    /// The kernel's name.
    pub kernel: String,
    /// Work items in one to three dimensions, rounded up to whole work groups. Nothing runs if one is below 1.
    pub global: Vec<Expr>,
    /// The work group's size; empty to let the driver choose.
    pub local: Vec<Expr>,
    /// The first work item's global id; empty for zeros.
    pub offset: Vec<Expr>,
    /// The arguments; `None` passes the buffers and values that are named like the kernel's parameters.
    pub args: Option<Vec<Arg>>,
}

impl Launch {
    /// A launch with arguments by name and work groups of the driver's choice.
    pub fn new(kernel: impl Into<String>, global: Vec<Expr>) -> Self {
        Self { kernel: kernel.into(), global, local: Vec::new(), offset: Vec::new(), args: None }
    }
}

/// A kernel's argument. [`str::parse`] reads `x`, `n / 2`, `offset(x)` and `local(4 * 256)`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Arg {
    /// A buffer's name, or a number. A number gets the type of the kernel's parameter; where the driver does
    /// not tell that (a typedef, a prebuilt binary) the expression must be a cast, such as `float(x)`.
    Value(Expr),
    /// The distance in bytes from the pointer that the kernel gets for the named buffer to the buffer's first
    /// element, as a `long`. Buffers that overlap share one allocation, so their kernels need this.
    Offset(String),
    /// So many bytes of local memory.
    Local(Expr),
}

impl FromStr for Arg {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let call = text.trim().strip_suffix(')').and_then(|call| call.split_once('('));
        match call.map(|(function, inner)| (function.trim(), inner)) {
            Some(("offset", buffer)) => Ok(Self::Offset(buffer.trim().into())),
            Some(("local", bytes)) => Ok(Self::Local(bytes.parse()?)),
            _ => Ok(Self::Value(text.parse()?)),
        }
    }
}

/// A program's computation in sequential C.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HostVersion {
    /// The C source. A `#line` directive names its file in the compiler's messages.
    pub source: String,
    /// Options for `cc` after `-O3 -march=native`.
    pub options: Vec<String>,
    /// Makes the inputs.
    pub setup: Option<Statement>,
    /// Computes the outputs.
    pub run: Option<Statement>,
}

/// C such as `saxpy(n, a, x, y)`, in which each parameter and buffer is a variable.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Statement {
    /// The code, with or without its last semicolon.
    pub code: String,
    /// A place such as `saxpy.toml:12`, for messages; may be empty.
    pub origin: String,
}

/// The place of the buffer called `name`.
pub(crate) fn buffer_index(buffers: &[Buffer], name: &str) -> Result<usize> {
    buffers.iter().position(|buffer| buffer.name == name).ok_or_else(|| {
        let known: Vec<_> = buffers.iter().map(|buffer| buffer.name.as_str()).collect();
        invalid!("there is no buffer `{name}`; the buffers are {}", known.join(", "))
    })
}
