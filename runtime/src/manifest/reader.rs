//! Checks a manifest and gathers the files that it names.

use super::inputs::{Content, INDEX};
use super::schema::{self, Formula, Formulas, Table};
use super::steps::Names;
use super::{Manifest, SIZE, Variant};
use crate::cache::digest;
use crate::error::{Error, Result, invalid};
use crate::program::{Buffer, Code, HostVersion, Program, Role, Statement};
use crate::value::{Value, Values};
use hetcore::text::printable;
use std::cell::RefCell;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use toml::Spanned;

const VERSION: u32 = 1;
const DEEPEST_INCLUDE: usize = 16;

type Read<'a> = &'a dyn Fn(&Path) -> io::Result<Vec<u8>>;

pub(super) struct Reader<'a> {
    path: &'a Path,
    text: &'a str,
    read: Read<'a>,
    digests: RefCell<Vec<String>>,
}

pub(super) fn read_manifest(path: &Path, read: Read) -> Result<Manifest> {
    let bytes = read(path).map_err(|error| invalid!("cannot read {}: {error}", path.display()))?;
    let text = as_text(&bytes, path)?;
    let reader = Reader { path, text: &text, read, digests: RefCell::new(vec![digest([&bytes])]) };
    let file = toml::from_str(&text).map_err(|error: toml::de::Error| {
        Error::Invalid(error.message().into()).at(&reader.origin(error.span().unwrap_or_default()))
    })?;
    reader.manifest(&file)
}

/// Comments in another encoding do no harm, so only text that is not ASCII-compatible is refused.
fn as_text(bytes: &[u8], path: &Path) -> Result<String> {
    if bytes.contains(&0) {
        return Err(invalid!("{} is not UTF-8 text; save it as UTF-8", path.display()));
    }
    Ok(String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}').into())
}

