//! Runs `cc`. Whatever goes wrong on the way through hetcc, `cc` gets the user's own command in the end.

mod arguments;
mod capture;

pub use capture::{capture, preprocess};

use crate::target::Target;
use crate::translation::{Translation, translate};
use anyhow::{Context, Result, ensure};
use arguments::{Arguments, HELP, Role};
use hetcore::text::printable;
use std::ffi::OsString;
use std::io::{Write, stderr, stdout};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::{env, fs};

const LIBRARY: &str = "libhetmeter.so.0";
const INSTALL: &str = "install with scripts/install, or set HET_LIBRARY to its path";
/// Set for `cc`, in case that is hetcc again.
const INSIDE: &str = "HETCC_INSIDE";

/// Where the library that built programs load is installed: `$HET_LIBRARY`, where the install script puts it,
/// or where cargo builds it.
fn library() -> Option<PathBuf> {
    let named = env::var_os("HET_LIBRARY").filter(|path| !path.is_empty()).map(PathBuf::from);
    let folder = env::current_exe().ok()?.parent()?.to_owned();
    let near = [&format!("../lib/{LIBRARY}"), "deps/libhetcapi.so"].map(|place| folder.join(place));
    named.into_iter().chain(near).find_map(|path| path.canonicalize().ok())
}

fn cc() -> Command {
    let mut command =
        Command::new(env::var_os("HETCC_CC").filter(|name| !name.is_empty()).unwrap_or("cc".into()));
    command.env(INSIDE, "1");
    command
}

fn succeeded(command: &mut Command) -> Option<Output> {
    command.stdin(Stdio::null()).output().ok().filter(|output| output.status.success())
}

fn first_error(output: &Output) -> String {
    let log = String::from_utf8_lossy(&output.stderr);
    log.lines().find(|line| line.contains("error") || line.contains("undefined")).unwrap_or_default().into()
}

fn say(message: &str) {
    let _ = writeln!(stderr(), "{}", printable(message));
}

/// Does what `cc` does with these arguments, and returns its exit code. May replace the process by `cc`.
pub fn run(given: Vec<OsString>) -> Result<u8> {
    ensure!(env::var_os(INSIDE).is_none(), "the C compiler is hetcc itself; set HETCC_CC to gcc or clang");
    if given.iter().any(|argument| argument == "--help") {
        let _ = stdout().write_all(HELP.as_bytes());
        return Ok(0);
    }
    let arguments = Arguments::parse(given)?;
    if let Some(code) = build(&arguments)? {
        return Ok(code);
    }
    let error = cc().args(arguments.all.iter().map(|argument| &argument.0)).exec();
    Err(error).with_context(|| {
        format!("cannot run {}; install gcc, or name a compiler in HETCC_CC", cc().get_program().display())
    })
}

/// `None` leaves the command to `cc`.
fn build(arguments: &Arguments) -> Result<Option<u8>> {
    let explain = |why: &str| {
        arguments
            .sources()
            .filter(|_| arguments.explains)
            .for_each(|source| say(&format!("{}: left to cc: {why}", source.display())))
    };
    if let Some(argument) = &arguments.untouched_by {
        explain(&format!("the command has {argument}"));
        return Ok(None);
    }
    let installed = library();
    let translations = match translate_all(arguments, installed.as_deref().unwrap_or(Path::new(LIBRARY))) {
        Ok(translations) => translations,
        Err(why) => {
            explain(&why);
            return Ok(None);
        }
    };
    for (source, translation) in arguments.sources().zip(&translations) {
        translation.explanations.iter().filter(|_| arguments.explains).for_each(|line| say(line));
        arguments.kernel_folder.iter().try_for_each(|folder| write_kernels(folder, source, translation))?;
    }
    if translations.iter().all(|translation| translation.text.is_none()) {
        return Ok(None);
    }
    if installed.is_none() {
        say(&format!(
            "hetcc: {LIBRARY} is not installed beside hetcc, and without it programs stay on the host; {INSTALL}"
        ));
    }
    Ok(compile(arguments, &translations).map(|()| 0).inspect_err(|error| explain(&format!("{error:#}"))).ok())
}

fn translate_all(arguments: &Arguments, library: &Path) -> Result<Vec<Translation>, String> {
    let preprocess = |rest: &[&std::ffi::OsStr]| {
        succeeded(cc().args(arguments.with(&[Role::Flag])).args(["-w", "-E"]).args(rest))
            .map(|output| output.stdout)
    };
    if arguments.sources().next().is_none() {
        return Ok(Vec::new());
    }
    let (macros, texts) = std::thread::scope(|scope| {
        let macros = scope.spawn(|| preprocess(&["-dM", "-xc", "/dev/null"].map(AsRef::as_ref)));
        let texts: Option<Vec<_>> =
            arguments.sources().map(|source| preprocess(&[source.as_ref()])).collect();
        macros.join().ok().flatten().zip(texts).ok_or("it does not preprocess")
    })?;
    let flags: Vec<_> =
        arguments.with(&[Role::Flag]).map(|flag| flag.to_string_lossy().into_owned()).collect();
    let target = Target::new(&String::from_utf8_lossy(&macros), &flags)?;
    let target = Target {
        needs_exact_math: arguments.needs_exact_math,
        keeps_host_version: arguments.is_capturable,
        ..target
    };
    texts
        .into_iter()
        .map(|text| translate(text, &target, library).ok_or("hetcc failed on it; please report this".into()))
        .collect()
}

fn write_kernels(folder: &Path, source: &Path, translation: &Translation) -> Result<()> {
    for ([first, last], text) in &translation.kernels {
        let path =
            folder.join(format!("{}-{first}-{last}.cl", source.file_stem().unwrap_or_default().display()));
        fs::create_dir_all(folder)
            .and_then(|()| fs::write(&path, text))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

/// Builds from the rewritten texts. Diagnostics and dependency files come from the originals, which still have
/// their macros and comments.
fn compile(arguments: &Arguments, translations: &[Translation]) -> Result<()> {
    let (folder, mut translations) = (tempfile::tempdir()?, translations.iter().enumerate());
    let mut rewritten = cc();
    for (argument, role) in arguments.all.iter().filter(|argument| argument.1 != Role::Dependencies) {
        match (*role == Role::Source).then(|| translations.next()).flatten() {
            Some((number, Translation { text: Some(text), .. })) => {
                // `cc` names its output after the file.
                let folder = folder.path().join(number.to_string());
                let path =
                    folder.join(Path::new(argument).with_extension("i").file_name().unwrap_or_default());
                fs::create_dir(folder).and_then(|()| fs::write(&path, text))?;
                rewritten.arg(path)
            }
            _ => rewritten.arg(argument),
        };
    }
    let mut check = cc();
    check
        .args(arguments.with(&[Role::Flag, Role::Source, Role::Dependencies, Role::Output, Role::Stage]))
        .arg("-fsyntax-only");
    let checked = check.stdin(Stdio::null()).output()?;
    ensure!(checked.status.success(), "it has errors: {}", first_error(&checked));
    let built = rewritten.arg("-w").stdin(Stdio::null()).output()?;
    ensure!(built.status.success(), "the rewritten text does not build: {}", first_error(&built));
    let _ = (stderr().write_all(&[checked.stderr, built.stderr].concat()), stdout().write_all(&built.stdout));
    Ok(())
}
