//! From preprocessed C to the [IR](crate::ir).

mod declarations;
mod expressions;
mod initialisers;
mod library;
mod literals;
mod math_errors;
mod openmp;
mod source;
mod statements;

pub use initialisers::MOST_PRIVATE_BYTES;
pub use library::is_inexact;
pub use source::Source;

use crate::ir::{Expr, Function, Kind, Stmt, Type, Unit, VarId, Variable, Why};
use crate::target::Target;
use lang_c::ast::{self, ExternalDeclaration};
use lang_c::span::{Node, Span};
use lang_c::visit::{self, Visit};
use std::collections::{BTreeSet, HashMap};

/// Reads a translation unit. Functions that cannot be read are left out, and noted in `source`.
pub fn read(source: &mut Source, target: &Target) -> Unit {
    let Some(tree) = source.parse() else { return Unit::default() };
    let mut reader = Reader {
        source,
        target,
        unit: Unit::default(),
        scopes: vec![Scope::default()],
        function: Current::default(),
        lost: Vec::new(),
        extended_functions: Vec::new(),
        watchers: math_errors::Watchers::default(),
    };
    for item in &tree.0 {
        match &item.node {
            ExternalDeclaration::Declaration(declaration) => drop(reader.declaration(declaration)),
            ExternalDeclaration::FunctionDefinition(definition) => reader.function(definition),
            ExternalDeclaration::StaticAssert(_) => {}
        }
    }
    let Reader { mut unit, mut lost, extended_functions, watchers, .. } = reader;
    // An attribute counts wherever it stands, and the linker may replace a weak function.
    let weak = source.pragmas.iter().filter_map(|pragma| pragma.1.strip_prefix("weak")).map(str::trim);
    for name in weak.chain(extended_functions.iter().map(String::as_str)) {
        let body = unit.functions.remove(name).map(|function| function.body);
        lost.extend(body.filter(|body| body.depth() > 0).map(|body| body.span.start));
    }
    watchers.mark(&mut unit);
    source.lost_functions.extend(lost);
    unit
}

#[derive(Clone)]
enum Symbol {
    Variable(VarId),
    /// With the type that it returns.
    Function(Type),
    Type(Type),
    /// An enumerator, with its value if that is known.
    Constant(Option<i128>),
}

#[derive(Default)]
struct Scope {
    symbols: HashMap<String, Symbol>,
    tags: HashMap<String, Type>,
}

/// What is known of the function being read.
#[derive(Default)]
struct Current {
    returns: Option<Type>,
    /// Declarations of the hidden variables that hold the lengths of arrays, to go before the current statement.
    lengths: Vec<Stmt>,
    has_jumps: bool,
    /// The functions that it may call.
    callees: BTreeSet<String>,
    clears_errno: bool,
    /// Whether it uses a name that the parser may have taken for the wrong kind of thing.
    is_misread: bool,
    team: openmp::Team,
}

struct Reader<'a> {
    source: &'a Source,
    target: &'a Target,
    unit: Unit,
    scopes: Vec<Scope>,
    function: Current,
    lost: Vec<usize>,
    /// The functions that have an extension on a prototype.
    extended_functions: Vec<String>,
    watchers: math_errors::Watchers,
}

