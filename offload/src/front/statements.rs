//! Statements.

use super::Reader;
use crate::ir::{Expr, Kind, Loop, Stmt, Type, Why};
use lang_c::ast::{self, BlockItem, ForInitializer, Label, Statement};
use lang_c::span::Node;
use lang_c::visit::Visit;
use std::ops::Range;

/// Statements that no region may contain as a whole, though the loops in them may be regions.
pub(super) fn spoiled(why: Why, mut body: Vec<Stmt>, span: &Range<usize>) -> Kind {
    body.insert(0, Stmt::new(Kind::Expr(Expr::unknown(why, Vec::new())), span.clone()));
    Kind::Block(body)
}

/// Takes `i++` off the end of the body of `while (i < n)`, which makes it a `for` loop.
fn take_step(test: &Expr, body: &mut Stmt) -> Option<Expr> {
    let Kind::Expr(step) = body.list().last()?.kind.clone() else { return None };
    let is_step = test.mentions(step.assigned()?)
        && !body.continues()
        && !body.declared().any(|local| step.mentions(local));
    let Kind::Block(statements) = &mut body.kind else { return None };
    statements.pop_if(|last| is_step && !last.is_sealed).map(|_| step)
}

impl Reader<'_> {
    pub(super) fn statement(&mut self, statement: &Node<Statement>) -> Stmt {
        let pragmas = self.source.pragmas_before(statement.span.start);
        let start = pragmas.first().map_or(statement.span.start, |pragma| pragma.0.start);
        let span = start..self.source.token_end_before(statement.span.end);
        match self.openmp_before(statement.span.start) {
            directives if directives.is_empty() => Stmt::new(self.plain(statement, &span), span),
            directives => Stmt { kind: self.construct(&directives, statement, &span), span, is_sealed: true },
        }
    }

    /// The statement without the pragmas before it.
    pub(super) fn plain(&mut self, statement: &Node<Statement>, span: &Range<usize>) -> Kind {
        let nothing = || Stmt::new(Kind::Block(Vec::new()), span.end..span.end);
        let repeat = |init, test, step, body, tests_first| {
            Kind::Loop(Box::new(Loop {
                init,
                test,
                step,
                body,
                tests_first,
                at: statement.span.start,
                directive: None,
            }))
        };
        match &statement.node {
            Statement::Compound(items) => Kind::Block(self.scoped(|reader| reader.block(items, span, false))),
            Statement::Expression(None) => nothing().kind,
            Statement::Expression(Some(expression)) => Kind::Expr(self.full(expression, Ok)),
            Statement::If(Node { node, .. }) => {
                let (test, yes) = (self.condition(&node.condition), self.statement(&node.then_statement));
                let no = node.else_statement.as_ref().map_or_else(nothing, |no| self.statement(no));
                Kind::If(test, Box::new([yes, no]))
            }
            Statement::While(Node { node, .. }) => {
                let (test, mut body) = (self.condition(&node.expression), self.statement(&node.statement));
                let step = take_step(&test, &mut body);
                repeat(Vec::new(), Some(test), step, body, true)
            }
            Statement::DoWhile(Node { node, .. }) => {
                let (body, test) = (self.statement(&node.statement), self.condition(&node.expression));
                if test.constant() == Some(0) && !body.breaks() && !body.continues() {
                    return Kind::Block(vec![body]);
                }
                repeat(Vec::new(), Some(test), None, body, false)
            }
            Statement::For(Node { node, .. }) => self.scoped(|reader| {
                let init = match &node.initializer.node {
                    ForInitializer::Expression(init) => {
                        vec![Stmt::new(Kind::Expr(reader.full(init, Ok)), span.clone())]
                    }
                    ForInitializer::Declaration(declaration) => reader.declaration(declaration),
                    ForInitializer::Empty | ForInitializer::StaticAssert(_) => Vec::new(),
                };
                let test = node.condition.as_ref().map(|test| reader.condition(test));
                let step = node.step.as_ref().map(|step| reader.full(step, Ok));
                repeat(init, test, step, reader.statement(&node.statement), true)
            }),
            Statement::Switch(Node { node, .. }) => self.switch(node, span),
            Statement::Break => Kind::Break,
            Statement::Continue => Kind::Continue,
            Statement::Return(value) => {
                let returns = self.function.returns.clone().unwrap_or(Type::Void);
                Kind::Return(value.as_ref().map(|value| self.full_value(value, &returns)))
            }
            Statement::Labeled(labelled) => {
                self.function.has_jumps = true;
                spoiled("it has a label".into(), vec![self.statement(&labelled.node.statement)], span)
            }
            Statement::Goto(_) | Statement::Asm(_) => {
                let why = "it uses `goto` or `asm`".into();
                Kind::Expr(self.unknown(why, |found| found.visit_statement(&statement.node, &statement.span)))
            }
        }
    }

    fn switch(&mut self, switch: &ast::SwitchStatement, span: &Range<usize>) -> Kind {
        let test = self.condition(&switch.expression);
        let body = match &switch.statement.node {
            Statement::Compound(items) => self.scoped(|reader| reader.block(items, span, true)),
            _ => vec![self.statement(&switch.statement)],
        };
        let ty = test.ty.promoted();
        Kind::Switch(test.cast(&ty), body)
    }

    fn block(&mut self, items: &[Node<BlockItem>], span: &Range<usize>, has_cases: bool) -> Vec<Stmt> {
        let mut body = Vec::new();
        for item in items {
            match &item.node {
                BlockItem::Declaration(declaration) => {
                    body.extend(self.lone_directive(declaration.span.start));
                    body.extend(self.declaration(declaration));
                }
                BlockItem::StaticAssert(_) => {}
                BlockItem::Statement(statement) => {
                    let mut statement = statement;
                    while let Statement::Labeled(Node { node: labelled, span }) = &statement.node
                        && has_cases
                        && matches!(labelled.label.node, Label::Case(_) | Label::Default)
                    {
                        let value = if let Label::Case(value) = &labelled.label.node {
                            Some(self.condition(value))
                        } else {
                            None
                        };
                        body.push(Stmt::new(Kind::Case(value), span.start..span.start));
                        statement = &labelled.statement;
                    }
                    body.push(self.statement(statement));
                }
            }
        }
        body.extend(self.lone_directive(span.end - 1));
        body
    }

    /// A directive such as `barrier` that no statement follows.
    fn lone_directive(&self, before: usize) -> Option<Stmt> {
        let why = format!("it has the directive `omp {}`", self.openmp_before(before).first()?);
        Some(Stmt::new(Kind::Expr(Expr::unknown(why, Vec::new())), before..before))
    }
}
