//! What `cc` makes of C under the user's flags.

use crate::ir::Why;
use std::collections::HashMap;

/// Flags that give C a meaning which kernels do not have, or that ask to watch every loop run.
const FOREIGN_FLAGS: &str = "-fwrapv -fno-strict-overflow -ftrapv -fshort-enums -fpack-struct -fsingle-precision-constant \
    -frounding-math -fsignaling-nans -fsanitize= --coverage -fprofile-arcs -fprofile-generate -finstrument-functions \
    -ffreestanding -fopenacc -mms-bitfields -fsso-struct -fexec-charset -finput-charset \
    -static -nostdlib -nodefaultlibs -traditional";

/// The meaning of C that generated kernels must keep.
#[derive(Debug, Clone, Copy, Default)]
pub struct Target {
    pub has_signed_char: bool,
    pub has_openmp: bool,
    /// Whether a product and a sum may be fused.
    pub may_contract: bool,
    /// Whether floating-point sums may be taken in another order.
    pub may_reassociate: bool,
    /// What regular loops gain from vector instructions.
    pub vector_gain: f64,
    /// Whether loops that call `exp`, `sin` and the like stay on the host.
    pub needs_exact_math: bool,
    /// Whether each region also gets a host version, so that its calls can be written out as workloads.
    pub keeps_host_version: bool,
}

impl Target {
    /// From the output of `cc -dM -E`.
    pub fn new(definitions: &str, flags: &[String]) -> Result<Self, Why> {
        let macros: HashMap<_, _> =
            definitions.lines().filter_map(|line| line.strip_prefix("#define ")?.split_once(' ')).collect();
        let has = |name| macros.contains_key(name);
        let is_foreign = |flag: &&String| {
            FOREIGN_FLAGS.split(' ').any(|foreign| flag.starts_with(foreign))
                && !flag.starts_with("-static-lib")
        };
        if let Some(flag) = flags.iter().find(is_foreign) {
            return Err(format!("kernels cannot honour {flag}"));
        }
        let usual = [("__LP64__", "1"), ("__BYTE_ORDER__", "__ORDER_LITTLE_ENDIAN__"), ("__linux__", "1")];
        // 16 differs from 0 only for `_Float16`. Clang does not list the macro.
        let rounds_each_step = matches!(macros.get("__FLT_EVAL_METHOD__"), None | Some(&"0" | &"16"));
        if !rounds_each_step || usual.iter().any(|(name, value)| macros.get(name) != Some(value)) {
            return Err("the target is not 64-bit little-endian Linux with IEEE arithmetic".into());
        }
        let contraction = flags.iter().rev().find_map(|flag| flag.strip_prefix("-ffp-contract="));
        // GCC fuses by default when it optimises a GNU dialect. Clang always does.
        let by_default = has("__clang__") || !has("__STRICT_ANSI__") && has("__OPTIMIZE__");
        let has_fma = has("__FP_FAST_FMA") || has("__FMA__");
        let level = flags.iter().rev().find_map(|flag| flag.strip_prefix("-O"));
        let vectorises = matches!(level, Some("3" | "fast")) || has("__clang__") && level == Some("2");
        Ok(Self {
            vector_gain: match (vectorises, has("__AVX2__")) {
                (false, _) => 1.0,
                (true, false) => 3.0,
                (true, true) => 8.0,
            },
            has_signed_char: !has("__CHAR_UNSIGNED__"),
            has_openmp: has("_OPENMP"),
            may_contract: has_fma && contraction.map_or(by_default, |mode| mode == "fast"),
            may_reassociate: has("__ASSOCIATIVE_MATH__") || has("__FAST_MATH__"),
            ..Self::default()
        })
    }
}
