//! The command line: hetcc's own options, and as much of `cc`'s as it takes to find the C sources.

use anyhow::{Context, Result};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

/// Options whose value is the next argument.
const WITH_VALUE: &str = "-o -x -I -D -U -L -l -A -B -T -u -e -z -MF -MT -MQ -MJ -include -imacros -idirafter -iprefix \
    -iwithprefix -iwithprefixbefore -isystem -iquote -isysroot -imultilib -Xlinker -Xassembler -Xpreprocessor -Xclang \
    -mllvm -target -arch -aux-info -dumpbase -dumpbase-ext -dumpdir -wrapper -specs --param --sysroot";
/// Options with which `cc` makes no code, or that change how it reads its inputs.
const UNTOUCHED: &str =
    "-E -M -MM -fsyntax-only -### -fpreprocessed -fdirectives-only -P -C -CC -dD -dM -dN -dI -dU";
const UNTOUCHED_PREFIXES: &str = "-x @ -save-temps --output --language";

/// `dlopen` has a library of its own before glibc 2.34.
const LOADER: &str = "-Wl,--push-state,--no-as-needed,-ldl,--pop-state";
const WITHOUT_LOADER: &str = "-r -static -static-pie -nostdlib -nodefaultlibs";

pub const HELP: &str = "\
hetcc takes the arguments of cc, and builds a program whose hot loops run on OpenCL devices.

  --explain            say for each loop what happened and why
  --emit-kernels=DIR   write the generated OpenCL C into DIR
  --exact-math         keep loops that call exp, sin, pow and the like on the host
  --capturable         let HET_CAPTURE=DIR write the program's heaviest call as a workload

HETCC_CC names the compiler (cc). Built programs obey HET_DEVICE=auto|host|cpu|gpu|NAME and HET_TRACE=1.
";

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Source,
    /// Any other input.
    Input,
    Output,
    /// `-c` or `-S`.
    Stage,
    /// Asks for a file of dependencies.
    Dependencies,
    /// Any other option, or its value.
    Flag,
}

#[derive(Default)]
pub struct Arguments {
    /// Those for `cc`.
    pub all: Vec<(OsString, Role)>,
    pub explains: bool,
    pub kernel_folder: Option<PathBuf>,
    pub needs_exact_math: bool,
    pub is_capturable: bool,
    /// An argument with which the whole command goes to `cc` as it is.
    pub untouched_by: Option<String>,
}

fn is_in(list: &str, option: &str) -> bool {
    list.split(' ').any(|known| known == option)
}

impl Arguments {
    pub fn parse(given: Vec<OsString>) -> Result<Self> {
        let (mut arguments, mut given) = (Self::default(), given.into_iter());
        while let Some(argument) = given.next() {
            let text = argument.to_string_lossy().into_owned();
            match text.as_str() {
                "--explain" => arguments.explains = true,
                "--exact-math" => arguments.needs_exact_math = true,
                "--capturable" => arguments.is_capturable = true,
                "--emit-kernels" => {
                    arguments.kernel_folder =
                        Some(given.next().context("--emit-kernels needs a folder")?.into())
                }
                _ if text.starts_with("--emit-kernels=") => {
                    arguments.kernel_folder = text.split_once('=').map(|(_, folder)| folder.into())
                }
                _ => {
                    let is_header = text.ends_with(".h") && !text.starts_with('-');
                    if is_header
                        || is_in(UNTOUCHED, &text)
                        || UNTOUCHED_PREFIXES.split(' ').any(|prefix| text.starts_with(prefix))
                    {
                        arguments.untouched_by = Some(text.clone());
                    }
                    let role = role(&text);
                    arguments.all.push((argument, role));
                    arguments.all.extend(
                        is_in(WITH_VALUE, &text).then(|| given.next()).flatten().map(|value| (value, role)),
                    );
                }
            }
        }
        let is_special =
            arguments.with(&[Role::Flag]).any(|flag| is_in(WITHOUT_LOADER, &flag.to_string_lossy()));
        let links = arguments.with(&[Role::Source, Role::Input]).count() > 0
            && arguments.with(&[Role::Stage]).count() == 0;
        if links && !is_special && arguments.untouched_by.is_none() {
            arguments.all.push((LOADER.into(), Role::Input));
        }
        Ok(arguments)
    }

    pub fn with(&self, roles: &'static [Role]) -> impl Iterator<Item = &OsStr> {
        self.all.iter().filter(|argument| roles.contains(&argument.1)).map(|argument| argument.0.as_os_str())
    }

    pub fn sources(&self) -> impl Iterator<Item = &Path> {
        self.with(&[Role::Source]).map(Path::new)
    }
}

fn role(argument: &str) -> Role {
    match argument {
        "-c" | "-S" => Role::Stage,
        _ if argument.starts_with("-o") => Role::Output,
        _ if argument.starts_with("-M") || argument.starts_with("-Wp,-M") => Role::Dependencies,
        _ if argument.starts_with("-l") || argument.starts_with("-Wl,") => Role::Input,
        _ if argument.starts_with('-') => Role::Flag,
        _ if argument.ends_with(".c") => Role::Source,
        _ => Role::Input,
    }
}
