//! Writes one call as a workload: a manifest, the kernels, the host version and the inputs.

use crate::description::ON_CPU;
use hetruntime::{Action, Arg, Bindings, Code, Expr, Program, Role, Step};
use std::path::Path;
use std::{fs, io};
use toml::{Table, Value};

/// The manifest's name in its folder.
pub const MANIFEST: &str = "workload.toml";

fn table<const N: usize>(entries: [(&str, Value); N]) -> Value {
    Value::Table(entries.into_iter().map(|(key, value)| (key.to_owned(), value)).collect())
}

fn texts(exprs: &[Expr]) -> Value {
    Vec::from_iter(exprs.iter().map(Expr::to_string)).into()
}

fn steps(all: &[Step]) -> Value {
    let argument = |arg: &Arg| match arg {
        Arg::Value(value) => value.to_string(),
        Arg::Offset(buffer) => format!("offset({buffer})"),
        Arg::Local(bytes) => format!("local({bytes})"),
    };
    let step = |step: &Step| match &step.action {
        Action::Launch(launch) => table([
            ("kernel", launch.kernel.as_str().into()),
            ("global", texts(&launch.global)),
            ("local", texts(&launch.local)),
            ("args", Vec::from_iter(launch.args.iter().flatten().map(argument)).into()),
        ]),
        Action::Loop { counter: Some(counter), until: None, body } => {
            let [from, to, by] =
                [&counter.from, &counter.to, &counter.by].map(|bound| bound.to_string().into());
            table([
                ("for", counter.name.as_str().into()),
                ("from", from),
                ("to", to),
                ("by", by),
                ("steps", steps(body)),
            ])
        }
        _ => unreachable!("hetcc generates only launches and counted loops"),
    };
    Value::Array(all.iter().map(step).collect())
}

fn variants() -> Value {
    let variant = |devices: &[&str], on_cpu: i64| {
        table([("devices", devices.to_vec().into()), ("defines", table([(ON_CPU, on_cpu.into())]))])
    };
    table([("hetcc-cpu", variant(&["cpu"], 1)), ("hetcc", variant(&["gpu", "fpga"], 0))])
}

/// A manifest with the variants of every capture but no content, to plan with before the program has run.
pub fn outline(description: &str, size: i64, quick_size: i64) -> String {
    let nothing = table([("type", "int".into()), ("length", 1.into()), ("role", "out".into())]);
    let manifest = table([
        ("description", description.into()),
        ("sizes", size.into()),
        ("quick_sizes", quick_size.into()),
        ("buffers", table([("nothing", nothing)])),
        ("host", table([("run", "0".into())])),
        ("steps", vec![table([("clear", "nothing".into())])].into()),
        ("variants", variants()),
    ]);
    toml::to_string(&manifest).expect("a table of numbers and strings is TOML")
}

pub(crate) fn write(folder: &Path, program: &Program, bindings: &Bindings) -> io::Result<()> {
    let (Code::Source { text, options }, Some(host)) = (&program.code, &program.host) else {
        return Err(io::Error::other("build the program with `hetcc --capturable`"));
    };
    let addresses = |name: &str| bindings.memory.get(name).map_or(0..0, |memory| memory.addresses());
    for written in program.buffers.iter().filter(|buffer| buffer.role.is_output()) {
        let meets = |other: &str| {
            addresses(other).start < addresses(&written.name).end
                && addresses(&written.name).start < addresses(other).end
        };
        if program.buffers.iter().any(|other| other.name != written.name && meets(&other.name)) {
            return Err(io::Error::other("its arrays overlap, which a manifest cannot say"));
        }
    }
    fs::create_dir_all(folder)?;
    let mut buffers = Table::new();
    for buffer in &program.buffers {
        let role = Value::try_from(buffer.role).map_err(io::Error::other)?;
        let mut entry = table([
            ("type", buffer.element.name().into()),
            ("length", buffer.length.to_string().into()),
            ("role", role),
        ]);
        if let (Role::In | Role::InOut, Some(memory), Value::Table(entry)) =
            (buffer.role, bindings.memory.get(&buffer.name), &mut entry)
        {
            let file = format!("{}.bin", buffer.name);
            fs::write(folder.join(&file), memory.bytes())?;
            entry.insert("file".into(), file.into());
        }
        buffers.insert(buffer.name.clone(), entry);
    }
    let file = program.name.rsplit_once(':').map_or("", |(file, _)| file);
    let manifest = table([
        ("name", Path::new(file).file_stem().unwrap_or_default().to_string_lossy().as_ref().into()),
        ("description", format!("The loops at {}, compiled by hetcc", program.name).into()),
        ("source", "kernels.cl".into()),
        ("options", options.as_str().into()),
        ("sizes", vec![1].into()),
        (
            "parameters",
            Value::Table(
                bindings
                    .values
                    .iter()
                    .map(|(name, value)| (name.clone(), value.to_string().into()))
                    .collect(),
            ),
        ),
        ("buffers", buffers.into()),
        (
            "host",
            table([
                ("source", "host.c".into()),
                ("options", host.options.join(" ").into()),
                ("run", host.run.as_ref().map_or("", |run| &run.code).into()),
            ]),
        ),
        ("steps", steps(&program.steps)),
        ("variants", variants()),
    ]);
    fs::write(folder.join("kernels.cl"), text)?;
    fs::write(folder.join("host.c"), &host.source)?;
    fs::write(folder.join(MANIFEST), toml::to_string_pretty(&manifest).map_err(io::Error::other)?)
}
