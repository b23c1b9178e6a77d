//! Numbers, and the C types that hold them on a device.

use crate::error::{Error, Result, invalid};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

/// A parameter's value, or an expression's.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Value {
    /// Any integer. A `ulong` above `i64::MAX` is held as its bit pattern.
    Int(i64),
    /// A `float` or a `double`.
    Float(f64),
}

/// Values by name.
pub type Values = BTreeMap<String, Value>;

impl Value {
    /// The value as a floating-point number.
    #[inline]
    pub fn float(self) -> f64 {
        match self {
            Self::Int(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    /// The value as an integer, if it is whole.
    #[inline]
    pub fn int(self) -> Result<i64> {
        match self {
            Self::Int(value) => Ok(value),
            Self::Float(value) if value.fract() == 0.0 && value.abs() < 9e18 => Ok(value as i64),
            Self::Float(value) => Err(invalid!("{value} is not a whole number; round it with long(...)")),
        }
    }

    pub(crate) fn is_true(self) -> bool {
        self.float() != 0.0
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(value) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{value:?}"),
        }
    }
}

macro_rules! types {
    ($($variant:ident $name:literal $c:literal $rust:ident $kind:ident,)*) => {
        /// A scalar type of OpenCL C.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(rename_all = "lowercase")]
        pub enum Type {
            $(#[doc = concat!("`", $name, "`, Rust's `", stringify!($rust), "`.")] $variant,)*
        }

        impl Type {
            const ALL: &[Self] = &[$(Self::$variant),*];

            /// Its size in bytes.
        #[inline]
    pub fn size(self) -> usize {
                match self { $(Self::$variant => size_of::<$rust>(),)* }
            }

            /// Its name in OpenCL C.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            pub(crate) fn c_name(self) -> &'static str {
                match self { $(Self::$variant => $c,)* }
            }

            /// The element that `bytes` starts with.
            #[inline]
            pub fn read(self, bytes: &[u8]) -> Value {
                match self {
                    $(Self::$variant => {
                        Value::$kind(bytemuck::pod_read_unaligned::<$rust>(&bytes[..size_of::<$rust>()]) as _)
                    })*
                }
            }

            /// Converts `value` as a cast does, and stores it at the start of `bytes`.
            #[inline]
            pub fn write(self, value: Value, bytes: &mut [u8]) {
                match self {
                    $(Self::$variant => {
                        let value = match value { Value::Int(v) => v as $rust, Value::Float(v) => v as $rust };
                        bytes[..size_of::<$rust>()].copy_from_slice(&value.to_ne_bytes());
                    })*
                }
            }
        }
    };
}

types! {
    Char "char" "signed char" i8 Int,
    Uchar "uchar" "unsigned char" u8 Int,
    Short "short" "short" i16 Int,
    Ushort "ushort" "unsigned short" u16 Int,
    Int "int" "int" i32 Int,
    Uint "uint" "unsigned" u32 Int,
    Long "long" "long" i64 Int,
    Ulong "ulong" "unsigned long" u64 Int,
    Float "float" "float" f32 Float,
    Double "double" "double" f64 Float,
}

impl Type {
    /// Whether it is `float` or `double`.
    #[inline]
    pub fn is_float(self) -> bool {
        matches!(self, Self::Float | Self::Double)
    }

    pub(crate) fn cast(self, value: Value) -> Value {
        let mut bytes = [0; 8];
        self.write(value, &mut bytes);
        self.read(&bytes)
    }

    /// Refuses a value that an integer type would change.
    #[inline]
    pub(crate) fn check(self, value: Value) -> Result<Value> {
        if self.is_float() || self.cast(value) == Value::Int(value.int()?) {
            return Ok(value);
        }
        Err(invalid!("{value} does not fit the type {}", self.name()))
    }
}

impl FromStr for Type {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let name = text.trim().to_lowercase().replace("unsigned ", "u").replace("unsigned", "uint");
        Self::ALL.iter().copied().find(|known| known.name() == name).ok_or_else(|| {
            let known: Vec<_> = Self::ALL.iter().map(|known| known.name()).collect();
            invalid!("unknown type {text:?}; the types are {}", known.join(", "))
        })
    }
}
