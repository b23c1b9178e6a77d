//! Statements and functions as OpenCL C.

use super::names::{Names, Types};
use crate::analysis::{Instance, Reduction, Trace, Word};
use crate::ir::{Expr, Kind, Loop, Stmt, VarId, Variable};
use std::collections::BTreeSet;

/// What the functions of one region share.
pub struct Module<'r> {
    pub instance: &'r Instance,
    pub trace: &'r Trace,
    pub variables: &'r [Variable],
    pub types: Types,
    /// Those of the bases and of the program's own variables.
    pub names: Names,
    pub base_names: Vec<String>,
    /// Each helper's name, with its text before and after that.
    pub functions: Vec<(String, [String; 2])>,
    pub has_long_atomics: bool,
}

impl<'r> Module<'r> {
    pub fn new(instance: &'r Instance, trace: &'r Trace, variables: &'r [Variable]) -> Self {
        let mut names = Names::default();
        let base_names =
            trace.bases.iter().map(|base| names.fresh(&base.0.label.replace("[]", "_rows"))).collect();
        let mentioned = instance
            .body
            .exprs()
            .filter_map(Expr::as_var)
            .filter(|variable| !instance.inner.contains(variable));
        let passed = trace
            .words
            .iter()
            .filter_map(|word| if let Word::Value(variable) = word { Some(*variable) } else { None });
        for variable in
            mentioned.chain(passed).filter(|variable| !trace.variable_bases.contains_key(variable))
        {
            names.of(variable, &variables[variable].name);
        }
        Self {
            instance,
            trace,
            variables,
            types: Types::default(),
            names,
            base_names,
            functions: Vec::new(),
            has_long_atomics: false,
        }
    }

    /// The structures and helpers that have been used.
    pub fn definitions(&self) -> String {
        let functions =
            self.functions.iter().map(|(name, [before, after])| format!("{before}{name}{after}\n"));
        self.types.definitions.clone() + &functions.collect::<String>()
    }

    pub fn declare_base(&mut self, base: usize) -> String {
        self.types.declare(&self.trace.bases[base].1.clone().pointer(), &self.base_names[base], false)
    }
}

/// Writes the body of one function.
pub struct Writer<'m, 'r> {
    pub module: &'m mut Module<'r>,
    pub reductions: &'m [Reduction],
    pub atomics: &'m BTreeSet<usize>,
    pub names: Names,
    pub used_variables: BTreeSet<VarId>,
    pub used_bases: BTreeSet<usize>,
    pub code: String,
    pub depth: usize,
}

impl<'m, 'r> Writer<'m, 'r> {
    pub fn new(module: &'m mut Module<'r>, atomics: &'m BTreeSet<usize>) -> Self {
        let (names, used_variables, used_bases) = (module.names.clone(), BTreeSet::new(), BTreeSet::new());
        Self {
            module,
            reductions: &[],
            atomics,
            names,
            used_variables,
            used_bases,
            code: String::new(),
            depth: 1,
        }
    }

    pub fn variable(&mut self, variable: VarId) -> String {
        self.used_variables.insert(variable);
        self.names.of(variable, &self.module.variables[variable].name)
    }

    pub fn base(&mut self, base: usize) -> String {
        self.used_bases.insert(base);
        self.module.base_names[base].clone()
    }

    /// A variable's type and name.
    pub fn declaration(&mut self, variable: VarId) -> String {
        let (name, is_private) =
            (self.variable(variable), self.module.trace.is_private.get(&variable) == Some(&true));
        self.module.types.declare(&self.module.variables[variable].ty, &name, is_private)
    }

    pub fn line(&mut self, text: impl AsRef<str>) {
        self.code.extend(["    ".repeat(self.depth).as_str(), text.as_ref(), "\n"]);
    }

    /// Writes `head {`, what `inside` writes, and `}` with a tail.
    pub fn braces(&mut self, head: &str, tail: &str, inside: impl FnOnce(&mut Self)) {
        self.line(format!("{head} {{").trim_start());
        self.depth += 1;
        inside(self);
        self.depth -= 1;
        self.line(format!("}}{tail}"));
    }

