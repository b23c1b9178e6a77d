//! A manifest as it is written. Each part remembers its place, for messages.

use serde::{Deserialize, Deserializer, de};
use std::collections::BTreeMap;
use std::fmt;
use toml::Spanned;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct File {
    pub version: Option<Spanned<u32>>,
    pub name: Option<Spanned<String>>,
    #[serde(default)]
    pub description: String,
    pub source: Option<Spanned<String>>,
    #[serde(default)]
    pub options: String,
    pub sizes: Spanned<Formulas>,
    pub quick_sizes: Option<Spanned<Formulas>>,
    pub require: Option<Spanned<Formula>>,
    pub tolerance: Option<Spanned<f64>>,
    pub work: Option<Work>,
    #[serde(default)]
    pub parameters: Table<Formula>,
    pub buffers: Spanned<Table<Buffer>>,
    pub host: Option<Host>,
    #[serde(default, alias = "step")]
    pub steps: Vec<Spanned<Step>>,
    #[serde(default, alias = "variant")]
    pub variants: Table<Variant>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Work {
    pub amount: Spanned<Formula>,
    pub unit: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Buffer {
    pub r#type: Spanned<String>,
    pub length: Spanned<Formula>,
    pub role: Spanned<String>,
    pub fill: Option<Spanned<Formula>>,
    pub random: Option<Spanned<Formulas>>,
    pub file: Option<Spanned<String>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Host {
    pub source: Option<Spanned<String>>,
    #[serde(default)]
    pub options: String,
    pub setup: Option<Spanned<String>>,
    pub run: Option<Spanned<String>>,
}

#[derive(Deserialize, Default)]
#[serde(deny_unknown_fields)]
pub(super) struct Variant {
    pub source: Option<Spanned<String>>,
    pub binary: Option<Spanned<String>>,
    #[serde(default)]
    pub options: String,
    #[serde(default)]
    pub devices: Formulas,
    #[serde(default)]
    pub defines: Table<Formula>,
    #[serde(default, alias = "step")]
    pub steps: Vec<Spanned<Step>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Step {
    pub kernel: Option<String>,
    pub global: Option<Spanned<Formulas>>,
    pub local: Option<Spanned<Formulas>>,
    pub offset: Option<Spanned<Formulas>>,
    pub args: Option<Spanned<Formulas>>,
    pub clear: Option<Spanned<String>>,
    pub set: Option<Table<Formula>>,
    pub r#for: Option<Spanned<String>>,
    pub from: Option<Spanned<Formula>>,
    pub to: Option<Spanned<Formula>>,
    pub by: Option<Spanned<Formula>>,
    pub until: Option<Spanned<Formula>>,
    pub r#if: Option<Spanned<Formula>>,
    #[serde(default, alias = "step")]
    pub steps: Vec<Spanned<Step>>,
}

/// Named entries, in the order in which they are written.
pub(super) struct Table<T>(pub Vec<(Spanned<String>, T)>);

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Table<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut entries = Vec::from_iter(BTreeMap::<Spanned<String>, T>::deserialize(deserializer)?);
        entries.sort_by_key(|(name, _)| name.span().start);
        Ok(Self(entries))
    }
}

/// An expression's text, which may be written as a bare number.
pub(super) struct Formula(pub String);

/// A list of formulas or names. A single one needs no brackets.
#[derive(Default)]
pub(super) struct Formulas(pub Vec<String>);

impl<'de> Deserialize<'de> for Formulas {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(FormulaVisitor).map(Self)
    }
}

impl<'de> Deserialize<'de> for Formula {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let single = <[String; 1]>::try_from(Formulas::deserialize(deserializer)?.0);
        single.map(|[text]| Self(text)).map_err(|_| de::Error::custom("expected one value, not a list"))
    }
}

struct FormulaVisitor;

impl<'de> de::Visitor<'de> for FormulaVisitor {
    type Value = Vec<String>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a number, or an expression in quotes")
    }

    fn visit_i64<E>(self, number: i64) -> Result<Self::Value, E> {
        Ok(vec![number.to_string()])
    }

    fn visit_f64<E>(self, number: f64) -> Result<Self::Value, E> {
        Ok(vec![format!("{number:?}")])
    }

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(vec![text.into()])
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| list.next_element().transpose())
            .map(|formula| formula.map(|Formula(text)| text))
            .collect()
    }
}
