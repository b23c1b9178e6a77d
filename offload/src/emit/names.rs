//! Names and types in generated code.
//!
//! Each name from the source gets an underscore, and a number if it is taken. No word of OpenCL C and no name
//! that the generator makes up ends like that.

use crate::analysis::intern;
use crate::ir::{Type, VarId};
use hetregion::Int;
use std::collections::{BTreeSet, HashMap};
use std::fmt::Write;

#[derive(Clone, Default)]
pub struct Names {
    taken: BTreeSet<String>,
    pub variables: HashMap<VarId, String>,
}

impl Names {
    pub fn fresh(&mut self, wish: &str) -> String {
        let stem: String = wish
            .trim_start_matches('_')
            .chars()
            .map(|c| if c.is_ascii_alphanumeric() { c } else { '_' })
            .collect();
        let stem =
            if stem.starts_with(|c: char| c.is_ascii_alphabetic()) { stem } else { format!("x{stem}") };
        let mut numbered =
            (1..).map(|number| if number == 1 { format!("{stem}_") } else { format!("{stem}_{number}") });
        numbered.find(|name| self.taken.insert(name.clone())).expect("the numbers do not run out")
    }

    pub fn of(&mut self, variable: VarId, wish: &str) -> String {
        if !self.variables.contains_key(&variable) {
            let name = self.fresh(wish);
            self.variables.insert(variable, name);
        }
        self.variables[&variable].clone()
    }
}

pub fn int_name(int: Int) -> String {
    format!(
        "{}{}",
        if int.signed { "" } else { "u" },
        ["char", "short", "int", "long"][int.bytes().ilog2() as usize]
    )
}

/// The structures that the code uses.
#[derive(Default)]
pub struct Types {
    records: Vec<Type>,
    pub definitions: String,
}

impl Types {
    /// The type of what lies in memory. Arrays of any rank are flat, and a pointer is an offset or is unused.
    pub fn leaf(&mut self, ty: &Type) -> String {
        match ty.leaf() {
            Type::Void => "void".into(),
            Type::Bool => "uchar".into(),
            Type::Int(int) => int_name(*int),
            Type::Float => "float".into(),
            Type::Double => "double".into(),
            Type::Pointer(_) => "long".into(),
            leaf @ Type::Struct(record) if leaf.size().is_some() => {
                let known = self.records.len();
                let index = intern(&mut self.records, leaf.clone());
                let name = format!("{}t{index}", Names::default().fresh(&record.tag));
                if index == known {
                    let mut names = Names::default();
                    let fields = leaf
                        .fields()
                        .iter()
                        .map(|field| format!("    {};\n", self.object(&field.ty, &names.fresh(&field.name))));
                    let fields: String = fields.collect();
                    let _ = writeln!(self.definitions, "typedef struct {{\n{fields}}} {name};\n");
                }
                name
            }
            _ => "char".into(),
        }
    }

    fn object(&mut self, ty: &Type, name: &str) -> String {
        match (ty, ty.size().zip(ty.leaf().size())) {
            (Type::Array(..), Some((whole, leaf))) => format!("{} {name}[{}]", self.leaf(ty), whole / leaf),
            _ => format!("{} {name}", self.leaf(ty)),
        }
    }

    /// A declaration of a value or, with an empty name, its type.
    pub fn declare(&mut self, ty: &Type, name: &str, points_to_private: bool) -> String {
        match ty.pointee() {
            Some(pointee) => {
                format!("{}{} *{name}", if points_to_private { "" } else { "global " }, self.leaf(pointee))
            }
            None => self.object(ty, name).trim_end().into(),
        }
    }
}

pub fn field_name(record: &Type, index: usize) -> String {
    let mut names = Names::default();
    record.fields()[..=index].iter().map(|field| names.fresh(&field.name)).last().unwrap_or_default()
}