impl Reader<'_> {
    pub fn origin(&self, span: Range<usize>) -> String {
        let line = 1 + self.text.bytes().take(span.start).filter(|&byte| byte == b'\n').count();
        format!("{}:{line}", self.path.display())
    }

    /// Reads one part of the manifest, and puts its line before any error.
    pub fn part<T, U>(&self, part: &Spanned<T>, read: impl FnOnce(&T) -> Result<U>) -> Result<U> {
        read(part.get_ref()).map_err(|error| error.at(&self.origin(part.span())))
    }

    fn manifest(&self, file: &schema::File) -> Result<Manifest> {
        if let Some(version) = file.version.as_ref().filter(|version| *version.get_ref() != VERSION) {
            return self.part(version, |version| {
                Err(invalid!("this release reads version {VERSION}, not {version}"))
            });
        }
        let name = match &file.name {
            Some(name) => self.part(name, |name| table_name(name))?,
            None => table_name(&self.path.file_stem().unwrap_or_default().to_string_lossy())?,
        };
        let mut names = Names::default();
        names.declare(SIZE)?;
        let mut parameters = Vec::new();
        for (name, Formula(formula)) in &file.parameters.0 {
            let formula = self.part(name, |name| {
                names.expr(formula).and_then(|formula| names.declare(name).map(|()| formula))
            })?;
            parameters.push((name.get_ref().clone(), formula, self.origin(name.span())));
        }
        let host = file.host.as_ref().map(|host| self.host(host)).transpose()?;
        let has_setup = host.as_ref().is_some_and(|host| host.setup.is_some());
        let buffers = &file.buffers.get_ref().0;
        let contents = buffers
            .iter()
            .map(|(name, buffer)| self.content(name, buffer, &names, has_setup))
            .collect::<Result<_>>()?;

        let only = [(Spanned::new(0..0, "default".to_owned()), schema::Variant::default())];
        let written = if file.variants.0.is_empty() { &only[..] } else { &file.variants.0 };
        let mut variants = Vec::new();
        for (variant_name, variant) in written {
            let mut variant = self.variant(file, variant_name, variant, &names)?;
            (variant.program.name, variant.program.host) = (name.clone(), host.clone());
            variants.push(variant);
        }
        let sizes = self.part(&file.sizes, sizes)?;
        let work = file
            .work
            .as_ref()
            .map(|work| Ok((self.part(&work.amount, |amount| names.expr(&amount.0))?, work.unit.clone())));
        let requirement = file.require.as_ref().map(|condition| {
            Ok((self.part(condition, |text| names.expr(&text.0))?, self.origin(condition.span())))
        });
        Ok(Manifest {
            name,
            description: file.description.clone(),
            quick_sizes: file
                .quick_sizes
                .as_ref()
                .map_or(Ok(vec![sizes[0]]), |quick| self.part(quick, self::sizes))?,
            sizes,
            tolerance: file
                .tolerance
                .as_ref()
                .map(|tolerance| self.part(tolerance, self::tolerance))
                .transpose()?,
            work: work.transpose()?,
            variants,
            digest: digest(self.digests.take()),
            parameters,
            requirement: requirement.transpose()?,
            contents,
        })
    }

    fn variant(
        &self,
        file: &schema::File,
        name: &Spanned<String>,
        variant: &schema::Variant,
        common: &Names,
    ) -> Result<Variant> {
        let mut names = common.clone();
        let mut defines = Values::new();
        for (name, Formula(formula)) in &variant.defines.0 {
            let value = self.part(name, |name| {
                names.declare(name).and_then(|()| formula.parse::<crate::Expr>()?.evaluate(&defines))
            })?;
            defines.insert(name.get_ref().clone(), value);
        }
        let code = match &variant.binary {
            Some(binary) => {
                Code::Binary(self.part(binary, |binary| self.file(&self.path.with_file_name(binary)))?)
            }
            None => {
                let macros = defines.iter().map(|(name, value)| format!("-D{name}={value}"));
                let options: Vec<_> =
                    [file.options.clone(), variant.options.clone()].into_iter().chain(macros).collect();
                let text = self.source(variant.source.as_ref().or(file.source.as_ref()), "cl")?;
                Code::Source { text, options: options.join(" ").trim().into() }
            }
        };
        let mut program = Program::new("", code);
        program.buffers = self.buffers(&file.buffers, common, &mut names)?;
        let steps = if variant.steps.is_empty() { &file.steps } else { &variant.steps };
        if steps.is_empty() {
            return self
                .part(name, |_| Err(invalid!("nothing to run; add [[steps]] with `kernel` and `global`")));
        }
        program.steps = self.steps(steps, &mut names)?;
        Ok(Variant {
            name: self.part(name, |name| table_name(name))?,
            program,
            devices: variant.devices.0.clone(),
            defines,
        })
    }

    /// Only scratch buffers may depend on a variant's defines, as all variants share their inputs and outputs.
    fn buffers(
        &self,
        table: &Spanned<Table<schema::Buffer>>,
        common: &Names,
        names: &mut Names,
    ) -> Result<Vec<Buffer>> {
        let mut buffers = Vec::new();
        for (name, buffer) in &table.get_ref().0 {
            let role = self.part(&buffer.role, |text| role(text))?;
            let known = if role == Role::Scratch { &*names } else { common };
            buffers.push(Buffer {
                name: name.get_ref().clone(),
                element: self.part(&buffer.r#type, |text| text.parse())?,
                length: self.part(&buffer.length, |length| known.expr(&length.0))?,
                role,
                origin: self.origin(name.span()),
            });
        }
        for (name, _) in &table.get_ref().0 {
            self.part(name, |name| names.declare_buffer(name))?;
        }
        if !buffers.iter().any(|buffer| buffer.role.is_output()) {
            return self.part(table, |_| {
                Err(invalid!("no buffer has the role `out` or `inout`, so there is no result"))
            });
        }
        Ok(buffers)
    }

    fn content(
        &self,
        name: &Spanned<String>,
        buffer: &schema::Buffer,
        names: &Names,
        has_setup: bool,
    ) -> Result<Content> {
        let is_input = self.part(&buffer.role, |text| role(text))?.is_input();
        match (&buffer.fill, &buffer.random, &buffer.file) {
            (None, None, None) if has_setup || !is_input => Ok(Content::Zeros),
            _ if !is_input => self.part(name, |name| {
                Err(invalid!("`{name}` has content, so its role must be `in` or `inout`"))
            }),
            (Some(fill), None, None) => {
                self.part(fill, |fill| names.and(INDEX).expr(&fill.0).map(Content::Formula))
            }
            (None, None, Some(file)) => {
                self.part(file, |file| self.file(&self.path.with_file_name(file)).map(Content::File))
            }
            (None, Some(random), None) => self.part(random, |random| match &random.0[..] {
                [low, high] => Ok(Content::Random(names.expr(low)?, names.expr(high)?)),
                _ => Err(invalid!("`random` takes two numbers, as in [0, 1]")),
            }),
            _ => self.part(name, |name| {
                Err(invalid!("the input `{name}` needs exactly one of `random`, `fill` and `file`"))
            }),
        }
    }

    fn host(&self, host: &schema::Host) -> Result<HostVersion> {
        let statement = |code: &Spanned<String>| {
            self.part(code, |text| match text.trim() {
                "" => Err(invalid!("the C statement is empty")),
                _ => Ok(Statement { code: text.clone(), origin: self.origin(code.span()) }),
            })
        };
        let is_inline = host.source.is_none() && (self.read)(&self.path.with_extension("c")).is_err();
        Ok(HostVersion {
            source: if is_inline {
                "#include <math.h>".into()
            } else {
                self.source(host.source.as_ref(), "c")?
            },
            options: host.options.split_whitespace().map(String::from).collect(),
            setup: host.setup.as_ref().map(statement).transpose()?,
            run: host.run.as_ref().map(statement).transpose()?,
        })
    }

    fn file(&self, path: &Path) -> Result<Vec<u8>> {
        let bytes = (self.read)(path).map_err(|error| invalid!("cannot read {}: {error}", path.display()))?;
        self.digests.borrow_mut().push(digest([&bytes]));
        Ok(bytes)
    }

    /// The named source, or else the one that is called like the manifest.
    fn source(&self, name: Option<&Spanned<String>>, extension: &str) -> Result<String> {
        match name {
            Some(name) => self.part(name, |name| self.expand(&mut vec![self.path.with_file_name(name)])),
            None => self.expand(&mut vec![self.path.with_extension(extension)]).map_err(|error| {
                invalid!("{error}; name the file with source = \"FILE.{extension}\"").at(&self.origin(0..0))
            }),
        }
    }

    /// The last of the `open` files with its own headers pasted in, so that the cache's key covers them.
    fn expand(&self, open: &mut Vec<PathBuf>) -> Result<String> {
        let path = open.last().cloned().unwrap_or_default();
        let mark = |line: usize| format!("#line {line} {:?}\n", path.display().to_string());
        let mut expanded = mark(1);
        for (index, line) in as_text(&self.file(&path)?, &path)?.lines().enumerate() {
            match included(line)
                .map(|name| path.with_file_name(name))
                .filter(|header| (self.read)(header).is_ok())
            {
                Some(header) if open.contains(&header) => expanded.push('\n'),
                Some(_) if open.len() > DEEPEST_INCLUDE => {
                    return Err(invalid!("{} is included more than {DEEPEST_INCLUDE} deep", path.display()));
                }
                Some(header) => {
                    open.push(header);
                    expanded += &(self.expand(open)? + &mark(index + 2));
                    open.pop();
                }
                None => expanded.extend([line, "\n"]),
            }
        }
        if expanded.contains("#pragma once") {
            let guard = format!("HET_ONCE_{:.16}", digest([expanded.split_once('\n').unwrap_or_default().1]));
            return Ok(format!(
                "#ifndef {guard}\n#define {guard}\n{}#endif\n",
                expanded.replace("#pragma once", "")
            ));
        }
        Ok(expanded)
    }
}

