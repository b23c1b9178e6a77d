//! Statements, branches and calls.

use super::{Frame, State, Value, Walker};
use crate::front::MOST_PRIVATE_BYTES;
use crate::ir::{Expr, Kind, Stmt, Type, VarId, Why};
use hetregion::Condition;

impl Walker<'_> {
    pub(super) fn statement(&mut self, stmt: &Stmt) -> Result<(), Why> {
        let start = self.trace.mark();
        self.start_tally();
        match &stmt.kind {
            Kind::Expr(expr) => self.discarded(expr)?,
            Kind::Declare(variable, value) => {
                let value = value.as_ref().map(|value| self.value(value)).transpose()?;
                self.declare(*variable, value)?;
            }
            Kind::Block(body) => body.iter().try_for_each(|stmt| self.statement(stmt))?,
            Kind::If(test, branches) => {
                let condition = self.condition(test)?;
                self.branch(&condition, |walker, side| walker.statement(&branches[side]))?;
            }
            Kind::Loop(inner) => self.repeat(inner)?,
            Kind::Switch(test, body) => self.switch(stmt, test, body)?,
            Kind::Case(_) => {}
            Kind::Break | Kind::Continue => self.state.is_dead = true,
            Kind::Return(value) => {
                let value = value.as_ref().map_or(Ok(Value::Other), |value| self.value(value))?;
                if let Some(frame) = self.calls.last_mut().filter(|_| !self.state.is_dead) {
                    let condition = match &self.state.conditions[frame.conditions..] {
                        _ if self.inside != frame.inside => None,
                        [only] => Some(only.clone()),
                        all => Some(Condition::All(all.to_vec())),
                    };
                    frame.results.push(
                        condition.map_or((Condition::Unknown, Value::Other), |condition| (condition, value)),
                    );
                }
                self.state.is_dead = true;
            }
        }
        self.trace.extents.insert(stmt, start..self.trace.mark());
        self.start_tally();
        Ok(())
    }

    fn declare(&mut self, variable: VarId, value: Option<Value>) -> Result<(), Why> {
        let crate::ir::Variable { name, ty, .. } = &self.variables[variable];
        if ty.size().is_none_or(|size| size > MOST_PRIVATE_BYTES) {
            return Err(format!(
                "its local variable `{name}` has no fixed size of at most {MOST_PRIVATE_BYTES} bytes"
            ));
        }
        self.trace.born.insert(variable, self.trace.loops.len());
        match value {
            Some(value) if self.instance.is_register(variable, ty) => self.set(variable, value),
            _ if ty.leaf().pointee().is_some() && !self.instance.is_register(variable, ty) => {
                Err(format!("it keeps pointers in `{name}`"))
            }
            _ => Ok(()),
        }
    }

    /// Walks both sides of a condition, the true one as 0, and joins what they leave.
    pub(super) fn branch<T>(
        &mut self,
        condition: &Condition,
        mut side: impl FnMut(&mut Self, usize) -> Result<T, Why>,
    ) -> Result<[T; 2], Why> {
        self.count(|counts| &mut counts.branches);
        let before = self.state.clone();
        self.weight /= 2.0;
        self.state.conditions.push(condition.clone());
        let first = side(self, 0)?;
        let yes = std::mem::replace(&mut self.state, before.clone());
        self.state.conditions.push(condition.clone().negated());
        let second = side(self, 1)?;
        self.weight *= 2.0;
        let no = std::mem::take(&mut self.state);
        self.state = match (yes.is_dead, no.is_dead) {
            (true, _) => no,
            (_, true) => yes,
            _ => self.join(condition, [yes, no], before),
        };
        Ok([first, second])
    }

    fn join(&mut self, condition: &Condition, [yes, mut no]: [State; 2], mut before: State) -> State {
        // A side that has gained conditions has let some iterations jump away.
        if yes.conditions.len().max(no.conditions.len()) > before.conditions.len() + 1 {
            before.conditions.push(Condition::Unknown);
        }
        let both = yes
            .values
            .into_iter()
            .filter_map(|(variable, yes)| Some((variable, [yes, no.values.remove(&variable)?])));
        let values = both
            .map(|(variable, sides)| (variable, self.choose(condition, sides, &self.variables[variable].ty)))
            .collect();
        State { values, ..before }
    }

    pub(super) fn choose(&mut self, condition: &Condition, sides: [Value; 2], ty: &Type) -> Value {
        match (sides, ty.int()) {
            ([yes, no], _) if yes == no => yes,
            ([Value::Int(yes), Value::Int(no)], Some(int)) => {
                Value::Int(self.trace.algebra.select(condition, yes, no, int))
            }
            ([Value::Pointer(yes), Value::Pointer(no)], _)
                if (yes.root, &yes.rows) == (no.root, &no.rows) =>
            {
                let offset =
                    self.trace.algebra.select(condition, yes.offset, no.offset, super::memory::OFFSET);
                Value::Pointer(super::Pointer { offset, outer: Vec::new(), ..yes })
            }
            _ => self.unknown(ty),
        }
    }

    fn switch(&mut self, whole: &Stmt, test: &Expr, body: &[Stmt]) -> Result<(), Why> {
        self.value(test)?;
        whole.assigned().for_each(|variable| drop(self.state.values.remove(&variable)));
        let mut before = self.state.clone();
        for stmt in body {
            if matches!(stmt.kind, Kind::Case(_)) {
                self.state = before.clone();
            }
            if self.state.conditions.len() == before.conditions.len() {
                self.state.conditions.push(Condition::Unknown);
            }
            if let Kind::Case(Some(value)) = &stmt.kind {
                value.constant().ok_or("it has a `case` whose value is not understood")?;
            }
            self.statement(stmt)?;
        }
        before.conditions.extend((whole.returns() || whole.continues()).then_some(Condition::Unknown));
        self.state = before;
        Ok(())
    }

    pub(super) fn call(&mut self, index: usize, args: Vec<Value>) -> Result<Value, Why> {
        let helper = &self.instance.helpers[index];
        let before = self.state.clone();
        helper
            .parameters
            .iter()
            .zip(args)
            .try_for_each(|(&parameter, arg)| self.declare(parameter, Some(arg)))?;
        self.calls.push(Frame {
            conditions: before.conditions.len(),
            inside: self.inside,
            results: Vec::new(),
        });
        self.statement(&helper.body)?;
        self.state = before;
        let results = self.calls.pop().map_or(Vec::new(), |frame| frame.results);
        let mut last_first = results.into_iter().rev();
        let last = last_first.next().map_or(Value::Other, |result| result.1);
        let result = last_first.fold(last, |otherwise, (condition, value)| {
            self.choose(&condition, [value, otherwise], &helper.returns)
        });
        Ok(if result == Value::Other { self.unknown(&helper.returns) } else { result })
    }
}
