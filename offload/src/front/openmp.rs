//! OpenMP directives. A construct becomes the sequential code that one thread would run, with its private variables
//! declared and its loops marked.

use super::statements::spoiled;
use super::{Reader, Symbol};
use crate::ir::{Directive, Expr, Kind, Op, Stmt, VarId, Why};
use lang_c::ast::{BlockItem, Expression, ForInitializer, Statement};
use lang_c::span::Node;
use std::ops::Range;

/// Clauses that do not change what a correct program computes.
const IGNORED: &str = "aligned nowait order proc_bind safelen shared simdlen";

/// The parallel construct around the code being read.
#[derive(Default, Clone)]
pub(super) struct Team {
    exists: bool,
    /// Whether its iterations may meet: in `atomic` or `critical` sections, in variables that each thread has a copy
    /// of, or on a single thread.
    has_exchanges: bool,
    reductions: Vec<VarId>,
}

/// The words of a directive, each with what stands in parentheses after it.
fn words(mut text: &str) -> Vec<(&str, &str)> {
    let mut words = Vec::new();
    while !text.is_empty() {
        let (name, rest) =
            text.split_at(text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len()));
        let (rest, mut depth) = (rest.trim_start(), 0);
        let end = rest.find(|c| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            depth <= 0
        });
        let (inner, rest) = match end {
            Some(end) if end > 0 => (&rest[1..end], &rest[end + 1..]),
            _ if name.is_empty() => return vec![(text, "")],
            _ => ("", rest),
        };
        words.push((name, inner));
        text = rest.trim_start_matches([' ', '\t', ',']);
    }
    words
}

/// The variables that the first `depth` loops of a nest count with, where they are declared outside.
fn counters(statement: &Node<Statement>, depth: usize) -> Vec<&str> {
    match &statement.node {
        Statement::For(repeat) if depth > 0 => {
            let mut names = counters(&repeat.node.statement, depth - 1);
            if let ForInitializer::Expression(init) = &repeat.node.initializer.node
                && let Expression::BinaryOperator(assignment) = &init.node
                && let Expression::Identifier(name) = &assignment.node.lhs.node
            {
                names.push(&name.node.name);
            }
            names
        }
        Statement::Compound(items) => match &items[..] {
            [Node { node: BlockItem::Statement(only), .. }] => counters(only, depth),
            _ => Vec::new(),
        },
        _ => Vec::new(),
    }
}

fn mark(stmt: &mut Stmt, directive: &Directive, depth: usize) {
    match &mut stmt.kind {
        Kind::Loop(inner) if depth > 0 => {
            inner.directive = Some(directive.clone());
            mark(&mut inner.body, directive, depth - 1);
        }
        Kind::Block(body) if body.len() == 1 => mark(&mut body[0], directive, depth),
        _ => {}
    }
}

#[derive(Default)]
struct Clauses<'t> {
    is_parallel: bool,
    shares_loop: bool,
    is_simd: bool,
    /// Whether one thread may run it all, which is how programs guard a loop that is not always parallel.
    may_be_serial: bool,
    /// The names in the expressions of clauses.
    read: Vec<&'t str>,
    collapse: usize,
    private: Vec<&'t str>,
    first_private: Vec<&'t str>,
    last_private: Vec<&'t str>,
    reductions: Vec<&'t str>,
}

