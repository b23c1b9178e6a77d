//! Divides a region into kernels and the loops that launch them.

use super::flow::Later;
use super::instance::Instance;
use super::reduction::{self, Reduction};
use super::trace::{Root, Trace};
use crate::ir::{Expr, Kind, Loop, Op, Stmt, VarId, Variable, Why};
use crate::target::Target;
use hetregion::{Atom, AtomId, Function, Guard, Origin, Poly};
use std::collections::{BTreeMap, BTreeSet};

pub enum Piece<'r> {
    Kernel(Box<Kernel<'r>>),
    /// A sequential loop that the host runs.
    Repeat(&'r Loop, Vec<Piece<'r>>),
}

#[derive(Default)]
pub struct Kernel<'r> {
    /// The statements that it stands for.
    pub source: Vec<&'r Stmt>,
    /// The loops whose iterations are its work items, outermost first, each with its counter. With none, it has
    /// a single work item.
    pub dimensions: Vec<(&'r Loop, VarId)>,
    /// The loops that launch it, likewise.
    pub launched_in: Vec<(&'r Loop, VarId)>,
    /// Declarations from outside its body that each work item repeats if it needs them.
    pub declarations: Vec<&'r Stmt>,
    /// What a work item does.
    pub body: Vec<&'r Stmt>,
    /// The variables that later code needs as its last work item leaves them.
    pub results: Vec<VarId>,
    pub reductions: Vec<Reduction>,
    /// The bases that it updates atomically.
    pub atomics: BTreeSet<usize>,
    /// The bases that are guarded to share nothing written with any other.
    pub unaliased: BTreeSet<usize>,
}

pub struct Plan<'r> {
    pub pieces: Vec<Piece<'r>>,
    pub guards: Vec<Guard>,
}

pub fn kernels<'p, 'r>(pieces: &'p [Piece<'r>]) -> Vec<&'p Kernel<'r>> {
    let inside = |piece: &'p Piece<'r>| match piece {
        Piece::Kernel(kernel) => vec![&**kernel],
        Piece::Repeat(_, body) => kernels(body),
    };
    pieces.iter().flat_map(inside).collect()
}

/// The name of an atom's value in a program's steps.
pub fn atom_name(atom: AtomId) -> String {
    format!("v{atom}")
}

/// A value as an expression of a program's steps, in which `counters` are known.
pub fn formula(trace: &Trace, value: &Poly, counters: &[AtomId]) -> Option<String> {
    value.text(|atom| {
        if !trace.algebra.varies(atom, 0) || counters.contains(&atom) {
            return Some(atom_name(atom));
        }
        let Atom::Apply(function, a, b) = &trace.algebra.atoms[atom] else { return None };
        let (a, b) = (formula(trace, a, counters)?, formula(trace, b, counters)?);
        Some(match function {
            Function::Quotient => format!("(({a}) / ({b}))"),
            Function::Remainder => format!("(({a}) % ({b}))"),
            Function::Floor => format!("(-ceil_div(-({a}), {b}))"),
            Function::Min => format!("min({a}, {b})"),
            Function::Max => format!("max({a}, {b})"),
            _ => return None,
        })
    })
}

pub struct Planner<'r> {
    pub instance: &'r Instance,
    pub trace: &'r Trace,
    pub variables: &'r [Variable],
    pub target: &'r Target,
    /// Why each loop that was tried is no kernel, by the offset of its keyword.
    pub refusals: BTreeMap<usize, Why>,
    pub(super) guards: Vec<Guard>,
    launching: Vec<(&'r Loop, VarId)>,
    declarations: Vec<&'r Stmt>,
}

impl<'r> Planner<'r> {
    pub fn new(
        instance: &'r Instance,
        trace: &'r Trace,
        variables: &'r [Variable],
        target: &'r Target,
    ) -> Self {
        let (refusals, guards, launching, declarations) = Default::default();
        Self { instance, trace, variables, target, refusals, guards, launching, declarations }
    }

