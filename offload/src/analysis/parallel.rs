//! Turns a loop into a kernel with a work item for each iteration, or says why not.

use super::dependence::Iterations;
use super::flow::{Later, Use};
use super::plan::{Kernel, Planner};
use super::reduction::{self, Fold, Reduction};
use super::trace::{Root, Touch};
use crate::ir::{Kind, Loop, Stmt, VarId, Why};
use hetregion::{Count, Guard, Interval, Poly};
use std::collections::BTreeSet;

const MOST_DIMENSIONS: usize = 3;
/// A loop of a constant number of iterations below this is no dimension of its own.
const FEWEST_TRIPS: i128 = 8;

/// What running one loop in parallel takes.
#[derive(Default)]
struct Proof {
    guards: Vec<Guard>,
    reductions: Vec<Reduction>,
    atomics: BTreeSet<usize>,
}

impl<'r> Planner<'r> {
    /// The counter and the iterations of a loop that the host can count.
    pub(super) fn counted(&self, inner: &Loop) -> Result<(VarId, &'r Count), Why> {
        if inner.body.breaks() || inner.body.returns() {
            return Err("it can be left early, by `break` or `return`".into());
        }
        let facts = self.trace.facts(inner);
        let (Some(counter), Some(count)) = (facts.counter, &self.trace.loops[facts.index].count) else {
            return Err("it does not step an integer towards a bound that it leaves alone".into());
        };
        let starts_counter = |stmt: &Stmt| match &stmt.kind {
            Kind::Declare(variable, Some(value)) => *variable == counter && value.is_pure(),
            Kind::Expr(expr) => expr.assigned() == Some(counter) && expr.args[1].is_pure(),
            _ => false,
        };
        if inner.init.len() > 1
            || !inner.init.iter().all(starts_counter)
            || inner.step.as_ref().is_none_or(|step| step.assigned() != Some(counter))
        {
            return Err("its header does more than start and step one counter".into());
        }
        if [&count.first, &count.step, &count.trips].iter().any(|value| self.formula(value).is_none()) {
            return Err("its bounds are not known before it starts".into());
        }
        Ok((counter, count))
    }

