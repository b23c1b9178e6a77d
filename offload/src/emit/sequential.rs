//! A region's original statements as a function of C, which is a workload's host version.

use super::program::Builder;
use super::writer::{Module, Writer};
use crate::ir::Expr;
use hetregion::start_name;
use hetruntime::{HostVersion, Statement};
use std::collections::BTreeSet;

/// Makes C of the OpenCL C that the writer speaks.
const PRELUDE: &str = "\
#include <stdlib.h>
#include <tgmath.h>
#define global
/* The inputs must stay as unknown to cc as they are in the program. */
#ifdef __clang__
#define APART __attribute__((noinline))
#else
#define APART __attribute__((noipa))
#endif
#define abs(x) _Generic((x), long: labs, default: abs)(x)
#define popcount(x) __builtin_popcountl(x)
#define clz(x) (__builtin_clzl(x) - (64 - 8 * (int)sizeof(x)))
typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned uint;
typedef unsigned long ulong;
";

pub fn host_version(builder: &mut Builder) -> HostVersion {
    let Module { instance, trace, variables, .. } = builder.module;
    let (mut module, no_atomics) = (Module::new(instance, trace, variables), BTreeSet::new());
    let mut writer = Writer::new(&mut module, &no_atomics);
    writer.body(&instance.body);
    let (mut parameters, mut arguments, mut prologue) = (Vec::new(), Vec::new(), String::new());
    for &variable in writer.used_variables.clone().difference(&instance.inner) {
        let (name, declaration) = (writer.variable(variable), writer.declaration(variable));
        if let Some(cell) = builder.cells.get(&variable) {
            prologue += &format!("    {declaration} = *{};\n", cell.name);
            writer.line(format!("*{} = {name};", cell.name));
            parameters.push(format!("{} *{}", cell.kind.name(), cell.name));
            arguments.push(cell.name.clone());
        } else if instance.assigned.contains(&variable) {
            prologue += &format!("    {declaration};\n");
        } else {
            builder.passed.insert(variable);
            parameters.push(declaration);
            arguments.push(name);
        }
    }
    // `cc` sees the content of the program's constant tables, so it must see it here.
    for (&variable, base) in &trace.variable_bases {
        let is_literal = |table: &&Expr| table.is_pure() && table.all().all(|part| !part.is_place());
        if let Some(table) = variables[variable].table.as_ref().filter(is_literal)
            && writer.used_bases.remove(base)
        {
            let (leaf, content) = (writer.module.types.leaf(&table.ty), writer.initialiser(table));
            let (name, length) = (
                &writer.module.base_names[*base],
                table.ty.size().unwrap_or(0) / table.ty.leaf().size().unwrap_or(1),
            );
            prologue += &format!(
                "    static const {leaf} {name}table[{length}] = {content};\n    {leaf} *{name} = (void *){name}table;\n"
            );
        }
    }
    let Writer { used_bases, code, .. } = writer;
    for base in used_bases {
        // A capture's written arrays overlap no others, which `cc` often knows in the program too.
        parameters.push(module.declare_base(base).replace('*', "*restrict "));
        arguments.push(format!(
            "(void *)((char *){0} - {1})",
            module.base_names[base],
            start_name(&module.base_names[base])
        ));
    }
    let source = format!(
        "{PRELUDE}\n{}static APART void region({}) {{\n{prologue}{code}}}\n",
        module.definitions(),
        parameters.join(", ")
    );
    let run = Statement { code: format!("region({})", arguments.join(", ")), origin: String::new() };
    HostVersion { source, options: vec!["-fsigned-char".into()], setup: None, run: Some(run) }
}
