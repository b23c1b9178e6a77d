//! C's types, laid out as on 64-bit Linux.

use super::VarId;
use hetregion::Int;
use std::cell::OnceCell;
use std::rc::Rc;

pub const INT: Type = Type::Int(Int { bits: 32, signed: true });
pub const LONG: Type = Type::Int(Int { bits: 64, signed: true });
pub const SIZE: Type = Type::Int(Int { bits: 64, signed: false });

#[derive(Clone, PartialEq)]
pub enum Type {
    Void,
    Bool,
    Int(Int),
    Float,
    Double,
    Pointer(Rc<Type>),
    Array(Rc<Type>, Length),
    Struct(Rc<Record>),
    /// With the type that it returns.
    Function(Rc<Type>),
    /// One that kernels cannot use, such as "a union".
    Opaque(&'static str),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Length {
    Fixed(usize),
    /// What this hidden variable holds.
    Variable(VarId),
    Unknown,
}

pub struct Record {
    pub tag: String,
    /// Empty until it is defined, and for good if a member is not understood.
    pub layout: OnceCell<Layout>,
}

impl PartialEq for Record {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

pub struct Layout {
    pub fields: Vec<Field>,
    pub size: usize,
    pub alignment: usize,
}

pub struct Field {
    pub name: String,
    pub ty: Type,
    pub offset: usize,
}

impl Layout {
    pub fn of(members: Vec<(String, Type)>) -> Option<Self> {
        let mut layout = Self { fields: Vec::new(), size: 0, alignment: 1 };
        for (name, ty) in members {
            let offset = layout.size.next_multiple_of(ty.alignment());
            (layout.size, layout.alignment) = (offset + ty.size()?, layout.alignment.max(ty.alignment()));
            layout.fields.push(Field { name, ty, offset });
        }
        layout.size = layout.size.next_multiple_of(layout.alignment);
        (layout.size > 0).then_some(layout)
    }
}

impl Type {
    pub fn pointer(self) -> Self {
        Self::Pointer(self.into())
    }

    pub fn pointee(&self) -> Option<&Self> {
        if let Self::Pointer(pointee) = self { Some(pointee) } else { None }
    }

    /// What an array of any rank is made of; any other type itself.
    pub fn leaf(&self) -> &Self {
        if let Self::Array(element, _) = self { element.leaf() } else { self }
    }

    pub fn fields(&self) -> &[Field] {
        let layout = if let Self::Struct(record) = self { record.layout.get() } else { None };
        layout.map_or(&[], |layout| &layout.fields)
    }

    /// How an integer or a `_Bool` is stored.
    pub fn int(&self) -> Option<Int> {
        match self {
            Self::Bool => Some(Int { bits: 8, signed: false }),
            Self::Int(int) => Some(*int),
            _ => None,
        }
    }

    pub fn is_float(&self) -> bool {
        matches!(self, Self::Float | Self::Double)
    }

    pub fn is_number(&self) -> bool {
        self.is_float() || self.int().is_some()
    }

    pub fn is_scalar(&self) -> bool {
        self.is_number() || self.pointee().is_some()
    }

    /// `None` unless it is known at compile time.
    pub fn size(&self) -> Option<usize> {
        match self {
            Self::Bool | Self::Int(_) => self.int().map(Int::bytes),
            Self::Float => Some(4),
            Self::Double | Self::Pointer(_) => Some(8),
            Self::Array(element, Length::Fixed(length)) => {
                element.size()?.checked_mul(*length).filter(|&size| size < 1 << 48)
            }
            Self::Struct(record) => record.layout.get().map(|layout| layout.size),
            _ => None,
        }
    }

    pub fn alignment(&self) -> usize {
        match self.leaf() {
            Self::Struct(record) => record.layout.get().map_or(1, |layout| layout.alignment),
            leaf => leaf.size().unwrap_or(1),
        }
    }

    /// After the integer promotions.
    pub fn promoted(&self) -> Self {
        if self.int().is_some_and(|int| int.bits < 32) { INT } else { self.clone() }
    }

    /// What the usual arithmetic conversions make of two numbers.
    pub fn common(&self, other: &Self) -> Self {
        match (self.promoted(), other.promoted()) {
            (Self::Int(a), Self::Int(b)) => {
                Self::Int(if (a.bits, !a.signed) >= (b.bits, !b.signed) { a } else { b })
            }
            (Self::Double, _) | (_, Self::Double) => Self::Double,
            _ => Self::Float,
        }
    }
}