    /// The statements of a block, in a scope that is open already.
    pub fn body(&mut self, stmt: &Stmt) {
        match stmt.list() {
            [only] if matches!(only.kind, Kind::Block(_)) => self.body(only),
            statements => statements.iter().for_each(|stmt| self.statement(stmt)),
        }
    }

    /// A declaration or an expression, without its semicolon.
    fn simple(&mut self, stmt: &Stmt) -> String {
        match &stmt.kind {
            Kind::Declare(variable, None) => self.declaration(*variable),
            Kind::Declare(variable, Some(value)) => {
                format!("{} = {}", self.declaration(*variable), self.initialiser(value))
            }
            Kind::Expr(expr) => self.expr(expr),
            Kind::Break => "break".into(),
            Kind::Continue => "continue".into(),
            Kind::Return(Some(value)) => format!("return {}", self.expr(value)),
            Kind::Case(Some(value)) => format!("case {}:", self.expr(value)),
            Kind::Case(None) => "default:".into(),
            _ => "return".into(),
        }
    }

    pub fn statement(&mut self, stmt: &Stmt) {
        match &stmt.kind {
            Kind::Block(body) if body.is_empty() => {}
            Kind::Block(_) => self.braces("", "", |writer| writer.body(stmt)),
            Kind::If(test, branches) => {
                let head = format!("if ({})", self.expr(test));
                self.braces(&head, "", |writer| writer.body(&branches[0]));
                if !branches[1].list().is_empty() {
                    self.braces("else", "", |writer| writer.body(&branches[1]));
                }
            }
            Kind::Switch(test, body) => {
                let head = format!("switch ({})", self.expr(test));
                self.braces(&head, "", |writer| body.iter().for_each(|stmt| writer.statement(stmt)));
            }
            Kind::Loop(inner) => match &inner.init[..] {
                [] => self.repeat(inner, ""),
                [only] => {
                    let init = self.simple(only);
                    self.repeat(inner, &init);
                }
                several => self.braces("", "", |writer| {
                    several.iter().for_each(|stmt| writer.statement(stmt));
                    writer.repeat(inner, "");
                }),
            },
            _ => {
                let text = self.simple(stmt);
                self.line(text + ";");
            }
        }
    }

    fn repeat(&mut self, inner: &Loop, init: &str) {
        let [test, step] = [&inner.test, &inner.step]
            .map(|part| part.as_ref().map_or(String::new(), |part| self.expr(part)));
        let (head, tail) = if inner.tests_first {
            (format!("for ({init}; {test}; {step})"), String::new())
        } else {
            ("do".into(), format!(" while ({test});"))
        };
        self.braces(&head, &tail, |writer| writer.body(&inner.body));
    }

    /// Writes a helper unless it is there already. Returns its name, and the arguments that stand for globals.
    pub fn helper(&mut self, index: usize, call: &Expr) -> (String, Vec<String>) {
        let (instance, returns) = (self.module.instance, self.type_of(call));
        let helper = &instance.helpers[index];
        let mut inner = Writer::new(self.module, self.atomics);
        let mut parameters: Vec<_> =
            helper.parameters.iter().map(|&parameter| inner.declaration(parameter)).collect();
        inner.body(&helper.body);
        let globals: Vec<_> = inner
            .used_variables
            .iter()
            .copied()
            .filter(|variable| !instance.inner.contains(variable))
            .collect();
        parameters.extend(globals.iter().map(|&global| inner.declaration(global)));
        let Writer { used_bases, code, .. } = inner;
        parameters.extend(used_bases.iter().map(|&base| self.module.declare_base(base)));
        let text = [format!("static {returns} "), format!("({}) {{\n{code}}}\n", parameters.join(", "))];
        let functions = &mut self.module.functions;
        let at = functions.iter().position(|known| known.1 == text).unwrap_or_else(|| {
            functions.push((format!("{}f{}", Names::default().fresh(&helper.name), functions.len()), text));
            functions.len() - 1
        });
        let mut extras: Vec<_> = globals.into_iter().map(|global| self.variable(global)).collect();
        extras.extend(used_bases.into_iter().map(|base| self.base(base)));
        (self.module.functions[at].0.clone(), extras)
    }
}
