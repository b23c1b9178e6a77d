//! A kernel's text, and its launch.

use super::expressions::integer;
use super::folding::{self, RUNS};
use super::names::int_name;
use super::program::{Builder, Cell};
use super::writer::Writer;
use crate::analysis::{Kernel, Use, atom_name, formula, intern};
use crate::ir::{Kind, Stmt, VarId, Why};
use hetregion::{Int, ON_CPU, Poly, start_name};
use std::collections::BTreeSet;

const WIDE: Int = Int { bits: 64, signed: true };

/// A kernel being put together.
#[derive(Default)]
pub struct Parts {
    pub name: String,
    /// Each declaration with its argument.
    pub parameters: Vec<(String, String)>,
    pub prologue: Vec<String>,
    pub code: String,
    pub global: Vec<String>,
    pub local: Vec<String>,
}

impl Parts {
    pub fn parameter(&mut self, declaration: String, argument: String) {
        intern(&mut self.parameters, (declaration, argument));
    }

    pub fn buffer(&mut self, element: &str, name: &str) {
        self.parameter(format!("global {element} *{name}"), name.into());
    }

    pub fn cell(&mut self, cell: &Cell) {
        self.buffer(cell.kind.name(), &cell.name);
    }
}

impl<'r> Builder<'r> {
    pub(super) fn kernel(&mut self, kernel: &Kernel<'r>) -> Result<Vec<Parts>, Why> {
        let at = kernel.dimensions.first().map_or(kernel.source[0].span.start, |dimension| dimension.0.at);
        let mut parts = Parts { name: self.kernel_name(at), ..Parts::default() };
        self.shape(kernel, &mut parts)?;
        let stored: Vec<_> = kernel
            .results
            .iter()
            .map(|&variable| Ok((variable, self.cell(variable)?)))
            .collect::<Result<_, Why>>()?;
        let folded = self.folded(kernel, &parts.name)?;
        let mut writer = Writer::new(&mut self.module, &kernel.atomics);
        writer.reductions = &kernel.reductions;
        if kernel.reductions.is_empty() {
            let beyond: Vec<_> =
                (0..kernel.dimensions.len()).map(|level| format!("index{level} >= count{level}")).collect();
            for (level, id) in (0..kernel.dimensions.len()).rev().enumerate() {
                writer.line(format!("const long index{level} = get_global_id({id});"));
            }
            if !beyond.is_empty() {
                writer.line(format!("if ({}) return;", beyond.join(" || ")));
            }
            iteration(&mut writer, kernel, &stored);
        } else {
            folding::start(&mut writer, &folded);
            writer.line(format!(
                "const long run = get_global_id(0), share = (count0 + {}) / {RUNS};",
                RUNS - 1
            ));
            let head = "for (long index0 = run * share; index0 < min(count0, (run + 1) * share); index0++)";
            writer.braces(head, "", |writer| iteration(writer, kernel, &stored));
            folding::save(&mut writer, &folded, "run", &mut parts);
        }
        stored.iter().for_each(|(_, cell)| parts.cell(cell));

        let declared_inside = kernel.body.iter().chain(&kernel.declarations).flat_map(|stmt| stmt.declared());
        let counters = kernel.dimensions.iter().map(|dimension| dimension.1);
        let declared: BTreeSet<_> =
            declared_inside.chain(counters).chain(folded.iter().map(|part| part.variable)).collect();
        let free: Vec<_> = writer.used_variables.difference(&declared).copied().collect();
        let free: Vec<_> = free
            .into_iter()
            .map(|variable| (variable, writer.variable(variable), writer.declaration(variable)))
            .collect();
        let Writer { used_bases, code, .. } = writer;
        parts.code = code;
        used_bases
            .into_iter()
            .for_each(|base| self.pass_base(base, kernel.unaliased.contains(&base), &mut parts));
        free.into_iter().try_for_each(|(variable, name, declaration)| {
            self.supply(kernel, variable, (&name, declaration), &mut parts)
        })?;
        let combining = folding::combine(&mut self.module, &folded, &parts.name);
        Ok([parts].into_iter().chain(combining).collect())
    }

    /// Passes the iterations of each dimension, and sizes the launch.
    fn shape(&self, kernel: &Kernel, parts: &mut Parts) -> Result<(), Why> {
        let trace = self.module.trace;
        let counters: Vec<_> =
            kernel.launched_in.iter().map(|launching| trace.count(launching.0).counter).collect();
        let text = |value: &Poly| {
            formula(trace, value, &counters).ok_or("its bounds are not known before it starts")
        };
        for (level, (inner, _)) in kernel.dimensions.iter().enumerate() {
            let count = trace.count(inner);
            for (name, value) in [("first", &count.first), ("step", &count.step)]
                .into_iter()
                .filter(|part| part.1.as_constant().is_none())
            {
                parts.parameter(format!("long {name}{level}"), text(value)?);
            }
            parts.parameter(format!("long count{level}"), text(&count.trips)?);
            parts.global.insert(0, text(&count.trips)?);
        }
        // A CPU spreads whole groups over its cores, so heavy work items need small groups.
        let is_heavy = !kernel.reductions.is_empty() || kernel.source[0].depth() > 1;
        let local = match kernel.dimensions.len() {
            0 => vec!["1".into()],
            1 if is_heavy => vec![format!("{ON_CPU} ? 8 : 64")],
            1 => vec![format!("{ON_CPU} ? 512 : 128")],
            dimensions => ["32", "4", "1"][..dimensions].iter().map(|&size| size.into()).collect(),
        };
        match (kernel.dimensions.len(), kernel.reductions.len()) {
            (0, _) => parts.global = vec!["1".into()],
            (_, 1..) => parts.global = vec![RUNS.to_string()],
            _ => {}
        }
        parts.local = local;
        Ok(())
    }

