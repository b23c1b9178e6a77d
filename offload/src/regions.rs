//! Chooses the statements of each function that are offered to devices, and notes what became of each loop.

use crate::analysis::{Flow, Fold, Instance, Kernel, Later, Planner, Trace, kernels};
use crate::emit::{Described, describe};
use crate::front::Source;
use crate::ir::{Expr, Function, Kind, Op, Stmt, Unit, Variable, Why};
use crate::target::Target;
use hetregion::{Description, Guard};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// The most consecutive statements that share one stay on a device.
const LONGEST_RUN: usize = 32;

pub struct Region {
    pub span: Range<usize>,
    pub described: Described,
}

/// What became of each loop, by the offset of its keyword.
pub type Verdicts = BTreeMap<usize, String>;

pub fn find(unit: &mut Unit, source: &Source, target: &Target) -> (Vec<Region>, Verdicts) {
    let (mut regions, mut verdicts) = (Vec::new(), Verdicts::new());
    for function in unit.functions.values() {
        let (functions, variables) = (&unit.functions, &mut unit.variables);
        let mut search = Search {
            function,
            functions,
            variables,
            source,
            target,
            regions: &mut regions,
            verdicts: &mut verdicts,
        };
        search.statements(function.body.list(), &mut Vec::new());
    }
    (regions, verdicts)
}

struct Search<'a> {
    function: &'a Function,
    functions: &'a BTreeMap<String, Function>,
    variables: &'a mut Vec<Variable>,
    source: &'a Source,
    target: &'a Target,
    regions: &'a mut Vec<Region>,
    verdicts: &'a mut Verdicts,
}

impl<'a> Search<'a> {
    /// Each loop that works is a region. So is each run of such loops and of calls, which keeps their data on the
    /// device; where its guards fail, its parts are still tried one by one.
    fn statements(&mut self, statements: &'a [Stmt], later: &mut Vec<Later<'a>>) {
        let mut run = 0;
        for (at, stmt) in statements.iter().enumerate() {
            later.push(Later::Statements(&statements[at + 1..]));
            let is_call = self.calls_loops(stmt)
                && (run > 0
                    || statements.get(at + 1).is_some_and(|next| self.calls_loops(next) || next.depth() > 0));
            let joins = if is_call {
                self.attempt(&statements[at..=at], later).0.is_ok()
            } else {
                self.statement(stmt, later)
            };
            later.pop();
            if !joins || run == LONGEST_RUN {
                self.join(statements, at - run..at, later);
                run = 0;
            }
            run += usize::from(joins);
        }
        self.join(statements, statements.len() - run..statements.len(), later);
    }

    fn join(&mut self, statements: &'a [Stmt], run: Range<usize>, later: &mut Vec<Later<'a>>) {
        if run.len() > 1 {
            later.push(Later::Statements(&statements[run.end..]));
            let joined = self.attempt(&statements[run], later).0;
            self.regions.extend(joined);
            later.pop();
        }
    }

    fn calls_loops(&self, stmt: &Stmt) -> bool {
        matches!(&stmt.kind, Kind::Expr(Expr { op: Op::Call(name), .. }) if self.functions.get(name).is_some_and(|callee| callee.body.depth() > 0))
    }

    /// Whether the statement has become a region as a whole.
    fn statement(&mut self, stmt: &'a Stmt, later: &mut Vec<Later<'a>>) -> bool {
        if stmt.depth() > 0 && (stmt.as_loop().is_some() || stmt.is_sealed) {
            let (result, mut verdicts) = self.attempt(std::slice::from_ref(stmt), later);
            match result {
                Ok(region) => {
                    self.verdicts.extend(verdicts.into_iter().filter(|(at, _)| stmt.span.contains(at)));
                    self.regions.push(region);
                    return true;
                }
                Err(why) => {
                    for inner in stmt.loops().take(if stmt.is_sealed { usize::MAX } else { 1 }) {
                        let why = verdicts.remove(&inner.at).unwrap_or(why.clone());
                        self.verdicts.insert(inner.at, format!("stays on the host: {why}"));
                    }
                }
            }
        }
        let depth = later.len();
        match &stmt.kind {
            _ if stmt.is_sealed => {}
            Kind::Block(body) | Kind::Switch(_, body) => self.statements(body, later),
            Kind::If(_, branches) => branches.iter().for_each(|branch| _ = self.statement(branch, later)),
            Kind::Loop(inner) => {
                later.push(Later::Loop(inner));
                self.statement(&inner.body, later);
            }
            _ => {}
        }
        later.truncate(depth);
        false
    }

