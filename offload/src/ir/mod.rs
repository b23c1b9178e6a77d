//! C with every type known and every conversion explicit.
//!
//! What the front end does not understand is kept as [`Op::Unknown`], so a function's other loops can still be used.

mod expr;
mod stmt;
mod types;

pub use expr::{Binary, Expr, Op};
pub use stmt::{Directive, Kind, Loop, Stmt};
pub use types::{INT, LONG, Layout, Length, Record, SIZE, Type};

use std::collections::BTreeMap;
use std::ops::Range;

/// Why something stays on the host, as a clause such as "it calls `printf`".
pub type Why = String;

/// The number of a [`Variable`].
pub type VarId = usize;

#[derive(Clone)]
pub struct Variable {
    pub name: String,
    pub ty: Type,
    pub is_global: bool,
    /// Whether code elsewhere may reach it: it is static, or its address is taken.
    pub escapes: bool,
    /// C for its value at a place where it is in scope; `None` if nothing there tells it.
    pub text: Option<String>,
    /// The content of a small `const` array at file scope.
    pub table: Option<Expr>,
}

pub struct Function {
    pub name: String,
    pub parameters: Vec<VarId>,
    pub returns: Type,
    pub body: Stmt,
    /// Its parameters and locals.
    pub variables: Range<VarId>,
    /// Whether control may go where its statements' nesting does not show.
    pub has_jumps: bool,
    /// Whether it looks at `errno` or at floating-point exceptions, which kernels do not set.
    pub checks_math_errors: bool,
    /// Whether the program may look at the exception flags that its arithmetic raises.
    pub checks_float_flags: bool,
}

/// A translation unit.
#[derive(Default)]
pub struct Unit {
    pub variables: Vec<Variable>,
    pub functions: BTreeMap<String, Function>,
}
