//! A plan as a program of the runtime.

use super::kernel::Parts;
use super::writer::Module;
use crate::analysis::{Piece, atom_name, formula};
use crate::front::Source;
use crate::ir::{Type, VarId, Why};
use crate::target::Target;
use hetregion::{AtomId, Poly, length_name};
use hetruntime::{Action, Arg, Buffer, Code, Counter, Expr, Launch, Program, Role, Step};
use std::collections::{BTreeMap, BTreeSet};

/// A buffer of one element, which holds a variable between kernels.
#[derive(Clone)]
pub struct Cell {
    pub name: String,
    pub kind: hetruntime::Type,
}

/// How a word or a cell holds a number.
pub fn kind_of(ty: &Type) -> hetruntime::Type {
    match ty {
        Type::Float => hetruntime::Type::Float,
        Type::Double => hetruntime::Type::Double,
        _ => hetruntime::Type::Long,
    }
}

pub fn expr(text: &str) -> Result<Expr, Why> {
    text.parse().map_err(|_| "its bounds are too intricate".into())
}

pub struct Builder<'r> {
    pub module: Module<'r>,
    source: &'r Source,
    pub cells: BTreeMap<VarId, Cell>,
    /// The variables that kernels take by value.
    pub passed: BTreeSet<VarId>,
    pub scratch: Vec<Buffer>,
    kernels: String,
    kernel_count: usize,
}

impl<'r> Builder<'r> {
    pub fn new(module: Module<'r>, source: &'r Source) -> Self {
        let (cells, passed, scratch, kernels, kernel_count) = Default::default();
        Self { module, source, cells, passed, scratch, kernels, kernel_count }
    }

    pub(super) fn kernel_name(&mut self, at: usize) -> String {
        self.kernel_count += 1;
        format!("k{}_line{}", self.kernel_count, self.source.file_and_line(at).1)
    }

    pub(super) fn cell(&mut self, variable: VarId) -> Result<Cell, Why> {
        let described = &self.module.variables[variable];
        if !described.ty.is_number() {
            return Err(format!("the pointer `{}` changes, and is needed afterwards", described.name));
        }
        let name =
            format!("{}cell{}", super::names::Names::default().fresh(&described.name), self.cells.len());
        Ok(self.cells.entry(variable).or_insert(Cell { name, kind: kind_of(&described.ty) }).clone())
    }

    pub fn program(&mut self, name: String, pieces: &[Piece<'r>], target: &Target) -> Result<Program, Why> {
        let steps = self.steps(pieces, &[])?;
        let mut text =
            format!("#pragma OPENCL FP_CONTRACT {}\n", if target.may_contract { "ON" } else { "OFF" });
        text += "#ifdef cl_khr_fp64\n#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n#endif\n";
        for kind in ["base", "extended"].iter().filter(|_| self.module.has_long_atomics) {
            text += &format!("#pragma OPENCL EXTENSION cl_khr_int64_{kind}_atomics : enable\n");
        }
        text += &format!("\n{}{}", self.module.definitions(), self.kernels);
        let options = "-w -cl-fp32-correctly-rounded-divide-sqrt".into();
        let mut buffers = Vec::new();
        for (base, name) in self.module.base_names.iter().enumerate() {
            buffers.push(Buffer::new(name, self.element(base), expr(&length_name(name))?, Role::InOut));
        }
        for cell in self.cells.values() {
            buffers.push(Buffer::new(&cell.name, cell.kind, expr("1")?, Role::InOut));
        }
        buffers.append(&mut self.scratch);
        Ok(Program { buffers, steps, alignment: 1, ..Program::new(name, Code::Source { text, options }) })
    }

    /// The one type of number that a base holds, so that results can be compared; else bytes.
    fn element(&self, base: usize) -> hetruntime::Type {
        fn numbers(ty: &Type) -> Vec<&Type> {
            if ty.leaf().fields().is_empty() {
                vec![ty.leaf()]
            } else {
                ty.leaf().fields().iter().flat_map(|field| numbers(&field.ty)).collect()
            }
        }
        let touches = self.module.trace.touches.iter().filter(|touch| touch.access.base == base);
        let mut types: Vec<_> = touches.flat_map(|touch| numbers(&touch.ty)).collect();
        types.dedup();
        match types[..] {
            [only] if only.is_float() => kind_of(only),
            [Type::Int(int)] => super::names::int_name(*int).parse().unwrap_or(hetruntime::Type::Uchar),
            _ => hetruntime::Type::Uchar,
        }
    }

    fn steps(&mut self, pieces: &[Piece<'r>], counters: &[AtomId]) -> Result<Vec<Step>, Why> {
        let mut steps = Vec::new();
        for piece in pieces {
            match piece {
                Piece::Kernel(kernel) => {
                    for parts in self.kernel(kernel)? {
                        steps.push(self.launch(parts)?.into());
                    }
                }
                Piece::Repeat(inner, body) => {
                    let (trace, count) = (self.module.trace, self.module.trace.count(inner));
                    let text = |value: &Poly| {
                        formula(trace, value, counters).ok_or("its bounds are not known before it starts")
                    };
                    let (first, step, trips) = (text(&count.first)?, text(&count.step)?, text(&count.trips)?);
                    let to = expr(&format!("{first} + ({trips}) * ({step})"))?;
                    let counter = Some(Counter {
                        name: atom_name(count.counter),
                        from: expr(&first)?,
                        to,
                        by: expr(&step)?,
                    });
                    let body = self.steps(body, &[counters, &[count.counter]].concat())?;
                    steps.push(Action::Loop { counter, until: None, body }.into());
                }
            }
        }
        Ok(steps)
    }

    fn launch(&mut self, parts: Parts) -> Result<Launch, Why> {
        let Parts { name, parameters, prologue, code, global, local } = parts;
        let (declarations, arguments): (Vec<_>, Vec<_>) = parameters.into_iter().unzip();
        let prologue: String = prologue.iter().map(|line| format!("    {line}\n")).collect();
        let lines: Vec<_> = declarations.chunks(3).map(|line| line.join(", ")).collect();
        self.kernels +=
            &format!("kernel void {name}(\n    {}\n) {{\n{prologue}{code}}}\n\n", lines.join(",\n    "));
        let sizes = |texts: Vec<String>| texts.iter().map(|text| expr(text)).collect::<Result<Vec<_>, _>>();
        let args = arguments
            .iter()
            .map(|text| expr(text).map(Arg::Value).or_else(|why| text.parse().map_err(|_| why)))
            .collect::<Result<_, _>>()?;
        Ok(Launch { local: sizes(local)?, args: Some(args), ..Launch::new(name, sizes(global)?) })
    }
}