    /// `live` holds the variables that the program needs afterwards.
    pub fn plan(&mut self, live: &'r BTreeSet<VarId>) -> Result<Plan<'r>, Why> {
        self.check_reductions()?;
        let pieces = self.sequence(self.instance.body.list(), &mut vec![Later::Exit(live)]);
        let depth = |is_parallel: bool| {
            let alike =
                kernels(&pieces).into_iter().filter(|kernel| kernel.dimensions.is_empty() != is_parallel);
            alike.flat_map(|kernel| &kernel.source).map(|stmt| stmt.depth()).max().unwrap_or(0)
        };
        // One work item is far slower than the host, so it must have less to do than the others.
        if depth(false) >= depth(true) {
            return Err("too little of it is parallel".into());
        }
        self.check_memory()?;
        Ok(Plan { pieces, guards: std::mem::take(&mut self.guards) })
    }

    /// OpenMP combines each thread's copy with the old value, so only a fold means the same in sequential code.
    fn check_reductions(&self) -> Result<(), Why> {
        for inner in self.instance.body.loops() {
            for &variable in inner.directive.iter().flat_map(|directive| &directive.reductions) {
                if inner.body.exprs().any(|expr| expr.as_var() == Some(variable))
                    && reduction::recognise(self.instance, &inner.body, variable, true).is_none()
                {
                    let name = &self.variables[variable].name;
                    return Err(format!(
                        "it does more with its `reduction` variable `{name}` than fold into it"
                    ));
                }
            }
        }
        Ok(())
    }

    fn check_memory(&self) -> Result<(), Why> {
        for touch in &self.trace.touches {
            let (base, offset) = (touch.access.base, &touch.access.offset);
            let is_table = self.trace.bases.iter().any(|other| other.0.origin == Origin::Rows(base));
            if is_table && touch.ty.pointee().is_none() {
                return Err(format!(
                    "`{}` holds both pointers to rows and other data",
                    self.trace.label(base)
                ));
            }
            let facts = || {
                self.trace.scopes[touch.access.scope]
                    .conditions
                    .iter()
                    .flat_map(|condition| condition.operands())
            };
            let is_wild = |atom: AtomId| {
                matches!(self.trace.algebra.atoms[atom], Atom::Unknown(int) if int.bits >= 32)
                    && !facts().any(|fact| self.trace.algebra.contains(fact, &|other| other == atom))
            };
            if !matches!(self.trace.bases[base].0.origin, Origin::Object(_)) && offset.atoms().any(is_wild) {
                return Err(format!(
                    "nothing bounds a subscript of `{}`, so it is unknown which elements to send",
                    self.trace.label(base)
                ));
            }
        }
        Ok(())
    }

    fn sequence(&mut self, statements: &'r [Stmt], later: &mut Vec<Later<'r>>) -> Vec<Piece<'r>> {
        let (mut pieces, mut serial, declared) = (Vec::new(), Vec::new(), self.declarations.len());
        for (at, stmt) in statements.iter().enumerate() {
            if self.is_repeatable(stmt, &[]) {
                self.declarations.push(stmt);
                continue;
            }
            later.push(Later::Statements(&statements[at + 1..]));
            let found = self.statement(stmt, later);
            later.pop();
            match found {
                Some(found) => {
                    later.push(Later::Statements(&statements[at..]));
                    pieces.extend(self.serial(std::mem::take(&mut serial), later));
                    later.pop();
                    pieces.extend(found);
                }
                None if matches!(stmt.kind, Kind::Declare(variable, None) if self.instance.is_register(variable, &self.variables[variable].ty)) =>
                    {}
                None => serial.push(stmt),
            }
        }
        pieces.extend(self.serial(serial, later));
        self.declarations.truncate(declared);
        pieces
    }