impl<'t> Clauses<'t> {
    fn read(directives: &[&'t str], in_team: bool) -> Result<Self, Why> {
        let mut clauses = Self { collapse: 1, ..Self::default() };
        for (name, inner) in directives.iter().flat_map(|directive| words(directive)) {
            let list = |text: &'t str| text.split(',').map(str::trim);
            let unknown = || format!("it has OpenMP's `{name}`");
            match name {
                "parallel" => clauses.is_parallel = true,
                "for" if clauses.is_parallel || in_team => clauses.shares_loop = true,
                "for" => {
                    return Err(
                        "its `omp for` shares the loop among threads that were started elsewhere".into()
                    );
                }
                "simd" => clauses.is_simd = true,
                "default" if matches!(inner.trim(), "shared" | "none") => {}
                "if" | "num_threads" | "schedule" => {
                    clauses.may_be_serial |=
                        name == "if" || name == "num_threads" && !matches!(inner.trim().parse(), Ok(2u32..));
                    clauses.read.extend(inner.split(|c: char| !c.is_alphanumeric() && c != '_'));
                }
                "collapse" => clauses.collapse = inner.trim().parse().map_err(|_| unknown())?,
                "private" => clauses.private.extend(list(inner)),
                "firstprivate" => clauses.first_private.extend(list(inner)),
                "lastprivate" => clauses.last_private.extend(list(inner)),
                "reduction" => {
                    let (op, names) = inner.split_once(':').ok_or_else(unknown)?;
                    "+ - * & | ^ && || min max"
                        .split(' ')
                        .find(|known| *known == op.trim())
                        .ok_or_else(unknown)?;
                    clauses.reductions.extend(list(names));
                }
                _ if IGNORED.split(' ').any(|known| known == name) => {}
                _ => return Err(unknown()),
            }
        }
        Ok(clauses)
    }
}

impl<'a> Reader<'a> {
    /// The directives before a token, without `omp`. There are none unless `cc` obeys them.
    pub(super) fn openmp_before(&self, offset: usize) -> Vec<&'a str> {
        let pragmas =
            self.source.pragmas_before(offset).iter().filter_map(|pragma| pragma.1.strip_prefix("omp "));
        // With only -fopenmp-simd, nothing may come between `omp simd` and its loop either.
        let obeyed = |directive: &'a str| {
            if self.target.has_openmp {
                Some(directive.trim())
            } else {
                directive.contains("simd").then_some("simd")
            }
        };
        pragmas.filter_map(obeyed).collect()
    }

    pub(super) fn is_thread_private(&self, name: &str) -> bool {
        let directives = self
            .source
            .pragmas
            .iter()
            .filter(|pragma| self.target.has_openmp && pragma.1.contains("threadprivate"));
        directives
            .flat_map(|pragma| words(&pragma.1))
            .any(|(_, names)| names.split(',').any(|named| named.trim() == name))
    }

    pub(super) fn construct(
        &mut self,
        directives: &[&str],
        statement: &Node<Statement>,
        span: &Range<usize>,
    ) -> Kind {
        if self.function.team.exists
            && matches!(directives, [only] if only.starts_with("atomic") || only.starts_with("critical"))
        {
            self.function.team.has_exchanges = true;
            return self.plain(statement, span);
        }
        let outer = self.function.team.clone();
        let result = Clauses::read(directives, outer.exists)
            .and_then(|clauses| self.scoped(|reader| reader.team(&clauses, statement, span)));
        let has_exchanges = outer.exists && self.function.team.has_exchanges;
        self.function.team = Team { has_exchanges, ..outer };
        result.unwrap_or_else(|why| {
            // The clauses may mention variables that the statement does not.
            self.function.has_jumps = true;
            spoiled(why, vec![Stmt::new(self.plain(statement, span), span.clone())], span)
        })
    }

    fn variable(&self, name: &str) -> Option<VarId> {
        if let Some(&Symbol::Variable(variable)) = self.lookup(name) { Some(variable) } else { None }
    }

    fn team(
        &mut self,
        clauses: &Clauses,
        statement: &Node<Statement>,
        span: &Range<usize>,
    ) -> Result<Kind, Why> {
        let scalar =
            |name: &str| self.variable(name).filter(|&variable| self.unit.variables[variable].ty.is_scalar());
        let copied: Option<Vec<_>> = clauses.first_private.iter().map(|name| scalar(name)).collect();
        let copied = copied.ok_or("it has an array or structure in `firstprivate`")?;
        let has_copies =
            clauses.reductions.iter().chain(&clauses.last_private).any(|name| scalar(name).is_none());
        let reductions: Vec<_> = clauses.reductions.iter().filter_map(|name| scalar(name)).collect();
        for name in &clauses.read {
            self.variable(name).into_iter().for_each(|read| self.unit.variables[read].escapes = true);
        }
        let team = &mut self.function.team;
        team.exists |= clauses.is_parallel;
        team.has_exchanges |= has_copies || clauses.may_be_serial;
        team.reductions.extend(reductions);

        let mut own = if clauses.shares_loop { counters(statement, clauses.collapse) } else { Vec::new() };
        // The counters of a `simd` loop keep their last values.
        own.retain(|name| !clauses.is_simd || clauses.private.contains(name));
        own.retain(|name| !clauses.last_private.contains(name));
        let mut declare = |names: &[&str]| {
            let declared = names.iter().map(|name| {
                let original =
                    self.variable(name).ok_or_else(|| format!("`{name}` in a clause is no variable"))?;
                let copy = self.declare(name, self.unit.variables[original].ty.clone());
                Ok(Stmt::new(Kind::Declare(copy, None), span.clone()))
            });
            declared.collect::<Result<Vec<_>, Why>>()
        };
        let mut block = declare(&own)?;
        let mut private =
            declare(&Vec::from_iter(clauses.private.iter().copied().filter(|name| !own.contains(name))))?;

        let mut inner = Stmt::new(self.plain(statement, span), span.clone());
        let changes = |expr: &Expr| {
            matches!(expr.op, Op::Assign | Op::Update(..) | Op::Address)
                && expr.args[0].as_var().is_some_and(|variable| copied.contains(&variable))
        };
        if inner.exprs().any(changes) {
            return Err("it changes a `firstprivate` variable".into());
        }
        if clauses.shares_loop {
            let Team { has_exchanges, reductions, .. } = self.function.team.clone();
            mark(&mut inner, &Directive { is_independent: !has_exchanges, reductions }, clauses.collapse);
            let Kind::Loop(shared) = &mut inner.kind else {
                return Err("no loop follows its `omp for`".into());
            };
            // Any iteration may be a thread's first, so each may have private variables of its own.
            private.push(shared.body.clone());
            shared.body.kind = Kind::Block(std::mem::take(&mut private));
            shared.body.is_sealed = false;
        } else if clauses.is_parallel
            && !inner.list().iter().all(|stmt| is_shared_or_declares(stmt, &self.function.team))
        {
            return Err("its `omp parallel` block holds more than declarations and `omp for` loops".into());
        }
        block.append(&mut private);
        block.push(inner);
        Ok(Kind::Block(block))
    }
}

fn is_shared_or_declares(stmt: &Stmt, team: &Team) -> bool {
    match &stmt.kind {
        // A thread's copy of a `reduction` variable does not start with the old value.
        Kind::Declare(_, value) => value
            .as_ref()
            .is_none_or(|value| value.is_pure() && !team.reductions.iter().any(|&sum| value.mentions(sum))),
        _ => {
            stmt.is_sealed
                && stmt.list().last().and_then(Stmt::as_loop).is_some_and(|inner| inner.directive.is_some())
        }
    }
}