impl Reader<'_> {
    fn lookup(&self, name: &str) -> Option<&Symbol> {
        self.scopes.iter().rev().find_map(|scope| scope.symbols.get(name))
    }

    fn scope(&mut self) -> &mut Scope {
        self.scopes.last_mut().expect("the file's scope is never left")
    }

    fn scoped<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        self.scopes.push(Scope::default());
        let result = read(self);
        self.scopes.pop();
        result
    }

    fn at_file_scope(&self) -> bool {
        self.scopes.len() == 1
    }

    fn new_variable(&mut self, name: &str, ty: Type, text: Option<String>) -> VarId {
        let is_global = self.at_file_scope();
        self.unit.variables.push(Variable {
            name: name.into(),
            ty,
            is_global,
            escapes: is_global,
            text,
            table: None,
        });
        self.unit.variables.len() - 1
    }

    fn declare(&mut self, name: &str, ty: Type) -> VarId {
        let variable = match self.lookup(name) {
            Some(&Symbol::Variable(earlier)) if self.at_file_scope() => {
                // An extension on any one declaration counts for all.
                if !matches!(self.unit.variables[earlier].ty, Type::Opaque(_)) {
                    self.unit.variables[earlier].ty = ty;
                }
                earlier
            }
            _ => self.new_variable(name, ty, Some(name.into())),
        };
        self.scope().symbols.insert(name.into(), Symbol::Variable(variable));
        variable
    }

    fn var(&self, variable: VarId) -> Expr {
        Expr::var(variable, self.unit.variables[variable].ty.clone())
    }

    fn function(&mut self, definition: &Node<ast::FunctionDefinition>) {
        let ast::FunctionDefinition { specifiers, declarator, declarations, statement } = &definition.node;
        let header = definition.span.start..statement.span.start;
        let base = self.specified(specifiers, self.source.is_extended(header.clone(), true));
        let (Some(name), Type::Function(returns)) = self.declarator(base, Some(declarator)) else { return };
        let returns = Type::clone(&returns);
        self.scope().symbols.insert(name.clone(), Symbol::Function(returns.clone()));
        self.function = Current { returns: Some(returns.clone()), ..Current::default() };
        let first = self.unit.variables.len();
        let (parameters, body) = self.scoped(|reader| {
            let parameters = reader.parameters(declarator);
            let mut body = std::mem::take(&mut reader.function.lengths);
            body.push(reader.statement(statement));
            (parameters, Stmt::new(Kind::Block(body), statement.span.start..statement.span.end))
        });
        let Current { has_jumps, callees, clears_errno, is_misread, .. } = std::mem::take(&mut self.function);
        self.watchers.note(&name, callees, clears_errno);
        if is_misread || !declarations.is_empty() || self.source.is_extended(header, false) {
            self.lost.extend(body.loops().next().map(|_| definition.span.start));
            return;
        }
        let variables = first..self.unit.variables.len();
        let function = Function {
            name: name.clone(),
            parameters,
            returns,
            body,
            variables,
            has_jumps,
            checks_math_errors: false,
            checks_float_flags: false,
        };
        self.unit.functions.insert(name, function);
    }

    /// Stands for code that is not understood, noting what it may do to variables.
    fn unknown<'t>(&mut self, why: Why, visit: impl FnOnce(&mut Mentions<'t>)) -> Expr {
        let mut found = Mentions::default();
        visit(&mut found);
        self.function.has_jumps |= found.has_jumps;
        self.function.clears_errno |= found.clears_errno;
        let mut mentions = Vec::new();
        for (name, is_addressed) in found.names {
            self.function.has_jumps |= name.contains("setjmp") || name.ends_with("context");
            self.function.callees.insert(name.into());
            // Without its typedef, `T *x;` reads as a product, and the declaration of `x` is missed.
            self.function.is_misread |= self.lookup(name).is_none() && self.source.lost_types.contains(name);
            if let Some(&Symbol::Variable(variable)) = self.lookup(name) {
                self.unit.variables[variable].escapes |= is_addressed;
                mentions.push(self.var(variable));
            }
        }
        Expr::unknown(why, mentions)
    }
}

/// The names in a piece of syntax, each with whether its address is taken.
#[derive(Default)]
struct Mentions<'t> {
    names: Vec<(&'t str, bool)>,
    has_jumps: bool,
    clears_errno: bool,
}

impl<'t> Visit<'t> for Mentions<'t> {
    fn visit_identifier(&mut self, identifier: &'t ast::Identifier, _: &'t Span) {
        self.names.push((&identifier.name, false));
    }

    fn visit_unary_operator_expression(&mut self, unary: &'t ast::UnaryOperatorExpression, span: &'t Span) {
        if let (ast::UnaryOperator::Address, ast::Expression::Identifier(name)) =
            (&unary.operator.node, &unary.operand.node)
        {
            self.names.push((&name.node.name, true));
        }
        visit::visit_unary_operator_expression(self, unary, span);
    }

    fn visit_binary_operator_expression(
        &mut self,
        binary: &'t ast::BinaryOperatorExpression,
        span: &'t Span,
    ) {
        self.clears_errno |= math_errors::assigns_errno(binary);
        visit::visit_binary_operator_expression(self, binary, span);
    }

    fn visit_statement(&mut self, statement: &'t ast::Statement, span: &'t Span) {
        use ast::Statement::{Asm, Break, Continue, Goto, Labeled};
        self.has_jumps |= matches!(statement, Goto(_) | Break | Continue | Labeled(_) | Asm(_));
        visit::visit_statement(self, statement, span);
    }
}
