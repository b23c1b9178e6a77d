//! Loops: their counters, trip counts and the values that follow the counter.

use super::memory::OFFSET;
use super::{LoopFacts, Pointer, Value, Walker};
use crate::analysis::algebra::compare;
use crate::ir::{Binary, Expr, Kind, Loop, Op, VarId, Why};
use hetregion::{Atom, AtomId, Condition, Count, Function, Guard, Int, Interval, Poly};

/// A variable that each iteration moves in one direction.
struct Counter {
    variable: VarId,
    int: Int,
    atom: AtomId,
    first: Poly,
    /// 1 or -1.
    direction: i128,
    /// The size of a step.
    stride: Poly,
    /// Whether C defines what an overflow does, so that it has to be ruled out.
    may_wrap: bool,
}

impl Counter {
    fn step(&self) -> Poly {
        self.stride.clone() * &self.direction.into()
    }

    /// How far it has come.
    fn distance(&self) -> Poly {
        (Poly::atom(self.atom) - &self.first) * &self.direction.into()
    }
}

/// What a loop's test says of its counter.
struct Bound {
    /// At least zero while the loop goes on.
    margin: Poly,
    /// The conversions of the counter that must not wrap for that to be so.
    conversions: Vec<(Poly, Int)>,
}

/// The variable, the direction and the amount of `i++`, `i -= k` or `i = i + k`.
fn stepping(step: &Expr) -> Option<(VarId, i128, &Expr)> {
    let (variable, value) = (step.assigned()?, &step.args[1]);
    let (op, amount) = match (&step.op, &value.op) {
        (Op::Update(op, _), _) => (*op, value),
        (_, Op::Binary(op)) if value.args[0].as_var() == Some(variable) => (*op, &value.args[1]),
        _ => return None,
    };
    let direction = [(Binary::Add, 1), (Binary::Subtract, -1)].into_iter().find(|known| known.0 == op)?.1;
    Some((variable, direction, amount))
}

/// The parts of an expression that are evaluated whenever it is.
fn certain_parts(expr: &Expr) -> Vec<&Expr> {
    let is_lazy = matches!(expr.op, Op::Choice | Op::Binary(Binary::And | Binary::Or));
    let args = &expr.args[..if is_lazy { 1 } else { expr.args.len() }];
    args.iter().flat_map(certain_parts).chain([expr]).collect()
}

