//! A region's original statements as a function of C, which is a workload's host version.

use super::program::Builder;
use super::writer::{Module, Writer};
use hetregion::start_name;
use hetruntime::{HostVersion, Statement};
use std::collections::BTreeSet;

/// Makes C of the OpenCL C that the writer speaks.
const PRELUDE: &str = "\
#include <stdlib.h>
#include <tgmath.h>
#define global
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
    let Writer { used_bases, code, .. } = writer;
    for base in used_bases {
        parameters.push(module.declare_base(base));
        arguments.push(format!(
            "(void *)((char *){0} - {1})",
            module.base_names[base],
            start_name(&module.base_names[base])
        ));
    }
    let source = format!(
        "{PRELUDE}\n{}static void region({}) {{\n{prologue}{code}}}\n",
        module.definitions(),
        parameters.join(", ")
    );
    let run = Statement { code: format!("region({})", arguments.join(", ")), origin: String::new() };
    HostVersion { source, options: vec!["-fsigned-char".into()], setup: None, run: Some(run) }
}
