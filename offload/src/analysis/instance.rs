//! A region's code, with a copy of its own of each function that it calls.

use super::flow::{Flow, Later, Use};
use super::truncation;
use crate::front::is_inexact;
use crate::ir::{Expr, Function, Kind, Op, Stmt, Type, VarId, Variable, Why};
use crate::target::Target;
use std::collections::{BTreeMap, BTreeSet};

const MOST_EXPRESSIONS: usize = 40_000;

/// One call's copy of a function.
pub struct Helper {
    pub name: String,
    pub parameters: Vec<VarId>,
    pub returns: Type,
    pub body: Stmt,
}

pub struct Instance {
    pub body: Stmt,
    pub helpers: Vec<Helper>,
    /// The variables that exist only inside it.
    pub inner: BTreeSet<VarId>,
    /// The variables that it assigns by name.
    pub assigned: BTreeSet<VarId>,
    /// The variables whose address it takes.
    pub addressed: BTreeSet<VarId>,
}

impl Instance {
    /// Adds the copies' variables to the unit.
    pub fn new(
        statements: &[Stmt],
        owner: &Function,
        unit: (&BTreeMap<String, Function>, &mut Vec<Variable>),
        target: &Target,
    ) -> Result<Self, Why> {
        let span = statements[0].span.start..statements[statements.len() - 1].span.end;
        let mut body = Stmt::new(Kind::Block(statements.to_vec()), span);
        if body.breaks() || body.continues() || body.returns() {
            return Err("it can be left early, by `break` or `return`".into());
        }
        let (functions, variables) = unit;
        let mut copier =
            Copier { functions, variables, helpers: Vec::new(), calling: Vec::new(), expressions: 0 };
        copier.statement(&mut body)?;
        let helpers = copier.helpers;
        let bodies = || helpers.iter().map(|helper| &helper.body).chain([&body]);
        for expr in bodies().flat_map(Stmt::exprs) {
            match expr.op {
                Op::Math(name) if target.needs_exact_math && is_inexact(name) => {
                    return Err(format!("a device rounds `{name}` differently"));
                }
                Op::Math(name) if owner.checks_math_errors && expr.ty.is_float() => {
                    return Err(format!("the program may check `{name}` for errors"));
                }
                _ if owner.checks_float_flags && expr.ty.is_float() => {
                    return Err("the program watches floating-point exceptions".into());
                }
                _ => {}
            }
        }
        if let Some(name) = truncation::fragile_call(|| bodies().flat_map(Stmt::exprs)) {
            return Err(format!("it cuts `{name}` to a whole number, which a device may miss by one"));
        }
        let parameters = helpers.iter().flat_map(|helper| helper.parameters.iter().copied());
        let inner: BTreeSet<_> = bodies().flat_map(Stmt::declared).chain(parameters).collect();
        if let Some(global) = helpers
            .iter()
            .flat_map(|helper| helper.body.assigned())
            .find(|variable| !inner.contains(variable) && variables[*variable].ty.is_scalar())
        {
            return Err(format!("a function that it calls changes `{}`", variables[global].name));
        }
        let addresses = bodies().flat_map(Stmt::exprs).filter(|expr| expr.op == Op::Address);
        let addressed = addresses.filter_map(|address| address.args[0].root()).collect();
        let assigned = bodies().flat_map(Stmt::assigned).collect();
        Ok(Self { body, helpers, inner, assigned, addressed })
    }

    /// Whether a variable is a value that only its name reaches, rather than memory.
    pub fn is_register(&self, variable: VarId, ty: &Type) -> bool {
        ty.is_scalar() && !self.addressed.contains(&variable)
    }

    pub fn first_use<'s>(&self, statements: impl IntoIterator<Item = &'s Stmt>, variable: VarId) -> Use {
        Flow { variable, mentions: &|expr, variable| self.mentions(expr, variable) }.statements(statements)
    }

    pub fn is_live(&self, variable: VarId, later: &[Later]) -> bool {
        Flow { variable, mentions: &|expr, variable| self.mentions(expr, variable) }.is_live(later)
    }

    /// Whether an expression, or a function that it calls, mentions a variable.
    pub fn mentions(&self, expr: &Expr, variable: VarId) -> bool {
        expr.all().any(|part| match part.op {
            Op::Helper(helper) => self.helpers[helper]
                .body
                .all()
                .flat_map(|stmt| stmt.parts().0)
                .any(|expr| self.mentions(expr, variable)),
            _ => part.op == Op::Var(variable),
        })
    }
}

struct Copier<'a> {
    functions: &'a BTreeMap<String, Function>,
    variables: &'a mut Vec<Variable>,
    helpers: Vec<Helper>,
    calling: Vec<&'a str>,
    expressions: usize,
}

