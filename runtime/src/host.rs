//! Compiles a program's host version with `cc` and calls it.

use crate::cache::{Cache, digest};
use crate::error::{Doing, Error, Result, invalid};
use crate::executor::BuildReport;
use crate::memory::{Bindings, Memory};
use crate::program::{Program, Role, Statement};
use crate::value::{Value, Values};
use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::{self, Write as _};
use std::os::fd::{AsRawFd, FromRawFd};
use std::process::Command;
use std::time::Instant;

const OPTIONS: [&str; 8] = [
    "-O3",
    "-march=native",
    "-fPIC",
    "-fvisibility=hidden",
    "-Werror=implicit-function-declaration",
    "-Werror=incompatible-pointer-types",
    "-Werror=int-conversion",
    "-fdiagnostics-color=never",
];

/// Takes the buffers' addresses and then the parameters' bits.
type Entry = unsafe extern "C" fn(*const u64);

/// A program's [`HostVersion`](crate::HostVersion), compiled and tied to its bindings.
pub struct HostProgram<'a, 'm> {
    setup: Entry,
    run: Entry,
    words: Vec<u64>,
    report: BuildReport,
    bindings: &'a mut Bindings<'m>,
    _scratch: Vec<Memory<'static>>,
    _library: (libloading::Library, File),
}

impl<'a, 'm> HostProgram<'a, 'm> {
    /// Compiles the host version, or takes it from the cache.
    pub fn prepare(program: &Program, bindings: &'a mut Bindings<'m>, cache: &Cache) -> Result<Self> {
        let host = program.host.as_ref().ok_or_else(|| invalid!("{} has no host version", program.name))?;
        let (mut words, mut scratch) = (Vec::new(), Vec::new());
        for buffer in &program.buffers {
            let addresses = if buffer.role == Role::Scratch {
                scratch.push_mut(Memory::zeroed(buffer.bytes(&bindings.values)?)?).addresses()
            } else {
                bindings.addresses_of(buffer)?
            };
            words.push(addresses.start as u64);
        }
        words.extend(bindings.values.values().map(|value| match *value {
            Value::Int(value) => value as u64,
            Value::Float(value) => value.to_bits(),
        }));
        let entry = |name, statement| entry_source(name, statement, program, &bindings.values);
        let source =
            [host.source.clone(), entry("het_setup", &host.setup), entry("het_run", &host.run)].join("\n");
        let start = Instant::now();
        let (library, cached) = compile(&source, &host.options, cache)?;
        let file = memory_file(&library).doing("loading the host version")?;
        // SAFETY: the library was compiled from the source above, whose two entries have the type `Entry`.
        let loaded = unsafe {
            libloading::Library::new(format!("/proc/self/fd/{}", file.as_raw_fd())).and_then(|library| {
                Ok((*library.get::<Entry>(b"het_setup")?, *library.get::<Entry>(b"het_run")?, library))
            })
        };
        let (setup, run, library) =
            loaded.map_err(|error| Error::Build(format!("cannot load the host version: {error}")))?;
        let report = BuildReport { time: start.elapsed().into(), cached };
        Ok(Self { setup, run, words, report, bindings, _scratch: scratch, _library: (library, file) })
    }

    /// The first line of `cc --version`; `None` if there is no compiler.
    pub fn compiler() -> Option<String> {
        let version = output_of(Command::new("cc").arg("--version")).ok()?;
        String::from_utf8_lossy(&version).lines().next().map(String::from)
    }

    /// What compiling or loading it took.
    pub fn report(&self) -> BuildReport {
        self.report
    }

    /// Overwrites the start of an output's memory between runs.
    pub fn write(&mut self, buffer: &str, content: &[u8]) -> Result<()> {
        let target = self
            .bindings
            .memory
            .get_mut(buffer)
            .and_then(|memory| memory.bytes_mut().get_mut(..content.len()));
        target
            .ok_or_else(|| invalid!("no buffer `{buffer}` holds {} bytes", content.len()))?
            .copy_from_slice(content);
        Ok(())
    }