impl Walker<'_> {
    pub(super) fn repeat(&mut self, inner: &Loop) -> Result<(), Why> {
        inner.init.iter().try_for_each(|stmt| self.statement(stmt))?;
        let assigned: Vec<_> = inner.assigned().collect();
        let (scope, outside, index) = (self.scope(), self.inside, self.trace.loops.len());
        let start = self.counter_start(inner, &assigned)?;
        let first_atom = self.trace.algebra.atoms.len();
        let mut counter = start.inspect(|_| drop(self.trace.algebra.atom(Atom::Free)));
        let before = self.state.clone();
        assigned.iter().for_each(|variable| drop(self.state.values.remove(variable)));
        let mut after = self.state.clone();
        let mut bound = None;
        if let Some(counter) = &counter {
            self.state.values.insert(counter.variable, Value::Int(Poly::atom(counter.atom)));
            bound = self.bound(inner, counter, &assigned)?;
        }
        if bound.is_none() && counter.as_ref().is_some_and(|counter| counter.may_wrap) {
            counter.take().into_iter().for_each(|counter| drop(self.state.values.remove(&counter.variable)));
        }
        for (&variable, value) in before.values.iter().filter(|(variable, _)| assigned.contains(variable)) {
            let moved = counter
                .as_ref()
                .and_then(|counter| self.follower(inner, counter, (variable, value), &assigned));
            moved.into_iter().for_each(|moved| drop(self.state.values.insert(variable, moved)));
        }

        self.trace.loops.push(hetregion::Loop { parent: outside, count: None });
        self.inside = Some(index);
        let body_start = self.trace.mark();
        self.start_tally();
        match (&counter, bound) {
            (Some(counter), Some(bound)) => self.enter_counted(counter, bound, scope),
            _ => self.enter_uncounted(inner, counter.as_ref())?,
        }
        self.state
            .conditions
            .extend((inner.body.breaks() || inner.body.returns()).then_some(Condition::Unknown));
        let mut at_step = self.state.clone();
        self.statement(&inner.body)?;
        inner.body.assigned().for_each(|variable| drop(at_step.values.remove(&variable)));
        self.state = at_step;
        let ending = inner.step.iter().chain(inner.test.iter().filter(|_| !inner.tests_first));
        ending.into_iter().try_for_each(|expr| self.value(expr).map(drop))?;

        let facts = LoopFacts {
            index,
            first_atom,
            scope,
            counter: counter.map(|counter| counter.variable),
            body: body_start..self.trace.mark(),
        };
        self.trace.loop_facts.insert(inner, facts);
        after.conditions.extend(inner.body.returns().then_some(Condition::Unknown));
        (self.state, self.inside) = (after, outside);
        Ok(())
    }

    /// The loop's counter, whose atom is the next one to be made.
    fn counter_start(&mut self, inner: &Loop, assigned: &[VarId]) -> Result<Option<Counter>, Why> {
        let (Some(step), Some(test)) = (&inner.step, &inner.test) else { return Ok(None) };
        let is_counter = |&(variable, _, amount): &(VarId, i128, &Expr)| {
            let is_steady = |part: &Expr| {
                part.as_var().map_or(!part.is_place(), |other| {
                    !assigned.contains(&other) && self.instance.is_register(other, &part.ty)
                })
            };
            test.mentions(variable)
                && self.instance.is_register(variable, &self.variables[variable].ty)
                && assigned.iter().filter(|&&other| other == variable).count() == 1
                && amount.is_pure()
                && amount.all().all(is_steady)
        };
        let Some((variable, mut direction, amount)) =
            certain_parts(step).into_iter().filter_map(stepping).find(is_counter)
        else {
            return Ok(None);
        };
        let ty = &self.variables[variable].ty;
        let (crate::ir::Type::Int(int), Value::Int(first), Value::Int(mut stride)) =
            (ty, self.get(variable), self.value(amount)?)
        else {
            return Ok(None);
        };
        match stride.as_constant() {
            Some(0) => return Ok(None),
            Some(..0) => (direction, stride) = (-direction, -stride),
            Some(_) => {}
            None => self.require(stride.clone(), Interval::new(1, 1 << 48)),
        }
        let (first, may_wrap) = (self.unwrap(&first), !int.signed || amount.ty != *ty);
        Ok(Some(Counter {
            variable,
            int: *int,
            atom: self.trace.algebra.atoms.len(),
            first,
            direction,
            stride,
            may_wrap,
        }))
    }

    /// `None` unless the test compares the counter with something steady.
    fn bound(&mut self, inner: &Loop, counter: &Counter, assigned: &[VarId]) -> Result<Option<Bound>, Why> {
        let Some(test @ Expr { op: Op::Binary(op), args, .. }) = &inner.test else { return Ok(None) };
        let changes = |part: &Expr| match part.as_var() {
            Some(variable) => variable != counter.variable && assigned.contains(&variable),
            None => part.is_place() && part.mentions(counter.variable),
        };
        if !op.is_comparison() || *op == Binary::Equal || !test.is_pure() || test.all().any(changes) {
            return Ok(None);
        }
        let (Value::Int(left), Value::Int(right)) = (self.value(&args[0])?, self.value(&args[1])?) else {
            return Ok(None);
        };
        let (algebra, mut conversions) = (&self.trace.algebra, Vec::new());
        let [left, right] = [left, right].map(|side| match side.as_atom().map(|atom| &algebra.atoms[atom]) {
            Some(Atom::Wrap(inner, int)) if inner.atoms().any(|atom| atom == counter.atom) => {
                conversions.push_mut((inner.clone(), *int)).0.clone()
            }
            _ => side,
        });
        let rises = (left.clone() - &right)
            .coefficient(counter.atom)
            .as_constant()
            .map_or(0, |slope| slope * counter.direction);
        let ordered = match op {
            Binary::Unequal if rises.abs() != 1 || counter.stride != 1.into() => return Ok(None),
            Binary::Unequal if rises > 0 => Binary::Less,
            Binary::Unequal => Binary::Greater,
            _ => *op,
        };
        let Condition::NotNegative(margin) = compare(ordered, left, &right) else { return Ok(None) };
        let shrinks = margin
            .coefficient(counter.atom)
            .as_constant()
            .is_some_and(|slope| (-(1 << 24)..0).contains(&(slope * counter.direction)));
        if !shrinks
            || algebra.contains(&margin.with(counter.atom, &Poly::default()), &|atom| atom == counter.atom)
        {
            return Ok(None);
        }
        if *op == Binary::Unequal {
            self.require(margin.with(counter.atom, &counter.first), Interval::new(-1, i128::MAX));
        }
        Ok(Some(Bound { margin, conversions }))
    }

    fn enter_counted(
        &mut self,
        counter: &Counter,
        Bound { margin, mut conversions }: Bound,
        outer_scope: usize,
    ) {
        let loss = -margin.coefficient(counter.atom) * &counter.step();
        let trips = self.trace.algebra.apply(
            Function::Quotient,
            margin.with(counter.atom, &counter.first) + &loss,
            loss,
        );
        let mut facts = vec![counter.distance(), margin];
        if counter.stride != 1.into() && trips.bits() + counter.stride.bits() < 100 {
            facts.push((trips.clone() + -1) * &counter.stride - &counter.distance());
        }
        self.state.conditions.push(Condition::All(facts.into_iter().map(Condition::NotNegative).collect()));
        conversions.extend(counter.may_wrap.then(|| (Poly::atom(counter.atom), counter.int)));
        for (value, int) in conversions {
            self.trace.guards.push(Guard::Within(
                outer_scope,
                value.with(counter.atom, &counter.first),
                int.range(),
            ));
            self.require(
                value.with(counter.atom, &(counter.step() + &Poly::atom(counter.atom))),
                int.range(),
            );
        }
        let count =
            Count { counter: counter.atom, first: counter.first.clone(), step: counter.step(), trips };
        self.trace.loops.last_mut().into_iter().for_each(|counted| counted.count = Some(count.clone()));
    }

    fn enter_uncounted(&mut self, inner: &Loop, counter: Option<&Counter>) -> Result<(), Why> {
        let moved = counter.map(|counter| Condition::NotNegative(counter.distance()));
        self.state.conditions.push(Condition::All(moved.into_iter().chain([Condition::Unknown]).collect()));
        if let Some(test) = inner.test.as_ref().filter(|_| inner.tests_first) {
            let condition = self.condition(test)?;
            self.state.conditions.push(condition);
        }
        Ok(())
    }

    /// The value, at the start of an iteration, of a variable that each iteration moves by one constant.
    fn follower(
        &mut self,
        inner: &Loop,
        counter: &Counter,
        (variable, value): (VarId, &Value),
        assigned: &[VarId],
    ) -> Option<Value> {
        let statements = inner.body.list().iter().filter(|_| !inner.body.continues());
        let exprs = statements.filter_map(|stmt| {
            if let Kind::Expr(expr) | Kind::Declare(_, Some(expr)) = &stmt.kind { Some(expr) } else { None }
        });
        let mut steps = exprs.chain(&inner.step).flat_map(certain_parts).filter_map(stepping);
        let (_, direction, amount) = steps.find(|step| step.0 == variable && variable != counter.variable)?;
        let is_only =
            assigned.iter().filter(|&&other| other == variable).count() == 1 && counter.stride == 1.into();
        let moved = counter.distance()
            * &(direction * amount.constant().filter(|amount| is_only && amount.abs() < 1 << 24)?).into();
        let ty = &self.variables[variable].ty;
        match value {
            Value::Int(first) => Some(Value::Int(self.trace.algebra.wrap(moved + first, ty.int()?))),
            Value::Pointer(first) => {
                let bytes =
                    self.trace.algebra.product(moved, &(ty.pointee()?.size()? as i128).into(), OFFSET);
                Some(Value::Pointer(Pointer { offset: bytes + &first.offset, ..first.clone() }))
            }
            Value::Other => None,
        }
    }
}