    fn pass_base(&mut self, base: usize, is_unaliased: bool, parts: &mut Parts) {
        let (name, declaration) = (self.module.base_names[base].clone(), self.module.declare_base(base));
        parts.parameter(
            format!("global char *{}{name}bytes", if is_unaliased { "restrict " } else { "" }),
            name.clone(),
        );
        parts.parameter(format!("long {name}offset"), format!("offset({name})"));
        parts.parameter(format!("long {}", start_name(&name)), start_name(&name));
        parts.prologue.push(format!(
            "{declaration} = (global void *)({name}bytes + ({name}offset - {}));",
            start_name(&name)
        ));
    }

    /// Gives a kernel a variable that it uses and does not declare.
    fn supply(
        &mut self,
        kernel: &Kernel,
        variable: VarId,
        (name, declaration): (&str, String),
        parts: &mut Parts,
    ) -> Result<(), Why> {
        let (instance, described) = (self.module.instance, &self.module.variables[variable]);
        let first_use = instance.first_use(kernel.body.iter().copied(), variable);
        if let Some((inner, _)) = kernel.launched_in.iter().find(|launching| launching.1 == variable) {
            parts.parameter(declaration, atom_name(self.module.trace.count(inner).counter));
        } else if !instance.is_register(variable, &described.ty) {
            return Err(format!("its kernels would have to share the local `{}`", described.name));
        } else if !instance.inner.contains(&variable) && !instance.assigned.contains(&variable) {
            parts.parameter(declaration, name.into());
            self.passed.insert(variable);
        } else if first_use == Use::Reads || first_use != Use::Kills && kernel.results.contains(&variable) {
            let cell = self.cell(variable)?;
            parts.cell(&cell);
            parts.prologue.push(format!("{declaration} = *{};", cell.name));
        } else {
            parts.prologue.push(declaration + ";");
        }
        Ok(())
    }
}

/// One iteration: its counters, its body, and the results if it is the last.
fn iteration(writer: &mut Writer, kernel: &Kernel, stored: &[(VarId, Cell)]) {
    let trace = writer.module.trace;
    let counter_at = |level: usize, index: &str| {
        let count = trace.count(kernel.dimensions[level].0);
        let [first, step] =
            [("first", &count.first), ("step", &count.step)].map(|(name, value)| match value.as_constant() {
                Some(constant) => integer(WIDE.wrap(constant), WIDE),
                None => format!("{name}{level}"),
            });
        let moved = if step == "1L" { format!("{index}{level}") } else { format!("{index}{level} * {step}") };
        if first == "0L" { moved } else { format!("{first} + {moved}") }
    };
    for (level, (_, counter)) in kernel.dimensions.iter().enumerate() {
        let declaration = writer.declaration(*counter);
        writer.line(format!("const {declaration} = {};", counter_at(level, "index")));
    }
    for stmt in needed_declarations(kernel) {
        writer.statement(stmt);
    }
    match &kernel.body[..] {
        statements if kernel.dimensions.is_empty() => {
            statements.iter().for_each(|stmt| writer.statement(stmt))
        }
        [body] if body.continues() => writer.braces("do", " while (0);", |writer| writer.body(body)),
        statements => statements.iter().for_each(|body| writer.body(body)),
    }
    let store = |writer: &mut Writer| {
        for (variable, cell) in stored {
            let value = match (
                kernel.dimensions.iter().position(|dimension| dimension.1 == *variable),
                writer.module.variables[*variable].ty.int(),
            ) {
                (Some(level), Some(int)) => format!("({})({})", int_name(int), counter_at(level, "count")),
                _ => writer.variable(*variable),
            };
            writer.line(format!("*{} = {value};", cell.name));
        }
    };
    let is_last: Vec<_> =
        (0..kernel.dimensions.len()).map(|level| format!("index{level} == count{level} - 1")).collect();
    if is_last.is_empty() || stored.is_empty() {
        store(writer)
    } else {
        writer.braces(&format!("if ({})", is_last.join(" && ")), "", store)
    }
}

fn needed_declarations<'r>(kernel: &Kernel<'r>) -> Vec<&'r Stmt> {
    let mut needed: Vec<&Stmt> = Vec::new();
    for &stmt in kernel.declarations.iter().rev() {
        let Kind::Declare(variable, _) = stmt.kind else { continue };
        if kernel
            .body
            .iter()
            .chain(&needed)
            .flat_map(|user| user.exprs())
            .any(|expr| expr.as_var() == Some(variable))
        {
            needed.insert(0, stmt);
        }
    }
    needed
}
