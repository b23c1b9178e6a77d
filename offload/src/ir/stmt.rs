//! Statements.

use super::{Expr, VarId};
use std::ops::Range;

#[derive(Clone)]
pub struct Stmt {
    pub kind: Kind,
    /// Its bytes in the preprocessed text, with the pragmas before it.
    pub span: Range<usize>,
    /// Whether it is an OpenMP construct, inside which no code may be inserted.
    pub is_sealed: bool,
}

#[derive(Clone)]
pub enum Kind {
    Expr(Expr),
    Declare(VarId, Option<Expr>),
    Block(Vec<Stmt>),
    If(Expr, Box<[Stmt; 2]>),
    Loop(Box<Loop>),
    Switch(Expr, Vec<Stmt>),
    /// Directly inside a switch; `None` is `default`.
    Case(Option<Expr>),
    Break,
    Continue,
    Return(Option<Expr>),
}

#[derive(Clone)]
pub struct Loop {
    pub init: Vec<Stmt>,
    pub test: Option<Expr>,
    pub step: Option<Expr>,
    pub body: Stmt,
    /// False for `do`.
    pub tests_first: bool,
    /// The offset of its keyword.
    pub at: usize,
    pub directive: Option<Directive>,
}

/// What OpenMP says of a loop.
#[derive(Clone)]
pub struct Directive {
    /// Whether its iterations are declared to touch no common memory.
    pub is_independent: bool,
    /// The variables that may be summed in any order.
    pub reductions: Vec<VarId>,
}

impl Stmt {
    pub fn new(kind: Kind, span: Range<usize>) -> Self {
        Self { kind, span, is_sealed: false }
    }

    pub fn as_loop(&self) -> Option<&Loop> {
        if let Kind::Loop(inner) = &self.kind { Some(inner) } else { None }
    }

    /// The expressions and statements directly in it.
    pub fn parts(&self) -> (Vec<&Expr>, Vec<&Self>) {
        match &self.kind {
            Kind::Expr(expr) => (vec![expr], Vec::new()),
            Kind::Declare(_, expr) | Kind::Case(expr) | Kind::Return(expr) => {
                (expr.iter().collect(), Vec::new())
            }
            Kind::Block(body) => (Vec::new(), body.iter().collect()),
            Kind::If(test, branches) => (vec![test], branches.iter().collect()),
            Kind::Switch(test, body) => (vec![test], body.iter().collect()),
            Kind::Loop(inner) => (
                inner.test.iter().chain(&inner.step).collect(),
                inner.init.iter().chain([&inner.body]).collect(),
            ),
            Kind::Break | Kind::Continue => Default::default(),
        }
    }

    pub fn parts_mut(&mut self) -> (Vec<&mut Expr>, Vec<&mut Self>) {
        match &mut self.kind {
            Kind::Expr(expr) => (vec![expr], Vec::new()),
            Kind::Declare(_, expr) | Kind::Case(expr) | Kind::Return(expr) => {
                (expr.iter_mut().collect(), Vec::new())
            }
            Kind::Block(body) => (Vec::new(), body.iter_mut().collect()),
            Kind::If(test, branches) => (vec![test], branches.iter_mut().collect()),
            Kind::Switch(test, body) => (vec![test], body.iter_mut().collect()),
            Kind::Loop(inner) => {
                let Loop { init, test, step, body, .. } = &mut **inner;
                (test.iter_mut().chain(step).collect(), init.iter_mut().chain([body]).collect())
            }
            Kind::Break | Kind::Continue => Default::default(),
        }
    }

    /// Itself and every statement in it, outer ones first.
    pub fn all(&self) -> impl Iterator<Item = &Self> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            pending.pop().inspect(|stmt| pending.extend(stmt.parts().1.into_iter().rev()))
        })
    }

    /// Every expression in it, at any depth.
    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        self.all().flat_map(|stmt| stmt.parts().0).flat_map(Expr::all)
    }

    pub fn loops(&self) -> impl Iterator<Item = &Loop> {
        self.all().filter_map(Self::as_loop)
    }

    pub fn declared(&self) -> impl Iterator<Item = VarId> {
        self.all()
            .filter_map(|stmt| if let Kind::Declare(variable, _) = stmt.kind { Some(variable) } else { None })
    }

    pub fn assigned(&self) -> impl Iterator<Item = VarId> {
        self.exprs().filter_map(Expr::assigned)
    }

    pub fn returns(&self) -> bool {
        self.all().any(|stmt| matches!(stmt.kind, Kind::Return(_)))
    }

    /// Whether a `break` in it leaves it.
    pub fn breaks(&self) -> bool {
        match self.kind {
            Kind::Break => true,
            Kind::Loop(_) | Kind::Switch(..) => false,
            _ => self.parts().1.into_iter().any(Self::breaks),
        }
    }

    /// Whether a `continue` in it leaves it.
    pub fn continues(&self) -> bool {
        match self.kind {
            Kind::Continue => true,
            Kind::Loop(_) => false,
            _ => self.parts().1.into_iter().any(Self::continues),
        }
    }

    /// How deeply loops nest in it.
    pub fn depth(&self) -> usize {
        usize::from(self.as_loop().is_some()) + self.parts().1.into_iter().map(Self::depth).max().unwrap_or(0)
    }

    /// The statements of a block; any other statement itself.
    pub fn list(&self) -> &[Self] {
        if let Kind::Block(body) = &self.kind { body } else { std::slice::from_ref(self) }
    }
}

impl Loop {
    /// The variables that change from one iteration to the next.
    pub fn assigned(&self) -> impl Iterator<Item = VarId> {
        self.test
            .iter()
            .chain(&self.step)
            .flat_map(Expr::all)
            .filter_map(Expr::assigned)
            .chain(self.body.assigned())
    }
}