impl<'a> Copier<'a> {
    fn statement(&mut self, stmt: &mut Stmt) -> Result<(), Why> {
        let (exprs, inner) = stmt.parts_mut();
        exprs.into_iter().try_for_each(|expr| self.expression(expr))?;
        inner.into_iter().try_for_each(|inner| self.statement(inner))?;
        // A function's loops take part in the plan if the call is a statement of its own.
        if let Kind::Expr(Expr { op: Op::Helper(index), args, .. }) = &mut stmt.kind
            && args.iter().all(Expr::is_pure)
            && self.helpers[*index].body.depth() > 0
            && !self.helpers[*index].body.returns()
            && let Some(helper) = self.helpers.pop()
        {
            let bound = helper.parameters.iter().zip(args.drain(..));
            let declared = bound
                .map(|(&parameter, arg)| Stmt::new(Kind::Declare(parameter, Some(arg)), stmt.span.clone()));
            stmt.kind = Kind::Block(declared.chain([helper.body]).collect());
        }
        Ok(())
    }

    fn expression(&mut self, expr: &mut Expr) -> Result<(), Why> {
        self.expressions += 1;
        if self.expressions > MOST_EXPRESSIONS {
            return Err(format!(
                "with the functions that it calls it has more than {MOST_EXPRESSIONS} operations"
            ));
        }
        if let Op::Unknown(why) = &expr.op {
            return Err(why.clone());
        }
        expr.args.iter_mut().try_for_each(|arg| self.expression(arg))?;
        let Op::Call(name) = &expr.op else { return Ok(()) };
        let function = self
            .functions
            .get(name)
            .ok_or_else(|| format!("it calls `{name}`, of which this file has no usable definition"))?;
        if self.calling.contains(&name.as_str()) {
            return Err(format!("`{name}` is recursive"));
        }
        if function.parameters.len() != expr.args.len() || function.returns != expr.ty {
            return Err(format!("its call of `{name}` does not match the definition"));
        }
        let helper = self
            .copy(function)
            .map_err(|why| if self.calling.is_empty() { format!("in `{name}`, {why}") } else { why })?;
        let converted = expr
            .args
            .drain(..)
            .zip(&helper.parameters)
            .map(|(arg, &parameter)| arg.convert(&self.variables[parameter].ty));
        expr.args = converted.collect::<Result<_, _>>()?;
        match choice_of(&helper, &expr.args) {
            Some(choice) => *expr = choice,
            None => {
                expr.op = Op::Helper(self.helpers.len());
                self.helpers.push(helper);
            }
        }
        Ok(())
    }

    fn copy(&mut self, function: &'a Function) -> Result<Helper, Why> {
        let shift = self.variables.len() - function.variables.start;
        self.variables.extend_from_within(function.variables.clone());
        let mut body = function.body.clone();
        rename(&mut body, &|variable| {
            if function.variables.contains(variable) {
                *variable += shift
            }
        });
        if function.returns == Type::Void {
            drop_last_return(&mut body);
        }
        self.calling.push(&function.name);
        let copied = self.statement(&mut body);
        self.calling.pop();
        let parameters = function.parameters.iter().map(|parameter| parameter + shift).collect();
        copied.map(|()| Helper {
            name: function.name.clone(),
            parameters,
            returns: function.returns.clone(),
            body,
        })
    }
}

fn rename(stmt: &mut Stmt, change: &impl Fn(&mut VarId)) {
    match &mut stmt.kind {
        Kind::Declare(variable, _) => change(variable),
        Kind::Loop(inner) => {
            inner.directive.iter_mut().flat_map(|directive| &mut directive.reductions).for_each(change)
        }
        _ => {}
    }
    let (mut pending, inner) = stmt.parts_mut();
    while let Some(expr) = pending.pop() {
        if let Op::Var(variable) = &mut expr.op {
            change(variable);
        }
        pending.extend(&mut expr.args);
    }
    inner.into_iter().for_each(|inner| rename(inner, change));
}

fn drop_last_return(stmt: &mut Stmt) {
    match &mut stmt.kind {
        Kind::Return(None) => stmt.kind = Kind::Block(Vec::new()),
        Kind::Block(body) => body.last_mut().into_iter().for_each(drop_last_return),
        _ => {}
    }
}

/// The body of a function like `max`, with the arguments put in, so that reductions show through it.
fn choice_of(helper: &Helper, args: &[Expr]) -> Option<Expr> {
    fn put_in(expr: &Expr, parameters: &[VarId], args: &[Expr]) -> Expr {
        match parameters.iter().position(|&parameter| expr.op == Op::Var(parameter)) {
            Some(at) => args[at].clone(),
            None => Expr {
                args: expr.args.iter().map(|arg| put_in(arg, parameters, args)).collect(),
                ..expr.clone()
            },
        }
    }
    let [outer] = helper.body.list() else { return None };
    let [Stmt { kind: Kind::Return(Some(value)), .. }] = outer.list() else { return None };
    let is_small = |expr: &Expr, most| expr.is_pure() && expr.ty.is_number() && expr.all().count() <= most;
    let is_choice =
        value.op == Op::Choice && is_small(value, 6) && value.all().all(|part| part.op != Op::Address);
    (is_choice && args.iter().all(|arg| is_small(arg, 40))).then(|| put_in(value, &helper.parameters, args))
}