/// The file that a line of the form `#include "file"` names.
fn included(line: &str) -> Option<&str> {
    let quoted = line.trim_start().strip_prefix('#')?.trim_start().strip_prefix("include")?.trim_start();
    Some(quoted.strip_prefix('"')?.split_once('"')?.0)
}

fn table_name(name: &str) -> Result<String> {
    if name.trim().is_empty() {
        Err(invalid!("a name must not be empty"))
    } else {
        Ok(printable(name.trim()).into())
    }
}

fn role(text: &str) -> Result<Role> {
    match text.trim().to_lowercase().as_str() {
        "in" | "input" => Ok(Role::In),
        "out" | "output" => Ok(Role::Out),
        "inout" => Ok(Role::InOut),
        "scratch" => Ok(Role::Scratch),
        _ => Err(invalid!("unknown role {text:?}; the roles are in, out, inout and scratch")),
    }
}

fn sizes(formulas: &Formulas) -> Result<Vec<i64>> {
    let size =
        |formula: &String| formula.parse::<crate::Expr>()?.evaluate(&Values::new()).and_then(Value::int);
    let mut sizes = formulas.0.iter().map(size).collect::<Result<Vec<_>>>()?;
    sizes.sort_unstable();
    sizes.dedup();
    if sizes.first().is_none_or(|&least| least < 1) {
        return Err(invalid!("list at least one size, and none below 1"));
    }
    Ok(sizes)
}

fn tolerance(tolerance: &f64) -> Result<f64> {
    let sensible = Some(*tolerance).filter(|tolerance| (0.0..1.0).contains(tolerance));
    sensible.ok_or_else(|| invalid!("the tolerance is relative, so it must be at least 0 and below 1"))
}
