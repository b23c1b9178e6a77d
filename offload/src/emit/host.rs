//! The program's own text, with each region offered to the library before its original statements run.

use super::describe::Described;
use crate::analysis::Word;
use crate::front::Source;
use crate::ir::{Type, Variable};
use crate::regions::Region;
use hetmodel::Profile;
use hetregion::{Atom, Description, Function, GUESSED_TRIPS, Poly, VERSION};
use std::cmp::Reverse;
use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// No device wins a call that takes the host less than this.
const LEAST_NS: u32 = 200_000;
/// A device that the user names gets so many of a region's smaller calls, and the host the rest.
const SMALL_CALLS: u32 = 64;
/// For a bound that only the library can read.
const UNREAD_TRIPS: f64 = 1e6;

fn c_string(bytes: &[u8]) -> String {
    let escaped = bytes.iter().map(|&byte| match byte {
        b'"' | b'\\' | b'?' => format!("\\{}", byte as char),
        b' '..=b'~' => (byte as char).into(),
        _ => format!("\\{byte:03o}"),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

fn prelude(library: &Path) -> String {
    let constants = [("HET_VERSION", VERSION), ("HET_LEAST_NS", LEAST_NS), ("HET_SMALL_CALLS", SMALL_CALLS)];
    let text = constants.iter().fold(include_str!("prelude.h").to_owned(), |text, (name, value)| {
        text.replace(name, &value.to_string())
    });
    text.replace("HET_PATH", &c_string(library.as_os_str().as_bytes()))
}

/// The preprocessed text for `cc`. Programs look for the library at `library` first.
pub fn splice(source: &Source, variables: &[Variable], regions: &[Region], library: &Path) -> Vec<u8> {
    let (mut head, mut tail, mut insertions) = (prelude(library), String::from("\n"), Vec::new());
    for (number, Region { span, described }) in regions.iter().enumerate() {
        let json = serde_json::to_vec(&described.description).expect("a description is plain data");
        let _ = writeln!(
            head,
            "static struct het_region het_region{number} = {{{}, {}}};",
            c_string(&json),
            json.len()
        );
        // A global may be hidden or not declared yet where the region is, but not at the end of the file.
        let [(mut fill, mut take), (fill_globals, take_globals)] =
            [false, true].map(|is_global| exchange(described, variables, is_global));
        for (name, code, caller) in [("fill", fill_globals, &mut fill), ("take", take_globals, &mut take)] {
            if !code.is_empty() {
                let signature = format!(
                    "static __inline__ __attribute__((always_inline)) void het_{name}{number}(union het_word *het_w)"
                );
                let _ = (writeln!(head, "{signature};"), writeln!(tail, "{signature} {{ {code} }}"));
                let _ = write!(caller, "het_{name}{number}(het_w);");
            }
        }
        let (file, line) = source.file_and_line(span.start);
        let (count, estimate) = (described.words.len(), estimate(&described.description));
        // The second half keeps what shared variables held before the call.
        let length = 2 * count.max(1);
        // The estimate has words of its own, so that a call which stops at it stores nothing.
        let early = if estimate.contains("het_w") { &fill } else { "" };
        let before = format!(
            "{{ union het_word het_w[{length}]; double het_ns = 0; \
             {{ union het_word het_w[{length}]; {early} {{ {estimate} }} }} \
             if (__builtin_expect(het_ns >= __atomic_load_n(&het_region{number}.least_ns, 0), 0) \
             && __extension__ ({{ {fill} het_run(&het_region{number}, het_ns, het_w, {count}); }})) \
             {{ {take} }} else {{\n# {line} \"{file}\"\n"
        );
        insertions
            .extend([(span.start, 1, Reverse(span.len()), before), (span.end, 0, Reverse(0), " } }".into())]);
    }
    // The first line names the file.
    let first_line = source.text.iter().position(|&byte| byte == b'\n').map_or(0, |end| end + 1);
    let marker = String::from_utf8_lossy(&source.text[..first_line]);
    insertions.push((first_line, 0, Reverse(0), format!("# 1 \"<hetcc>\"\n{head}{marker}")));
    insertions.push((source.text.len(), 1, Reverse(0), format!("\n# 1 \"<hetcc>\"{tail}")));
    insertions.sort();
    let (mut text, mut copied) = (Vec::new(), 0);
    for (at, _, _, inserted) in insertions {
        text.extend([&source.text[copied..at], inserted.as_bytes()].concat());
        copied = at;
    }
    text
}

/// The statements that fill the words of either globals or locals, and those that take their results.
fn exchange(described: &Described, variables: &[Variable], of_globals: bool) -> (String, String) {
    let (mut fill, mut take) = (String::new(), String::new());
    for (index, &word) in described.words.iter().enumerate() {
        let (Word::Value(variable)
        | Word::Address(variable)
        | Word::Size(variable, _)
        | Word::Cell(variable)) = word;
        let Variable { ty, is_global, escapes, text, .. } = &variables[variable];
        let (name, member) = (text.as_deref().unwrap_or("0"), member(ty));
        // Only a `float` leaves part of its word unset.
        let clear = if *ty == Type::Float { format!("het_w[{index}].i = 0; ") } else { String::new() };
        let store = format!("{clear}het_w[{index}].{member} = {name}; ");
        let _ = match word {
            _ if *is_global != of_globals => continue,
            Word::Cell(_) if described.inner_cells.contains(&variable) => {
                write!(fill, "het_w[{index}].i = 0; ")
            }
            // Storing an unchanged value could undo what another thread has stored meanwhile.
            Word::Cell(_) if *escapes => {
                let [now, old] = [index, described.words.len() + index].map(|at| format!("het_w[{at}]"));
                write!(fill, "{store}{old} = {now}; ")
                    .and(write!(take, "if ({now}.i != {old}.i) {name} = {now}.{member}; "))
            }
            Word::Cell(_) => write!(fill, "{store}").and(write!(take, "{name} = het_w[{index}].{member}; ")),
            Word::Value(_) => write!(fill, "{store}"),
            Word::Address(_) => write!(fill, "het_w[{index}].p = &{name}; "),
            Word::Size(_, true) => write!(fill, "het_w[{index}].i = sizeof {name}; "),
            Word::Size(_, false) => write!(fill, "het_w[{index}].i = 0; "),
        };
        // If `cc` sees another layout, it refuses this text and gets the original.
        let (path, sized) =
            ty.pointee().map_or((name.to_owned(), ty), |pointee| (format!("*{name}"), pointee));
        if let (Word::Value(_) | Word::Size(_, true), Some(size), true) =
            (word, sized.size(), described.accessed.contains(&variable))
        {
            let _ = write!(fill, "{{ _Static_assert(sizeof({path}) == {size}, \"\"); }} ");
        }
    }
    (fill, take)
}

fn member(ty: &Type) -> char {
    match ty {
        Type::Float => 'f',
        Type::Double => 'd',
        Type::Pointer(_) => 'p',
        _ => 'i',
    }
}

/// Statements that add the host's time for the region to `het_ns`, with outer loops halfway.
fn estimate(region: &Description) -> String {
    let mut code = String::new();
    for (index, counted) in region.loops.iter().enumerate() {
        let text = |value: &Poly| approximate(region, value, index);
        let trips = match &counted.count {
            Some(count) => text(&count.trips).unwrap_or(
                if reads_memory(region, &count.trips) { UNREAD_TRIPS } else { GUESSED_TRIPS }.to_string(),
            ),
            None => GUESSED_TRIPS.to_string(),
        };
        let middle = counted.count.as_ref().and_then(|count| {
            Some(format!("{} + ({}) * het_t{index} / 2", text(&count.first)?, text(&count.step)?))
        });
        let outer = counted.parent.map_or("1".into(), |parent| format!("het_n{parent}"));
        let middle = middle.unwrap_or("0".into());
        let _ = write!(
            code,
            "double het_t{index} = {trips}, het_m{index} = {middle}, het_n{index} = {outer} * (het_t{index} > 0 ? het_t{index} : 0); "
        );
    }
    for (inside, operations) in region.kernels.iter().flat_map(|kernel| &kernel.operations) {
        let ns = Profile::host(1).lane_time(operations).0 * 1e9;
        inside.iter().for_each(|index| _ = write!(code, "het_ns += het_n{index} * {ns:.2}; "));
    }
    code
}

fn reads_memory(region: &Description, value: &Poly) -> bool {
    value.atoms().any(|atom| {
        matches!(region.atoms[atom], Atom::Fixed(..))
            || region.atoms[atom].operands().into_iter().any(|inner| reads_memory(region, inner))
    })
}

/// A value as a `double`, near enough, inside the loops before the one with the number `inside`.
fn approximate(region: &Description, value: &Poly, inside: usize) -> Option<String> {
    let text = |value| approximate(region, value, inside);
    value.text(|atom| {
        Some(match &region.atoms[atom] {
            Atom::Input(word, _) => format!("(double)het_w[{word}].i"),
            Atom::Free => format!(
                "het_m{}",
                region.loops[..inside]
                    .iter()
                    .position(|outer| outer.count.as_ref().is_some_and(|count| count.counter == atom))?
            ),
            Atom::Wrap(inner, _) | Atom::Select(_, inner, _) => format!("({})", text(inner)?),
            Atom::Apply(function, a, b) => {
                let (a, b) = (text(a)?, text(b)?);
                match function {
                    Function::Quotient | Function::Floor => format!("(({b}) ? ({a}) / (double)({b}) : 0)"),
                    Function::Shift => format!("(({a}) * (double)(1ul << ((long)({b}) & 63)))"),
                    Function::Min | Function::And | Function::Remainder => format!("({a} < {b} ? {a} : {b})"),
                    Function::Max | Function::Or | Function::Xor => format!("({a} > {b} ? {a} : {b})"),
                }
            }
            _ => return None,
        })
    })
}
