//! A program's steps as a flat list, so that a run can stop anywhere and be described by a number and its variables.

use crate::error::{Result, invalid};
use crate::expr::{Expr, Scope};
use crate::program::{Action, Counter, Launch, Step};
use crate::value::{Value, Values};
use serde::{Deserialize, Serialize};

/// What the device is to do next.
#[derive(Clone, Copy)]
pub(super) enum Command<'p> {
    /// The launch with this place in [`Plan::launches`].
    Launch(usize),
    Clear(&'p str),
}

#[derive(Clone, Copy)]
enum Instruction<'p> {
    Command(Command<'p>),
    Set(&'p str, &'p Expr),
    Count(&'p Counter),
    Jump(When<'p>, usize),
}

#[derive(Clone, Copy)]
enum When<'p> {
    Always,
    Is(&'p Expr, bool),
    RanOut(&'p Counter),
}

/// How far a run has come.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Position {
    next: usize,
    pub launches: u64,
    pub variables: Values,
}

impl Position {
    pub fn start(values: &Values) -> Self {
        Self { next: 0, launches: 0, variables: values.clone() }
    }

    fn set(&mut self, name: &str, value: Value) {
        match self.variables.get_mut(name) {
            Some(variable) => *variable = value,
            None => _ = self.variables.insert(name.into(), value),
        }
    }
}

/// Reads one element of the named buffer back from the device.
pub(super) type ReadBack<'a> = &'a dyn Fn(&str, i64) -> Result<Value>;

/// The variables of a run, and its buffers.
pub(super) struct Running<'a>(pub &'a Values, pub ReadBack<'a>);

impl Scope for Running<'_> {
    fn value(&self, name: &str) -> Option<Value> {
        self.0.value(name)
    }

    fn element(&self, buffer: &str, index: i64) -> Result<Value> {
        self.1(buffer, index)
    }
}

#[derive(Default)]
pub(super) struct Plan<'p> {
    instructions: Vec<(Instruction<'p>, &'p str)>,
    /// Each launch with its origin.
    pub launches: Vec<(&'p Launch, &'p str)>,
}

impl<'p> Plan<'p> {
    pub fn new(steps: &'p [Step]) -> Self {
        let mut plan = Self::default();
        plan.append(steps);
        plan
    }

    fn append(&mut self, steps: &'p [Step]) {
        for Step { action, origin } in steps {
            let push = |plan: &mut Self, instruction| {
                plan.instructions.push((instruction, origin));
                plan.instructions.len() - 1
            };
            let mut exits = Vec::new();
            match action {
                Action::Launch(launch) => {
                    push(self, Instruction::Command(Command::Launch(self.launches.len())));
                    self.launches.push((launch, origin));
                }
                Action::Clear(buffer) => _ = push(self, Instruction::Command(Command::Clear(buffer))),
                Action::Set(name, value) => _ = push(self, Instruction::Set(name, value)),
                Action::If(condition, body) => {
                    exits.push(push(self, Instruction::Jump(When::Is(condition, false), 0)));
                    self.append(body);
                }
                Action::Loop { counter, until, body } => {
                    if let Some(counter) = counter {
                        push(self, Instruction::Set(&counter.name, &counter.from));
                    }
                    let top = self.instructions.len();
                    exits.extend(
                        counter.iter().map(|counter| push(self, Instruction::Jump(When::RanOut(counter), 0))),
                    );
                    self.append(body);
                    exits.extend(
                        until.iter().map(|until| push(self, Instruction::Jump(When::Is(until, true), 0))),
                    );
                    if let Some(counter) = counter {
                        push(self, Instruction::Count(counter));
                    }
                    push(self, Instruction::Jump(When::Always, top));
                }
            }
            let end = self.instructions.len();
            for exit in exits {
                if let Instruction::Jump(_, target) = &mut self.instructions[exit].0 {
                    *target = end;
                }
            }
        }
    }

    /// Moves on to the next command and returns it with its origin, without passing it; `None` at the end.
    pub fn peek(
        &self,
        position: &mut Position,
        read_back: ReadBack,
    ) -> Result<Option<(Command<'p>, &'p str)>> {
        while let Some(&(instruction, origin)) = self.instructions.get(position.next) {
            if let Instruction::Command(command) = instruction {
                return Ok(Some((command, origin)));
            }
            position.next = follow(instruction, position, read_back).map_err(|error| error.at(origin))?;
        }
        Ok(None)
    }

    /// Passes the command that [`Self::peek`] returned.
    pub fn pass(position: &mut Position, command: Command) {
        position.next += 1;
        position.launches += u64::from(matches!(command, Command::Launch(_)));
    }
}

/// Carries out an instruction of the host's, and returns the number of the next.
fn follow(instruction: Instruction, position: &mut Position, read_back: ReadBack) -> Result<usize> {
    let scope = Running(&position.variables, read_back);
    let count = |counter: &Counter| {
        let now = scope.value(&counter.name).map_or(Ok(0), Value::int)?;
        match counter.by.int_in(&scope)? {
            0 => Err(invalid!("the loop over `{}` counts by 0 and would never end", counter.name)),
            by => Ok((now, by)),
        }
    };
    match instruction {
        Instruction::Command(_) => {}
        Instruction::Set(name, value) => position.set(name, value.value_in(&scope)?),
        Instruction::Count(counter) => {
            let (now, by) = count(counter)?;
            position.set(&counter.name, Value::Int(now.saturating_add(by)));
        }
        Instruction::Jump(when, target) => {
            let jumps = match when {
                When::Always => true,
                When::Is(condition, truth) => condition.value_in(&scope)?.is_true() == truth,
                When::RanOut(counter) => {
                    let ((now, by), end) = (count(counter)?, counter.to.int_in(&scope)?);
                    if by > 0 { now >= end } else { now <= end }
                }
            };
            if jumps {
                return Ok(target);
            }
        }
    }
    Ok(position.next + 1)
}