    pub(super) fn parallel(
        &mut self,
        stmt: &'r Stmt,
        outer: &'r Loop,
        later: &[Later],
    ) -> Result<Kernel<'r>, Why> {
        let mut proof = self.prove(outer)?;
        let mut kernel = self.kernel(vec![stmt]);
        kernel.dimensions.push((outer, self.counted(outer)?.0));
        kernel.body = vec![&outer.body];
        let needs_runs = |planner: &Self, body: &Stmt, dimensions: &[(&Loop, VarId)]| {
            let mut live = planner
                .outer_assigned(body)
                .into_iter()
                .filter(|&variable| planner.instance.is_live(variable, later));
            live.any(|variable| {
                dimensions.iter().all(|dimension| dimension.1 != variable)
                    && planner.instance.first_use([body], variable) != Use::Kills
            })
        };
        while kernel.dimensions.len() < MOST_DIMENSIONS
            && proof.reductions.is_empty()
            && let Some((declarations, inner)) = self.perfectly_inside(&kernel)
            && let Ok((counter, count)) = self.counted(inner)
            && count.trips.as_constant().is_none_or(|trips| trips >= FEWEST_TRIPS)
            && let Ok(more) = self.prove(inner)
            && more.reductions.is_empty()
            && !needs_runs(self, &inner.body, &kernel.dimensions)
        {
            proof.guards.extend(more.guards);
            proof.atomics.extend(more.atomics);
            kernel.declarations.extend(declarations);
            kernel.dimensions.push((inner, counter));
            kernel.body = vec![&inner.body];
        }
        let mut trips =
            kernel.dimensions.iter().map(|dimension| self.trace.count(dimension.0).trips.as_constant());
        if trips
            .try_fold(1i128, |product, trips| Some(product.saturating_mul(trips?)))
            .is_some_and(|items| items < FEWEST_TRIPS)
        {
            return Err("it has too few iterations".into());
        }
        for variable in
            self.outer_assigned(stmt).into_iter().filter(|&variable| self.instance.is_live(variable, later))
        {
            if kernel.dimensions.iter().any(|dimension| dimension.1 == variable) {
                // Only a work item can store the counter's last value.
                let has_items = |(inner, _): &(&Loop, VarId)| {
                    Guard::Within(
                        self.trace.facts(outer).scope,
                        self.trace.count(inner).trips.clone(),
                        Interval::new(1, i128::MAX),
                    )
                };
                proof.guards.extend(kernel.dimensions.iter().map(has_items));
            } else if proof.reductions.iter().any(|reduction| reduction.variable == variable) {
                continue;
            } else if self.instance.first_use(kernel.body.iter().copied(), variable) != Use::Kills {
                proof.reductions.push(Reduction { variable, fold: Fold::Last });
                continue;
            }
            kernel.results.push(variable);
        }
        (kernel.reductions, kernel.atomics) = (proof.reductions, proof.atomics);
        self.separate_bases(&mut kernel, &mut proof.guards);
        self.guards.append(&mut proof.guards);
        Ok(kernel)
    }

    /// The one loop in a kernel's body, if only declarations that every work item can repeat stand before it.
    fn perfectly_inside(&self, kernel: &Kernel<'r>) -> Option<(Vec<&'r Stmt>, &'r Loop)> {
        let (mut body, mut declarations) = (*kernel.body.first()?, Vec::new());
        let mut steady: Vec<_> = kernel
            .dimensions
            .iter()
            .map(|dimension| dimension.1)
            .chain(kernel.declarations.iter().flat_map(|stmt| stmt.declared()))
            .collect();
        while let Kind::Block(statements) = &body.kind {
            let (last, before) = statements.split_last()?;
            for stmt in before {
                match stmt.kind {
                    Kind::Declare(_, None) => {}
                    Kind::Declare(variable, _) if self.is_repeatable(stmt, &steady) => {
                        steady.push(variable);
                        declarations.push(stmt);
                    }
                    _ => return None,
                }
            }
            body = last;
        }
        let uses_array = |variable: VarId| !self.instance.is_register(variable, &self.variables[variable].ty);
        let skipped = kernel.body[0].declared().filter(|variable| {
            !steady.contains(variable) && !body.declared().any(|inner| inner == *variable)
        });
        body.as_loop().filter(|_| !skipped.into_iter().any(uses_array)).map(|inner| (declarations, inner))
    }

    fn prove(&self, inner: &Loop) -> Result<Proof, Why> {
        self.counted(inner)?;
        let (facts, mut proof) = (self.trace.facts(inner), Proof::default());
        for variable in self.outer_assigned(&inner.body) {
            if self.instance.first_use([&inner.body], variable) != Use::Reads {
                continue;
            }
            let is_declared =
                inner.directive.as_ref().is_some_and(|directive| directive.reductions.contains(&variable));
            let is_float = self.variables[variable].ty.is_float();
            let recognise =
                |may_reorder| reduction::recognise(self.instance, &inner.body, variable, may_reorder);
            let name = &self.variables[variable].name;
            proof.reductions.extend(recognise(is_declared || is_float && self.target.may_reassociate).ok_or_else(|| match recognise(is_float) {
                Some(_) => format!("another order would round `{name}` differently; allow that with `reduction` under -fopenmp, or -ffast-math"),
                None => format!("`{name}` carries a value from one iteration to the next"),
            })?);
        }
        for effect in self.trace.effects[facts.body.start.effects..facts.body.end.effects]
            .iter()
            .filter(|effect| effect.is_write)
        {
            if let Root::Private(variable) = effect.root
                && self.trace.born[&variable] <= facts.index
            {
                return Err(format!("its iterations share `{}`", self.variables[variable].name));
            }
        }
        if inner.directive.as_ref().is_some_and(|directive| directive.is_independent) {
            return Ok(proof);
        }
        for base in self.bases_in(inner) {
            let touches = self.distinct(inner, base);
            match self.independent(inner, &touches, &touches) {
                Some(guards) => proof.guards.extend(guards),
                None if self.suits_atomics(inner, base) => drop(proof.atomics.insert(base)),
                None => {
                    return Err(format!(
                        "an iteration may use an element of `{}` that another writes",
                        self.trace.label(base)
                    ));
                }
            }
        }
        Ok(proof)
    }

    fn touches(&self, inner: &Loop) -> impl Iterator<Item = (usize, &'r Touch)> + use<'r> {
        let (trace, body) = (self.trace, &self.trace.facts(inner).body);
        (body.start.touches..body.end.touches).map(move |index| (index, &trace.touches[index]))
    }

    fn bases_in(&self, inner: &Loop) -> BTreeSet<usize> {
        self.touches(inner).map(|(_, touch)| touch.access.base).collect()
    }

    /// A loop's accesses through a base, without those that a store or an earlier one stands for.
    fn distinct(&self, inner: &Loop, base: usize) -> Vec<usize> {
        let mut all: Vec<_> = self.touches(inner).filter(|(_, touch)| touch.access.base == base).collect();
        all.sort_by_key(|(_, touch)| {
            (
                touch.access.scope,
                &touch.access.offset,
                &touch.pointer.rows,
                touch.access.bytes,
                !touch.access.is_write,
            )
        });
        all.dedup_by_key(|(_, touch)| {
            (touch.access.scope, &touch.access.offset, &touch.pointer.rows, touch.access.bytes)
        });
        all.into_iter().map(|(index, _)| index).collect()
    }

    fn independent(&self, inner: &Loop, some: &[usize], others: &[usize]) -> Option<Vec<Guard>> {
        let iterations = Iterations { trace: self.trace, facts: self.trace.facts(inner) };
        let pairs = some
            .iter()
            .flat_map(|&a| others.iter().map(move |&b| [a, b]))
            .filter(|[a, b]| a <= b || some != others);
        let conflicts =
            pairs.filter(|pair| pair.iter().any(|&index| self.trace.touches[index].access.is_write));
        conflicts
            .map(|pair| iterations.independent(pair))
            .collect::<Option<Vec<_>>>()
            .map(|guards| guards.into_iter().flatten().collect())
    }

    /// Whether a base only gathers counts at places that data decides, as a histogram does.
    fn suits_atomics(&self, inner: &Loop, base: usize) -> bool {
        let touches: Vec<_> =
            self.touches(inner).map(|(_, touch)| touch).filter(|touch| touch.access.base == base).collect();
        let is_counter = |atom| {
            self.trace.loops.iter().flat_map(|counted| &counted.count).any(|count| count.counter == atom)
        };
        let is_scattered = |offset: &Poly| {
            offset.atoms().any(|atom| self.trace.algebra.varies(atom, 0) && !is_counter(atom))
        };
        touches.iter().all(|touch| {
            touch.update.is_some() && (touch.update, &touch.ty) == (touches[0].update, &touches[0].ty)
        }) && (inner.body.depth() == 0 || touches.iter().any(|touch| is_scattered(&touch.access.offset)))
    }

    /// Guards what a kernel writes against its other pointers. They may be the same pointer where that is as safe.
    fn separate_bases(&self, kernel: &mut Kernel, guards: &mut Vec<Guard>) {
        let outer = kernel.dimensions[0].0;
        let bases: Vec<_> =
            self.bases_in(outer).into_iter().map(|base| (base, self.distinct(outer, base))).collect();
        let access = |index: &usize| &self.trace.touches[*index].access;
        kernel.unaliased = bases.iter().map(|base| base.0).collect();
        for (at, (a, of_a)) in bases.iter().enumerate() {
            for (b, of_b) in bases[..at]
                .iter()
                .filter(|other| of_a.iter().chain(&other.1).any(|index| access(index).is_write))
            {
                let first = access(&of_a[0]);
                let is_elementwise = of_a
                    .iter()
                    .chain(of_b)
                    .map(access)
                    .all(|other| (&other.offset, other.bytes) == (&first.offset, first.bytes))
                    && self.trace.touches[of_a[0]].ty == self.trace.touches[of_b[0]].ty;
                let proofs =
                    kernel.dimensions.iter().map(|dimension| self.independent(dimension.0, of_a, of_b));
                match is_elementwise.then(|| proofs.collect::<Option<Vec<_>>>()).flatten() {
                    Some(more) => {
                        guards.extend(more.into_iter().flatten().chain([Guard::DisjointOrSame(*a, *b)]));
                        kernel.unaliased.retain(|base| base != a && base != b);
                    }
                    None => guards.push(Guard::Disjoint(*a, *b)),
                }
            }
        }
    }
}
