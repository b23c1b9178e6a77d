//! Reads a manifest's steps, and checks every name in them.

use super::reader::Reader;
use super::schema::{self, Formula, Formulas};
use crate::error::{Result, invalid};
use crate::expr::Expr;
use crate::program::{Action, Arg, Counter, Launch, Step};
use crate::value::Value;
use toml::Spanned;

/// The names that are known at some point of a manifest.
#[derive(Clone, Default)]
pub(super) struct Names {
    values: Vec<String>,
    buffers: Vec<String>,
}

impl Names {
    pub fn declare(&mut self, name: &str) -> Result<()> {
        self.check_new(name).map(|()| self.values.push(name.into()))
    }

    pub fn declare_buffer(&mut self, name: &str) -> Result<()> {
        self.check_new(name).map(|()| self.buffers.push(name.into()))
    }

    /// These names and one more value.
    pub fn and(&self, name: &str) -> Self {
        Self { values: [&self.values[..], &[name.into()]].concat(), buffers: self.buffers.clone() }
    }

    pub fn expr(&self, text: &str) -> Result<Expr> {
        self.known(text.parse()?)
    }

    fn assign(&mut self, name: &str) -> Result<()> {
        if self.values.iter().any(|known| known == name) { Ok(()) } else { self.declare(name) }
    }

    fn check_new(&self, name: &str) -> Result<()> {
        if !name.parse::<Expr>().is_ok_and(|expr| expr.as_name() == Some(name)) {
            return Err(invalid!("{name:?} is not a name as in C: use letters, digits and _"));
        }
        if self.values.iter().chain(&self.buffers).any(|known| known == name) {
            return Err(invalid!(
                "the name `{name}` is taken; `n` is the size, and no two things share a name"
            ));
        }
        Ok(())
    }

    fn check(&self, name: &str, is_buffer: bool) -> Result<()> {
        let (kind, known) = if is_buffer { ("buffer", &self.buffers) } else { ("value", &self.values) };
        if known.iter().any(|known| known == name) {
            return Ok(());
        }
        Err(invalid!("there is no {kind} `{name}`; known here: {}", known.join(", ")))
    }

    fn known(&self, expr: Expr) -> Result<Expr> {
        expr.names().into_iter().try_for_each(|(name, is_buffer)| self.check(name, is_buffer))?;
        Ok(expr)
    }

    fn arg(&self, text: &str) -> Result<Arg> {
        match text.parse()? {
            Arg::Value(value) if value.as_name().is_some_and(|name| self.check(name, true).is_ok()) => {
                Ok(Arg::Value(value))
            }
            Arg::Value(value) => self
                .known(value)
                .map(Arg::Value)
                .map_err(|error| invalid!("{error}; buffers: {}", self.buffers.join(", "))),
            Arg::Local(bytes) => self.known(bytes).map(Arg::Local),
            Arg::Offset(buffer) => self.check(&buffer, true).map(|()| Arg::Offset(buffer)),
        }
    }
}

impl Reader<'_> {
    pub(super) fn steps(&self, written: &[Spanned<schema::Step>], names: &mut Names) -> Result<Vec<Step>> {
        let mut steps = Vec::new();
        for spanned in written {
            let (step, origin) = (spanned.get_ref(), self.origin(spanned.span()));
            self.part(spanned, check_keys)?;
            let condition = self.formula(&step.r#if, names)?;
            let actions = self.actions(step, names)?.into_iter();
            let inner = actions.map(|action| Step { action, origin: origin.clone() });
            match condition {
                Some(condition) => {
                    steps.push(Step { action: Action::If(condition, inner.collect()), origin })
                }
                None => steps.extend(inner),
            }
        }
        Ok(steps)
    }

    fn actions(&self, step: &schema::Step, names: &mut Names) -> Result<Vec<Action>> {
        if let Some(kernel) = &step.kernel {
            let sizes = |list| Ok(self.list(list, |text| names.expr(text))?.unwrap_or_default());
            let (global, local, offset) = (sizes(&step.global)?, sizes(&step.local)?, sizes(&step.offset)?);
            let args = self.list(&step.args, |text| names.arg(text))?;
            return Ok(vec![Action::Launch(Launch { kernel: kernel.clone(), global, local, offset, args })]);
        }
        if let Some(buffer) = &step.clear {
            return self.part(buffer, |buffer| {
                names.check(buffer, true).map(|()| vec![Action::Clear(buffer.clone())])
            });
        }
        if let Some(table) = &step.set {
            let set = |(name, Formula(text)): &(Spanned<String>, Formula)| {
                self.part(name, |name| {
                    let value = names.expr(text)?;
                    names.assign(name).map(|()| Action::Set(name.clone(), value))
                })
            };
            return table.0.iter().map(set).collect();
        }
        let mut counter = None;
        if let Some(name) = &step.r#for {
            let or = |formula, usual| Ok(self.formula(formula, names)?.unwrap_or(Value::Int(usual).into()));
            let (from, to, by) = (or(&step.from, 0)?, or(&step.to, i64::MAX)?, or(&step.by, 1)?);
            self.part(name, |name| names.assign(name))?;
            counter = Some(Counter { name: name.get_ref().clone(), from, to, by });
        }
        let body = self.steps(&step.steps, names)?;
        Ok(vec![match (counter, self.formula(&step.until, names)?) {
            (None, None) => Action::If(Value::Int(1).into(), body),
            (counter, until) => Action::Loop { counter, until, body },
        }])
    }

    fn formula(&self, formula: &Option<Spanned<Formula>>, names: &Names) -> Result<Option<Expr>> {
        formula.as_ref().map(|formula| self.part(formula, |formula| names.expr(&formula.0))).transpose()
    }

    fn list<T>(
        &self,
        list: &Option<Spanned<Formulas>>,
        read: impl Fn(&str) -> Result<T>,
    ) -> Result<Option<Vec<T>>> {
        list.as_ref()
            .map(|list| self.part(list, |list| list.0.iter().map(|text| read(text)).collect()))
            .transpose()
    }
}

/// Refuses keys that would have no effect, and steps that lack one.
fn check_keys(step: &schema::Step) -> Result<()> {
    let (launches, repeats) = (step.kernel.is_some(), !step.steps.is_empty());
    let kinds = [launches, step.clear.is_some(), step.set.is_some(), repeats];
    let shapes = step.local.is_some() || step.offset.is_some() || step.args.is_some();
    let counts = step.from.is_some() || step.to.is_some() || step.by.is_some();
    let faults = [
        (
            kinds.iter().filter(|&&kind| kind).count() != 1,
            "a step has exactly one of `kernel`, `clear`, `set` and `steps`",
        ),
        (launches && step.global.is_none(), "the launch needs `global`, its number of work items"),
        (
            !launches && (shapes || step.global.is_some()),
            "`global`, `local`, `offset` and `args` go with `kernel`",
        ),
        (
            !repeats && (step.r#for.is_some() || step.until.is_some()),
            "`for` and `until` repeat the inner `steps`; add them",
        ),
        (counts && step.r#for.is_none(), "`from`, `to` and `by` go with `for`"),
        (
            step.r#for.is_some() && step.to.is_none() && step.until.is_none(),
            "the loop needs `to` or `until` to end",
        ),
    ];
    faults.iter().find(|fault| fault.0).map_or(Ok(()), |fault| Err(invalid!("{}", fault.1)))
}
