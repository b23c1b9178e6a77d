//! Variables, pointers, loads and stores.

use super::{Effect, Pointer, Root, Touch, Value, Walker, Word, intern};
use crate::analysis::Use;
use crate::ir::{Expr, Length, Op, Type, VarId, Why};
use hetregion::{Access, Atom, Base, Guard, Int, Interval, Origin, Poly};

pub(super) const OFFSET: Int = Int { bits: 64, signed: true };
const MOST_ACCESSES: usize = 4000;

pub(super) enum Place {
    Register(VarId),
    Memory(Pointer),
}

fn start_of(root: Root, rows: Vec<Poly>) -> Pointer {
    Pointer { root, offset: Poly::default(), outer: Vec::new(), rows }
}

impl Walker<'_> {
    pub(super) fn unknown(&mut self, ty: &Type) -> Value {
        ty.int().map_or(Value::Other, |int| Value::Int(self.trace.algebra.unknown(int)))
    }

    pub(super) fn require(&mut self, value: Poly, allowed: Interval) {
        let guard = Guard::Within(self.scope(), value, allowed);
        intern(&mut self.trace.guards, guard);
    }

    /// Takes conversions of counters not to wrap, and has that checked at run time.
    pub(super) fn unwrap(&mut self, value: &Poly) -> Poly {
        value.substitute(|atom| {
            let algebra = &self.trace.algebra;
            let is_wild = |atom: usize| matches!(algebra.atoms[atom], Atom::Unknown(_) | Atom::Loaded(..));
            match &algebra.atoms[atom] {
                Atom::Wrap(inner, int)
                    if int.bits >= 32
                        && inner.bits().max(value.bits()) <= 24
                        && algebra.varies(atom, 0)
                        && !algebra.contains(inner, &is_wild) =>
                {
                    let (inner, range) = (inner.clone(), int.range());
                    self.require(inner.clone(), range);
                    self.unwrap(&inner)
                }
                _ => Poly::atom(atom),
            }
        })
    }

    fn base(&mut self, origin: Origin, label: String, pointee: &Type) -> usize {
        self.trace.bases.iter().position(|known| known.0.origin == origin).unwrap_or_else(|| {
            self.trace.bases.push((Base { label, origin, alignment: 1 }, pointee.clone()));
            self.trace.bases.len() - 1
        })
    }

    fn variable_base(&mut self, variable: VarId, origin: Origin, pointee: &Type) -> Pointer {
        let base = self.base(origin, self.variables[variable].name.clone(), pointee);
        self.trace.variable_bases.insert(variable, base);
        start_of(Root::Base(base), Vec::new())
    }

    /// Notes the values with which the region starts in the integers that it changes.
    pub(super) fn enter(&mut self) {
        let instance = self.instance;
        for &variable in instance.assigned.difference(&instance.inner) {
            let ty = &self.variables[variable].ty;
            if let Some(int) = ty.int()
                && instance.is_register(variable, ty)
                && instance.first_use([&instance.body], variable) == Use::Reads
            {
                let word = intern(&mut self.trace.words, Word::Value(variable));
                self.state
                    .values
                    .insert(variable, Value::Int(self.trace.algebra.atom(Atom::Input(word, int))));
            }
        }
    }

    pub(super) fn get(&mut self, variable: VarId) -> Value {
        if let Some(value) = self.state.values.get(&variable) {
            return value.clone();
        }
        let ty = &self.variables[variable].ty;
        if self.instance.inner.contains(&variable) || self.instance.assigned.contains(&variable) {
            let value = self.unknown(ty);
            self.state.values.insert(variable, value.clone());
            return value;
        }
        let word = intern(&mut self.trace.words, Word::Value(variable));
        match (ty.int(), ty.pointee()) {
            (Some(int), _) => Value::Int(self.trace.algebra.atom(Atom::Input(word, int))),
            (_, Some(pointee)) => {
                Value::Pointer(self.variable_base(variable, Origin::Pointer(word), pointee))
            }
            _ => Value::Other,
        }
    }

    pub(super) fn set(&mut self, variable: VarId, value: Value) -> Result<(), Why> {
        if let Value::Pointer(pointer) = &value {
            let is_private = matches!(pointer.root, Root::Private(_));
            if self.trace.is_private.insert(variable, is_private) == Some(!is_private) {
                return Err(format!(
                    "`{}` points now to a local variable and now to an array",
                    self.variables[variable].name
                ));
            }
        }
        self.state.values.insert(variable, value);
        Ok(())
    }

    pub(super) fn pointer(&mut self, expr: &Expr) -> Result<Pointer, Why> {
        let Value::Pointer(pointer) = self.value(expr)? else {
            return Err("it uses a pointer that cannot be traced to one array".into());
        };
        Ok(pointer)
    }

    pub(super) fn place(&mut self, expr: &Expr) -> Result<Place, Why> {
        Ok(Place::Memory(match expr.op {
            Op::Var(variable) if self.instance.is_register(variable, &expr.ty) => {
                return Ok(Place::Register(variable));
            }
            Op::Var(variable) if self.instance.inner.contains(&variable) => {
                start_of(Root::Private(variable), Vec::new())
            }
            Op::Var(variable) => {
                let word = intern(&mut self.trace.words, Word::Address(variable));
                if word + 1 == self.trace.words.len() {
                    self.trace
                        .words
                        .push(Word::Size(variable, !matches!(expr.ty, Type::Array(_, Length::Unknown))));
                }
                self.variable_base(variable, Origin::Object(word), &expr.ty)
            }
            Op::Deref => self.pointer(&expr.args[0])?,
            Op::Field(index) => {
                let Place::Memory(record) = self.place(&expr.args[0])? else {
                    unreachable!("a structure is no register")
                };
                Pointer { offset: record.offset + expr.args[0].ty.fields()[index].offset as i128, ..record }
            }
            _ => return Err("it assigns to something that is no variable".into()),
        }))
    }

    /// `pointer + index * count` leaves of the pointee.
    pub(super) fn advance(
        &mut self,
        mut pointer: Pointer,
        pointee: &Type,
        index: &Poly,
        count: Poly,
    ) -> Pointer {
        let index = self.unwrap(index);
        let algebra = &mut self.trace.algebra;
        let stride = algebra.product(count, &(pointee.leaf().size().unwrap_or(1) as i128).into(), OFFSET);
        let bytes = algebra.product(index.clone(), &stride, OFFSET);
        let holds_arrays = |ty: &Type| matches!(ty, Type::Array(..));
        if algebra.is_fixed(&stride)
            && (holds_arrays(pointee) || pointee.fields().iter().any(|field| holds_arrays(&field.ty)))
        {
            pointer.outer.push((stride, index));
        }
        Pointer { offset: algebra.bounded(pointer.offset + &bytes, OFFSET), ..pointer }
    }

    /// Notes a load or a store, and returns its number if it is of the program's memory.
    pub(super) fn touch(
        &mut self,
        pointer: &Pointer,
        ty: &Type,
        is_write: bool,
    ) -> Result<Option<usize>, Why> {
        self.trace.effects.push(Effect { root: pointer.root, is_write, depth: self.calls.len() });
        let Root::Base(base) = pointer.root else { return Ok(None) };
        if self.trace.touches.len() == MOST_ACCESSES {
            return Err(format!("it has more than {MOST_ACCESSES} loads and stores"));
        }
        let bytes = ty.size().ok_or("it loads or stores a type of unknown size")?;
        let alignment = &mut self.trace.bases[base].0.alignment;
        *alignment = ty.alignment().max(*alignment);
        let access = Access { base, scope: self.scope(), offset: pointer.offset.clone(), bytes, is_write };
        self.trace.touches.push(Touch {
            access,
            pointer: pointer.clone(),
            ty: ty.clone(),
            weight: self.weight,
            update: None,
        });
        Ok(Some(self.trace.touches.len() - 1))
    }

    pub(super) fn load(&mut self, place: &Place, expr: &Expr) -> Result<Value, Why> {
        let pointer = match place {
            Place::Register(variable) => return Ok(self.get(*variable)),
            Place::Memory(pointer) => pointer,
        };
        if let Some(pointee) = expr.ty.pointee() {
            return self.load_pointer(pointer, expr, pointee).map(Value::Pointer);
        }
        let access = self.touch(pointer, &expr.ty, false)?;
        let (Some(access), Some(int), Root::Base(base)) = (access, expr.ty.int(), pointer.root) else {
            return Ok(self.unknown(&expr.ty));
        };
        let atom = if !pointer.rows.is_empty() || self.written.contains(self.trace.label(base)) {
            Atom::Unknown(int)
        } else if self.trace.algebra.is_fixed(&pointer.offset) {
            Atom::Fixed(base, pointer.offset.clone(), int)
        } else {
            Atom::Loaded(access, int)
        };
        Ok(Value::Int(self.trace.algebra.atom(atom)))
    }

    fn load_pointer(&mut self, from: &Pointer, expr: &Expr, pointee: &Type) -> Result<Pointer, Why> {
        let Root::Base(holder) = from.root else {
            return Err("it keeps a pointer in a local structure".into());
        };
        let label = self.trace.label(holder).to_owned();
        if let Op::Field(index) = expr.op {
            let label = format!("{label}.{}", expr.args[0].ty.fields()[index].name);
            if !from.rows.is_empty() || !self.trace.algebra.is_fixed(&from.offset) {
                return Err(format!("it follows the pointer `{label}` of many structures"));
            }
            return Ok(start_of(
                Root::Base(self.base(Origin::Member(holder, from.offset.clone()), label, pointee)),
                Vec::new(),
            ));
        }
        self.touch(from, &expr.ty, false)?;
        let rows = [&from.rows[..], std::slice::from_ref(&from.offset)].concat();
        Ok(start_of(Root::Base(self.base(Origin::Rows(holder), format!("{label}[]"), &Type::Void)), rows))
    }

    pub(super) fn store(&mut self, place: &Place, ty: &Type, value: Value) -> Result<(), Why> {
        match place {
            Place::Register(variable) => self.set(*variable, value),
            Place::Memory(_) if ty.pointee().is_some() => Err("it stores a pointer".into()),
            Place::Memory(pointer) => self.touch(pointer, ty, true).map(drop),
        }
    }
}