    /// Runs the statement that makes the inputs, if there is one.
    pub fn setup(&mut self) {
        // SAFETY: `words` is laid out as the entry reads it, and the memory that it points to is borrowed.
        unsafe { (self.setup)(self.words.as_ptr()) }
    }

    /// Runs the statement that computes the outputs, if there is one.
    pub fn run(&mut self) {
        // SAFETY: as in `setup`.
        unsafe { (self.run)(self.words.as_ptr()) }
    }
}

fn entry_source(name: &str, statement: &Option<Statement>, program: &Program, values: &Values) -> String {
    let mut source = format!(
        "union {name}_word {{ void *p; long i; double f; }};\n\
         __attribute__((visibility(\"default\"))) void {name}(const union {name}_word *het_words) {{\n"
    );
    let buffers =
        program.buffers.iter().map(|buffer| (format!("{} *{}", buffer.element.c_name(), buffer.name), 'p'));
    let values = values.iter().map(|(name, value)| match value {
        Value::Int(_) => (format!("long {name}"), 'i'),
        Value::Float(_) => (format!("double {name}"), 'f'),
    });
    for (index, (declaration, member)) in buffers.chain(values).enumerate() {
        let _ = writeln!(source, "{declaration} = het_words[{index}].{member};");
    }
    if let Some(Statement { code, origin }) = statement {
        if let Some((file, line)) = origin.rsplit_once(':') {
            let _ = writeln!(source, "#line {line} {file:?}");
        }
        let _ = writeln!(source, "{code};");
    }
    source + "}"
}

/// The shared library that `cc` makes of `source`, and whether it was in the cache.
fn compile(source: &str, options: &[String], cache: &Cache) -> Result<(Vec<u8>, bool)> {
    let folder = tempfile::tempdir().doing("making a temporary folder")?;
    let (input, output) = (folder.path().join("host.c"), folder.path().join("host.so"));
    fs::write(&input, format!("#line 1 \"host version\"\n{source}")).doing("writing the host version")?;
    let cc = || {
        let mut command = Command::new("cc");
        command.args(OPTIONS).arg(&input).args(options);
        command
    };
    // The preprocessed text and its macros cover the headers, the compiler's version and this processor.
    let expanded = output_of(cc().args(["-E", "-dD", "-P"]))?;
    let key = digest([expanded, OPTIONS.join(" ").into(), options.join(" ").into()]);
    if let Some(library) = cache.load(&key) {
        return Ok((library, true));
    }
    output_of(cc().args(["-shared", "-Wl,-z,defs", "-lm", "-o"]).arg(&output))?;
    let library = fs::read(output).doing("reading the compiled host version")?;
    cache.store(&key, &library);
    Ok((library, false))
}

fn output_of(cc: &mut Command) -> Result<Vec<u8>> {
    let output = cc.output().map_err(|error| {
        Error::Build(format!(
            "the host version needs a C compiler, but `cc` did not start ({error}); install gcc"
        ))
    })?;
    if !output.status.success() {
        let log = String::from_utf8_lossy(&output.stderr);
        return Err(Error::Build(format!("the host version does not compile:\n{}", log.trim_end())));
    }
    Ok(output.stdout)
}

/// A file that is in no folder, so that it loads even where /tmp is mounted `noexec`.
fn memory_file(content: &[u8]) -> io::Result<File> {
    // SAFETY: the name is a C string, and a descriptor that the call returns belongs to nothing else.
    let mut file = unsafe {
        match libc::memfd_create(c"host version".as_ptr(), libc::MFD_CLOEXEC) {
            -1 => return Err(io::Error::last_os_error()),
            descriptor => File::from_raw_fd(descriptor),
        }
    };
    file.write_all(content)?;
    Ok(file)
}
