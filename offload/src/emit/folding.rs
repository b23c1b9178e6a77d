//! Reductions: each work item folds a run of iterations, and two small kernels combine the runs in order.

use super::expressions::{float, integer};
use super::kernel::Parts;
use super::program::{Builder, Cell, expr};
use super::writer::{Module, Writer};
use crate::analysis::{Fold, Kernel};
use crate::ir::{Binary, Type, VarId, Why};
use hetruntime::{Buffer, Role};
use std::collections::BTreeSet;

const FAN_IN: usize = 128;
/// The same on every device, so that a sum is rounded alike on all.
pub const RUNS: usize = FAN_IN * FAN_IN;

pub struct Folded {
    pub variable: VarId,
    fold: Fold,
    cell: Cell,
    /// The buffer of the runs' values, and then of their groups'.
    values: String,
    /// The same for whether a run has replaced all that came before it.
    flags: Option<String>,
}

impl Builder<'_> {
    pub(super) fn folded(&mut self, kernel: &Kernel, name: &str) -> Result<Vec<Folded>, Why> {
        let mut all = Vec::new();
        for reduction in &kernel.reductions {
            let cell = self.cell(reduction.variable)?;
            let values = format!("{}_{name}", cell.name);
            let flags =
                matches!(reduction.fold, Fold::Last | Fold::TakeUnless(_)).then(|| format!("{values}_seen"));
            for (name, element) in [(&values, cell.kind)]
                .into_iter()
                .chain(flags.iter().map(|flags| (flags, hetruntime::Type::Int)))
            {
                self.scratch.push(Buffer::new(
                    name,
                    element,
                    expr(&(RUNS + FAN_IN).to_string())?,
                    Role::Scratch,
                ));
            }
            all.push(Folded { variable: reduction.variable, fold: reduction.fold, cell, values, flags });
        }
        Ok(all)
    }
}

fn identity(fold: Fold, ty: &Type) -> String {
    let is_max = matches!(fold, Fold::TakeIf(Binary::Greater | Binary::AtLeast));
    match (fold, ty.int()) {
        (Fold::Operator(Binary::Multiply | Binary::And), _) => "1".into(),
        (Fold::Operator(Binary::BitAnd), Some(int)) => integer(int.wrap(-1), int),
        (Fold::Operator(Binary::Add), None) => float(-0.0, ty),
        (Fold::TakeIf(_), Some(int)) => integer(if is_max { int.range().low } else { int.range().high }, int),
        (Fold::TakeIf(_), None) => if is_max { "-INFINITY" } else { "INFINITY" }.into(),
        (Fold::Function(_) | Fold::TakeUnless(_), _) => "NAN".into(),
        _ => "0".into(),
    }
}

/// Declares the variables as they are before any iteration.
pub fn start(writer: &mut Writer, folded: &[Folded]) {
    for part in folded {
        let (name, declaration) = (writer.variable(part.variable), writer.declaration(part.variable));
        writer.line(format!(
            "{declaration} = {};",
            identity(part.fold, &writer.module.variables[part.variable].ty)
        ));
        part.flags.iter().for_each(|_| writer.line(format!("int {name}seen = 0;")));
    }
}

/// Stores the variables as the run with this number.
pub fn save(writer: &mut Writer, folded: &[Folded], run: &str, parts: &mut Parts) {
    for part in folded {
        let name = writer.variable(part.variable);
        writer.line(format!("{}[{run}] = {name};", part.values));
        part.flags.iter().for_each(|flags| writer.line(format!("{flags}[{run}] = {name}seen;")));
        pass_runs(part, parts);
    }
}

fn pass_runs(part: &Folded, parts: &mut Parts) {
    parts.buffer(part.cell.kind.name(), &part.values);
    part.flags.iter().for_each(|flags| parts.buffer("int", flags));
}

/// Folds the run with the number `run` into the variables.
fn fold_in(writer: &mut Writer, folded: &[Folded]) {
    for part in folded {
        let name = writer.variable(part.variable);
        let new = format!(
            "({}){}[run]",
            writer.module.types.leaf(&writer.module.variables[part.variable].ty),
            part.values
        );
        let seen = part.flags.as_ref().map_or(String::new(), |flags| format!("{flags}[run]"));
        let test = match part.fold {
            Fold::Operator(op) => Err(format!("{name} {} {new}", op.syntax().0)),
            Fold::Function(function) => Err(format!("{function}({name}, {new})")),
            Fold::TakeIf(op) => Ok(format!("{new} {} {name}", op.syntax().0)),
            // A run that met no NaN and still is one had no iterations.
            Fold::TakeUnless(op) => {
                Ok(format!("{seen} || (!isnan({new}) && !({new} {} {name}))", op.syntax().0))
            }
            Fold::Last => Ok(seen.clone()),
            Fold::With(_) => continue,
        };
        match test {
            Err(combined) => writer.line(format!("{name} = {combined};")),
            Ok(test) => writer.braces(&format!("if ({test})"), "", |writer| {
                for taken in folded.iter().filter(|other| {
                    other.variable == part.variable || other.fold == Fold::With(part.variable)
                }) {
                    let name = writer.variable(taken.variable);
                    writer.line(format!("{name} = {}[run];", taken.values));
                }
                part.flags.iter().for_each(|_| writer.line(format!("{name}seen |= {seen};")));
            }),
        }
    }
}

/// The kernels that follow the one called `name`.
pub fn combine(module: &mut Module, folded: &[Folded], name: &str) -> Vec<Parts> {
    let stage = |is_last: bool| {
        let (suffix, items, group) = if is_last { ("result", 1, 1) } else { ("groups", FAN_IN, 32) };
        let mut parts = Parts {
            name: format!("{name}_{suffix}"),
            global: vec![items.to_string()],
            local: vec![group.to_string()],
            ..Parts::default()
        };
        let no_atomics = BTreeSet::new();
        let mut writer = Writer::new(module, &no_atomics);
        start(&mut writer, folded);
        let cells: Vec<_> = folded
            .iter()
            .filter(|_| is_last)
            .map(|part| (writer.variable(part.variable), &part.cell))
            .collect();
        cells.iter().for_each(|(name, cell)| writer.line(format!("{name} = *{};", cell.name)));
        writer.line(format!(
            "const long first = {};",
            if is_last { RUNS.to_string() } else { format!("get_global_id(0) * {FAN_IN}") }
        ));
        writer.braces(&format!("for (long run = first; run < first + {FAN_IN}; run++)"), "", |writer| {
            fold_in(writer, folded)
        });
        for (name, cell) in &cells {
            writer.line(format!("*{} = {name};", cell.name));
            parts.cell(cell);
        }
        if is_last {
            folded.iter().for_each(|part| pass_runs(part, &mut parts))
        } else {
            save(&mut writer, folded, &format!("{RUNS} + get_global_id(0)"), &mut parts)
        }
        Parts { code: writer.code, ..parts }
    };
    [false, true].into_iter().filter(|_| !folded.is_empty()).map(stage).collect()
}