    /// With a region come the verdicts of its loops; without, the reasons of those that are not parallel.
    fn attempt(&mut self, statements: &[Stmt], later: &[Later]) -> (Result<Region, Why>, Verdicts) {
        let (known, mut verdicts) = (self.variables.len(), Verdicts::new());
        let result = self.build(statements, later, &mut verdicts);
        if result.is_err() {
            self.variables.truncate(known);
        }
        (result, verdicts)
    }

    fn build(
        &mut self,
        statements: &[Stmt],
        later: &[Later],
        verdicts: &mut Verdicts,
    ) -> Result<Region, Why> {
        let instance =
            Instance::new(statements, self.function, (self.functions, self.variables), self.target)?;
        let variables = &self.variables[..];
        let trace = Trace::of(&instance, variables)?;
        let is_live = |&variable: &usize| {
            variables[variable].escapes
                || self.function.has_jumps
                || Flow { variable, mentions: &Expr::mentions }.is_live(later)
        };
        let live: BTreeSet<_> =
            instance.assigned.difference(&instance.inner).copied().filter(is_live).collect();
        let mut planner = Planner::new(&instance, &trace, variables, self.target);
        let plan = planner.plan(&live);
        verdicts.clone_from(&planner.refusals);
        let plan = plan?;
        let mut outcomes = Verdicts::new();
        for kernel in kernels(&plan.pieces) {
            self.explain(kernel, &planner.refusals, &trace, &mut outcomes);
        }
        let described = describe(plan, (&instance, &trace), variables, self.source, self.target)?;
        let first = instance.body.loops().next().and_then(|first| outcomes.get_mut(&first.at));
        first.into_iter().for_each(|verdict| *verdict += &checks(&described.description));
        *verdicts = outcomes;
        Ok(Region { span: instance.body.span.clone(), described })
    }

    fn explain(&self, kernel: &Kernel, refusals: &Verdicts, trace: &Trace, verdicts: &mut Verdicts) {
        let because = |at| refusals.get(&at).map_or(String::new(), |why| format!(": {why}"));
        let place = if kernel.dimensions.is_empty() { "on one work item" } else { "inside each work item" };
        for inner in kernel.body.iter().flat_map(|stmt| stmt.loops()) {
            verdicts.insert(inner.at, format!("runs in order {place}{}", because(inner.at)));
        }
        for (inner, _) in &kernel.launched_in {
            verdicts.insert(
                inner.at,
                format!("launches kernels in order, with the data kept on the device{}", because(inner.at)),
            );
        }
        for (level, (inner, _)) in kernel.dimensions.iter().enumerate() {
            let mut verdict = match (level, kernel.dimensions.len()) {
                (0, 1) => "offloaded as a kernel".into(),
                (0, dimensions) => format!("offloaded as a kernel of {dimensions} dimensions"),
                _ => format!("offloaded as dimension {} of that kernel", level + 1),
            };
            let folded = kernel.reductions.iter().filter(|reduction| !matches!(reduction.fold, Fold::Last));
            let details = [
                (
                    "reducing",
                    Vec::from_iter(folded.map(|reduction| self.variables[reduction.variable].name.as_str())),
                ),
                ("atomically updating", Vec::from_iter(kernel.atomics.iter().map(|&base| trace.label(base)))),
            ];
            for (what, names) in details.iter().filter(|detail| level == 0 && !detail.1.is_empty()) {
                verdict += &format!(", {what} `{}`", names.join("`, `"));
            }
            if inner.directive.as_ref().is_some_and(|directive| directive.is_independent) {
                verdict += ", on OpenMP's word that it is parallel";
            }
            verdicts.insert(inner.at, verdict);
        }
    }
}

/// What is left to check at run time.
fn checks(region: &Description) -> String {
    let label = |base: usize| &region.bases[base].label;
    let phrases = region.guards.iter().filter_map(|guard| match guard {
        Guard::Within(..) => Some("counters do not wrap or stand still".into()),
        Guard::Separate([access, _], _) => {
            Some(format!("the rows of `{}` are apart", label(region.accesses[*access].base)))
        }
        Guard::Disjoint(..) | Guard::DisjointOrSame(..) => Some("its arrays do not overlap".into()),
        Guard::Unaliased { .. } => None,
    });
    let phrases = Vec::from_iter(phrases.collect::<BTreeSet<String>>());
    if phrases.is_empty() { String::new() } else { format!("; each call checks that {}", phrases.join(", ")) }
}
