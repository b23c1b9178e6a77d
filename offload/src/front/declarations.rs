//! Declarations, and the types that they spell.

use super::{Reader, Symbol};
use crate::ir::{Kind, LONG, Layout, Length, Record, Stmt, Type, VarId};
use hetregion::Int;
use lang_c::ast::{
    self, ArraySize, DeclarationSpecifier, DeclaratorKind, DerivedDeclarator, PointerQualifier,
    SpecifierQualifier, StorageClassSpecifier, TypeQualifier, TypeSpecifier,
};
use lang_c::span::Node;
use lang_c::visit::Visit;
use std::cell::OnceCell;
use std::rc::Rc;

const EXTENDED: Type = Type::Opaque("a declaration with an attribute or an extended type");
const VOLATILE: Type = Type::Opaque("volatile, atomic or thread-local data");

fn is_volatile(qualifier: &Node<TypeQualifier>) -> bool {
    matches!(qualifier.node, TypeQualifier::Volatile | TypeQualifier::Atomic)
}

impl Reader<'_> {
    pub(super) fn declaration(&mut self, declaration: &Node<ast::Declaration>) -> Vec<Stmt> {
        let (ast::Declaration { specifiers, declarators }, span) =
            (&declaration.node, declaration.span.start..declaration.span.end);
        let has = |class| {
            specifiers.iter().any(|specifier| matches!(&specifier.node, DeclarationSpecifier::StorageClass(found) if found.node == class))
        };
        let is_const = specifiers.iter().any(|specifier| matches!(&specifier.node, DeclarationSpecifier::TypeQualifier(found) if found.node == TypeQualifier::Const));
        let is_typedef = has(StorageClassSpecifier::Typedef);
        let is_local_extern = has(StorageClassSpecifier::Extern) && !self.at_file_scope();
        let base = self.specified(specifiers, self.source.is_extended(span.clone(), true));
        let mut statements = Vec::new();
        for item in declarators {
            let (Some(name), mut ty) = self.declarator(base.clone(), Some(&item.node.declarator)) else {
                continue;
            };
            // A typedef's lengths could not be told from any one variable.
            let is_variable_typedef = is_typedef && !self.function.lengths.is_empty();
            statements.append(&mut self.function.lengths);
            if is_variable_typedef
                || self.source.is_extended(span.clone(), is_typedef)
                || !item.node.declarator.node.extensions.is_empty()
            {
                self.extended_functions.extend(matches!(ty, Type::Function(_)).then(|| name.clone()));
                ty = EXTENDED;
            }
            match ty {
                _ if is_typedef => drop(self.scope().symbols.insert(name, Symbol::Type(ty))),
                Type::Function(returns) => {
                    drop(self.scope().symbols.insert(name, Symbol::Function(Type::clone(&returns))))
                }
                _ if is_local_extern => {
                    self.declare(&name, Type::Opaque("a variable declared `extern` in a block"));
                }
                _ if has(StorageClassSpecifier::ThreadLocal) || self.is_thread_private(&name) => {
                    self.declare(&name, VOLATILE);
                }
                _ => {
                    let initialiser = item.node.initializer.as_ref();
                    let ty = super::initialisers::completed(ty, initialiser);
                    let variable = self.declare(&name, ty.clone());
                    self.name_lengths(&name, &ty);
                    let is_table = is_const && initialiser.is_some() && ty.leaf().pointee().is_none();
                    if self.at_file_scope() {
                        let table = initialiser.filter(|_| is_table && matches!(ty, Type::Array(..)));
                        self.unit.variables[variable].table =
                            table.and_then(|table| self.initialiser(&ty, table).ok());
                        continue;
                    }
                    let value = if has(StorageClassSpecifier::Static) && !is_table {
                        self.unit.variables[variable].escapes = true;
                        Some(Err(format!("it declares the static variable `{name}`")))
                    } else {
                        initialiser.map(|initialiser| self.initialiser(&ty, initialiser))
                    };
                    let value = value.map(|value| {
                        value.unwrap_or_else(|why| {
                            self.unknown(why, |found| found.visit_init_declarator(&item.node, &item.span))
                        })
                    });
                    statements.push(Stmt::new(Kind::Declare(variable, value), span.clone()));
                }
            }
        }
        statements
    }

    /// Says how the hidden lengths in a variable's type are found from the variable.
    fn name_lengths(&mut self, path: &str, ty: &Type) {
        let (Type::Pointer(inner) | Type::Array(inner, _)) = ty else { return };
        let element = format!("{path}[0]");
        if let Type::Array(_, Length::Variable(length)) = ty {
            self.unit.variables[*length].text =
                Some(format!("(sizeof {element} ? sizeof {path} / sizeof {element} : 0)"));
        }
        self.name_lengths(&element, inner);
    }

    pub(super) fn parameters(&mut self, declarator: &Node<ast::Declarator>) -> Vec<VarId> {
        let mut declared = &[][..];
        for derived in &declarator.node.derived {
            if let DerivedDeclarator::Function(function) = &derived.node {
                declared = &function.node.parameters;
            }
        }
        self.function.is_misread |= matches!(declarator.node.kind.node, DeclaratorKind::Declarator(_));
        let parameter = |parameter: &Node<ast::ParameterDeclaration>| {
            let base = self.specified(&parameter.node.specifiers, false);
            let (name, ty) = self.declarator(base, parameter.node.declarator.as_ref());
            let (name, ty) =
                (name?, if let Type::Array(element, _) = ty { Type::Pointer(element) } else { ty });
            self.name_lengths(&name, &ty);
            Some(self.declare(&name, ty))
        };
        declared.iter().filter_map(parameter).collect()
    }

    pub(super) fn specified(&mut self, specifiers: &[Node<DeclarationSpecifier>], is_extended: bool) -> Type {
        let (mut types, mut volatile) = (Vec::new(), false);
        for specifier in specifiers {
            match &specifier.node {
                DeclarationSpecifier::TypeSpecifier(ty) => types.push(ty),
                DeclarationSpecifier::TypeQualifier(qualifier) => volatile |= is_volatile(qualifier),
                _ => {}
            }
        }
        let ty = self.base_type(&types, is_extended);
        if volatile { VOLATILE } else { ty }
    }

    fn qualified(&mut self, specifiers: &[Node<SpecifierQualifier>], is_extended: bool) -> Type {
        let as_declared = specifiers.iter().map(|specifier| {
            let node = match specifier.node.clone() {
                SpecifierQualifier::TypeSpecifier(ty) => DeclarationSpecifier::TypeSpecifier(ty),
                SpecifierQualifier::TypeQualifier(qualifier) => {
                    DeclarationSpecifier::TypeQualifier(qualifier)
                }
                SpecifierQualifier::Extension(extension) => DeclarationSpecifier::Extension(extension),
            };
            Node::new(node, specifier.span)
        });
        self.specified(&as_declared.collect::<Vec<_>>(), is_extended)
    }

    pub(super) fn type_name(&mut self, name: &Node<ast::TypeName>) -> Type {
        // The closing parenthesis may follow a blanked attribute.
        let is_extended =
            self.source.is_extended(name.span.start..self.source.token_start_from(name.span.end), true);
        let base = self.qualified(&name.node.specifiers, is_extended);
        let declared = self.function.lengths.len();
        let ty = self.declarator(base, name.node.declarator.as_ref()).1;
        // The lengths in a cast are computed inside an expression, where nothing can be declared.
        let has_lengths = self.function.lengths.drain(declared..).count() > 0;
        if is_extended || has_lengths { EXTENDED } else { ty }
    }

    fn base_type(&mut self, specifiers: &[&Node<TypeSpecifier>], is_extended: bool) -> Type {
        let has = |wanted: TypeSpecifier| specifiers.iter().any(|specifier| specifier.node == wanted);
        if has(TypeSpecifier::Complex) {
            return Type::Opaque("a complex number");
        }
        for specifier in specifiers {
            return match &specifier.node {
                TypeSpecifier::Void => Type::Void,
                TypeSpecifier::Bool => Type::Bool,
                TypeSpecifier::Float => Type::Float,
                TypeSpecifier::Double if has(TypeSpecifier::Long) => Type::Opaque("a `long double`"),
                TypeSpecifier::Double => Type::Double,
                TypeSpecifier::Struct(record) => self.record(record, is_extended),
                TypeSpecifier::Enum(enumeration) => self.enumeration(&enumeration.node, is_extended),
                TypeSpecifier::TypedefName(name) => match self.lookup(&name.node.name) {
                    Some(Symbol::Type(ty)) => ty.clone(),
                    _ => EXTENDED,
                },
                TypeSpecifier::TypeOf(_) | TypeSpecifier::Atomic(_) | TypeSpecifier::TS18661Float(_) => {
                    EXTENDED
                }
                _ => continue,
            };
        }
        let widths = [(TypeSpecifier::Char, 8), (TypeSpecifier::Short, 16), (TypeSpecifier::Long, 64)];
        let bits = widths.into_iter().find_map(|(word, bits)| has(word).then_some(bits)).unwrap_or(32);
        let signed = has(TypeSpecifier::Signed)
            || !has(TypeSpecifier::Unsigned) && (bits > 8 || self.target.has_signed_char);
        Type::Int(Int { bits, signed })
    }

    fn tagged(&self, tag: &str) -> Option<Type> {
        self.scopes.iter().rev().find_map(|scope| scope.tags.get(tag)).cloned()
    }

    fn record(&mut self, record: &Node<ast::StructType>, is_extended: bool) -> Type {
        let (tag, members) =
            (record.node.identifier.as_ref().map(|tag| tag.node.name.clone()), &record.node.declarations);
        let known = tag.as_ref().and_then(|tag| {
            if members.is_some() { self.scope().tags.get(tag).cloned() } else { self.tagged(tag) }
        });
        let is_new = known.is_none();
        let ty = known.unwrap_or_else(|| match record.node.kind.node {
            ast::StructKind::Union => Type::Opaque("a union"),
            ast::StructKind::Struct => Type::Struct(Rc::new(Record {
                tag: tag.clone().unwrap_or("record".into()),
                layout: OnceCell::new(),
            })),
        });
        self.scope().tags.extend(tag.filter(|_| is_new).map(|tag| (tag, ty.clone())));
        let mut is_plain = !is_extended
            && !self.source.pragmas.iter().any(|(span, pragma)| {
                span.start < record.span.end
                    && (pragma.starts_with("pack") || pragma.starts_with("scalar_storage_order"))
            });
        let mut fields = Vec::new();
        for member in members.iter().flatten() {
            let ast::StructDeclaration::Field(field) = &member.node else { continue };
            let base = self.qualified(&field.node.specifiers, is_extended);
            is_plain &= !field.node.declarators.is_empty();
            for item in &field.node.declarators {
                let (name, ty) = self.declarator(base.clone(), item.node.declarator.as_ref());
                is_plain &= item.node.bit_width.is_none();
                fields.push((name.unwrap_or_default(), ty));
            }
        }
        if let (Type::Struct(record), true, Some(layout)) = (&ty, is_plain, Layout::of(fields)) {
            record.layout.get_or_init(|| layout);
        }
        ty
    }

    fn enumeration(&mut self, enumeration: &ast::EnumType, is_extended: bool) -> Type {
        let tag = enumeration.identifier.as_ref().map(|tag| tag.node.name.clone());
        if enumeration.enumerators.is_empty() {
            return tag.and_then(|tag| self.tagged(&tag)).unwrap_or(EXTENDED);
        }
        let (mut next, mut least) = (Some(0), Some(0));
        for enumerator in &enumeration.enumerators {
            let given = enumerator.node.expression.as_ref().map(|value| self.value(value).ok()?.constant());
            let value = given.unwrap_or(next).filter(|&value| i32::try_from(value).is_ok());
            self.scope()
                .symbols
                .insert(enumerator.node.identifier.node.name.clone(), Symbol::Constant(value));
            (next, least) =
                (value.map(|value| value + 1), least.zip(value).map(|(least, value)| value.min(least)));
        }
        let ty = least
            .filter(|_| !is_extended)
            .map_or(EXTENDED, |least| Type::Int(Int { bits: 32, signed: least < 0 }));
        self.scope().tags.extend(tag.map(|tag| (tag, ty.clone())));
        ty
    }

    pub(super) fn declarator(
        &mut self,
        mut ty: Type,
        declarator: Option<&Node<ast::Declarator>>,
    ) -> (Option<String>, Type) {
        let Some(Node { node: declarator, .. }) = declarator else { return (None, ty) };
        let (stars, suffixes): (Vec<_>, Vec<_>) = declarator
            .derived
            .iter()
            .partition(|derived| matches!(derived.node, DerivedDeclarator::Pointer(_)));
        for derived in stars.into_iter().chain(suffixes.into_iter().rev()) {
            ty = match &derived.node {
                DerivedDeclarator::Pointer(qualifiers) => {
                    let volatile = |found: &Node<_>| matches!(&found.node, PointerQualifier::TypeQualifier(found) if is_volatile(found));
                    if qualifiers.iter().any(volatile) { VOLATILE } else { ty.pointer() }
                }
                DerivedDeclarator::Array(array) => Type::Array(ty.into(), self.length(&array.node.size)),
                DerivedDeclarator::Function(_) | DerivedDeclarator::KRFunction(_) => {
                    Type::Function(ty.into())
                }
                DerivedDeclarator::Block(_) => EXTENDED,
            };
        }
        match &declarator.kind.node {
            DeclaratorKind::Abstract => (None, ty),
            DeclaratorKind::Identifier(name) => (Some(name.node.name.clone()), ty),
            DeclaratorKind::Declarator(inner) => self.declarator(ty, Some(inner)),
        }
    }

    fn length(&mut self, size: &ArraySize) -> Length {
        let (ArraySize::VariableExpression(size) | ArraySize::StaticExpression(size)) = size else {
            return Length::Unknown;
        };
        let value = self.full_value(size, &LONG);
        match value.constant() {
            Some(length) => usize::try_from(length)
                .ok()
                .filter(|&length| length > 0)
                .map_or(Length::Unknown, Length::Fixed),
            None if self.at_file_scope() => Length::Unknown,
            None => {
                let length = self.new_variable("length", LONG, None);
                self.function
                    .lengths
                    .push(Stmt::new(Kind::Declare(length, Some(value)), size.span.start..size.span.end));
                Length::Variable(length)
            }
        }
    }
}