    /// `None` if nothing in it is parallel.
    fn statement(&mut self, stmt: &'r Stmt, later: &mut Vec<Later<'r>>) -> Option<Vec<Piece<'r>>> {
        let has_parallel =
            |pieces: &Vec<Piece>| kernels(pieces).iter().any(|kernel| !kernel.dimensions.is_empty());
        let inner = match &stmt.kind {
            Kind::Block(body) if stmt.depth() > 0 => {
                return Some(self.sequence(body, later)).filter(has_parallel);
            }
            Kind::Loop(inner) => inner,
            _ => return None,
        };
        match self.parallel(stmt, inner, later) {
            Ok(kernel) => return Some(vec![Piece::Kernel(kernel.into())]),
            Err(why) => self.refusals.insert(inner.at, why),
        };
        let (counter, _) = self.counted(inner).ok()?;
        if inner.body.continues() || self.instance.is_live(counter, later) {
            return None;
        }
        self.launching.push((inner, counter));
        later.push(Later::Loop(inner));
        let body = self.sequence(inner.body.list(), later);
        later.pop();
        self.launching.pop();
        has_parallel(&body).then(|| vec![Piece::Repeat(inner, body)])
    }

    pub(super) fn kernel(&self, source: Vec<&'r Stmt>) -> Kernel<'r> {
        Kernel {
            source,
            launched_in: self.launching.clone(),
            declarations: self.declarations.clone(),
            ..Kernel::default()
        }
    }

    fn serial(&self, statements: Vec<&'r Stmt>, later: &[Later]) -> Option<Piece<'r>> {
        let changed = statements.iter().flat_map(|stmt| match stmt.kind {
            Kind::Declare(variable, _) => stmt.assigned().chain([variable]).collect(),
            _ => self.outer_assigned(stmt),
        });
        let is_result = |&variable: &VarId| {
            self.instance.is_register(variable, &self.variables[variable].ty)
                && self.instance.is_live(variable, later)
        };
        let results = changed.filter(is_result).collect::<BTreeSet<_>>().into_iter().collect();
        statements.first()?;
        Some(Piece::Kernel(Kernel { results, body: statements.clone(), ..self.kernel(statements) }.into()))
    }

    /// Whether a statement declares something that has the same value wherever it is computed in its scope.
    pub(super) fn is_repeatable(&self, stmt: &Stmt, steady: &[VarId]) -> bool {
        let Kind::Declare(variable, Some(value)) = &stmt.kind else { return false };
        let is_written = self
            .trace
            .effects
            .iter()
            .any(|effect| effect.is_write && effect.root == Root::Private(*variable));
        !is_written
            && !self.instance.assigned.contains(variable)
            && value.is_pure()
            && self.is_steady(value, steady, true)
    }

    fn is_steady(&self, expr: &Expr, steady: &[VarId], is_loaded: bool) -> bool {
        match expr.op {
            Op::Var(variable) if !is_loaded || self.instance.is_register(variable, &expr.ty) => {
                let is_constant =
                    !self.instance.inner.contains(&variable) && !self.instance.assigned.contains(&variable);
                is_constant
                    || steady.contains(&variable)
                    || self.launching.iter().any(|launching| launching.1 == variable)
                    || self.declarations.iter().any(|stmt| stmt.declared().eq([variable]))
            }
            // Pointers in memory are guarded not to change.
            _ if expr.is_place() && is_loaded && expr.ty.pointee().is_none() => false,
            _ => expr
                .args
                .iter()
                .all(|arg| self.is_steady(arg, steady, !matches!(expr.op, Op::Address | Op::Field(_)))),
        }
    }

    /// The registers that a statement assigns but does not declare.
    pub(super) fn outer_assigned(&self, stmt: &Stmt) -> BTreeSet<VarId> {
        let declared: BTreeSet<_> = stmt.declared().collect();
        stmt.assigned()
            .filter(|&variable| {
                !declared.contains(&variable)
                    && self.instance.is_register(variable, &self.variables[variable].ty)
            })
            .collect()
    }

    pub(super) fn formula(&self, value: &Poly) -> Option<String> {
        let counters: Vec<_> =
            self.launching.iter().map(|launching| self.trace.count(launching.0).counter).collect();
        formula(self.trace, value, &counters)
    }
}
