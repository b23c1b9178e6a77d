//! One preprocessed file, from text to text.

use crate::front::{self, Source};
use crate::target::Target;
use crate::{emit, regions};
use hetruntime::Code;
use std::path::Path;

/// The parser and every pass recurse over the syntax. Only the pages that are used cost memory.
const STACK_BYTES: usize = 1 << 30;

#[derive(Default)]
pub struct Translation {
    /// What `cc` is to compile instead; `None` if the file has no region.
    pub text: Option<Vec<u8>>,
    /// `file:line: what happened`, for each loop.
    pub explanations: Vec<String>,
    /// Each region's first and last line, and its OpenCL C.
    pub kernels: Vec<([usize; 2], String)>,
}

/// `None` after a fault of the compiler's own, which must not keep a program from being built.
pub fn translate(preprocessed: Vec<u8>, target: &Target, library: &Path) -> Option<Translation> {
    let work = || {
        let mut source = Source::new(preprocessed);
        let is_about_rounding = |pragma: &str| {
            ["STDC", "GCC optimize", "clang fp", "float_control"]
                .iter()
                .any(|start| pragma.starts_with(start))
        };
        let is_strict = source.pragmas.iter().any(|pragma| is_about_rounding(&pragma.1));
        let target = &if is_strict {
            Target { may_contract: false, may_reassociate: false, ..*target }
        } else {
            *target
        };
        let mut unit = front::read(&mut source, target);
        let (regions, mut verdicts) = regions::find(&mut unit, &source, target);
        let unread = "the loops of this function stay on the host: it has syntax or attributes that hetcc does not read";
        verdicts.extend(source.lost_functions.iter().map(|&at| (at, unread.into())));
        let kernels = regions.iter().filter_map(|region| match &region.described.description.program.code {
            Code::Source { text, .. } => Some((
                [region.span.start, region.span.end].map(|at| source.file_and_line(at).1),
                text.clone(),
            )),
            Code::Binary(_) => None,
        });
        Translation {
            text: (!regions.is_empty()).then(|| emit::splice(&source, &unit.variables, &regions, library)),
            explanations: verdicts
                .iter()
                .map(|(&at, verdict)| format!("{}: {verdict}", source.place(at)))
                .collect(),
            kernels: kernels.collect(),
        }
    };
    std::thread::scope(|scope| {
        std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work).ok()?.join().ok()
    })
}
