//! Everything that a running program needs to know of a region.

use super::program::{Builder, kind_of};
use super::writer::Module;
use crate::analysis::{Instance, Kernel, Plan, Trace, Word, atom_name, intern, kernels};
use crate::front::Source;
use crate::ir::{Loop, VarId, Variable, Why};
use crate::target::Target;
use hetmodel::Operations;
use hetregion::{Atom, AtomId, Description, Guard, KernelWork, Origin, Poly, Scalar};
use std::collections::{BTreeMap, BTreeSet};

/// Accesses further apart than this share no cache line.
const NEAR_BYTES: i128 = 32;

pub struct Described {
    pub description: Description,
    pub words: Vec<Word>,
    /// The cells of variables that the program does not have outside the region.
    pub inner_cells: BTreeSet<VarId>,
    /// The variables through which memory is reached.
    pub accessed: BTreeSet<VarId>,
}

pub fn describe(
    plan: Plan,
    (instance, trace): (&Instance, &Trace),
    variables: &[Variable],
    source: &Source,
    target: &Target,
) -> Result<Described, Why> {
    let mut builder = Builder::new(Module::new(instance, trace, variables), source);
    let start = instance.body.loops().map(|inner| inner.at).find(|at| instance.body.span.contains(at));
    let mut program =
        builder.program(source.place(start.unwrap_or(instance.body.span.start)), &plan.pieces, target)?;
    if target.keeps_host_version {
        program.host = Some(super::sequential::host_version(&mut builder));
    }
    let (mut words, mut guards, mut scalars) = (trace.words.clone(), Vec::new(), Vec::new());
    for &variable in &builder.passed {
        let (name, kind) =
            (builder.module.names.variables[&variable].clone(), kind_of(&variables[variable].ty));
        scalars.push(Scalar {
            name,
            word: intern(&mut words, Word::Value(variable)),
            kind,
            is_written: false,
        });
    }
    for (&variable, cell) in &builder.cells {
        scalars.push(Scalar {
            name: cell.name.clone(),
            word: intern(&mut words, Word::Cell(variable)),
            kind: cell.kind,
            is_written: true,
        });
    }
    let bodies = instance.helpers.iter().map(|helper| &helper.body).chain([&instance.body]);
    let mentioned: BTreeSet<_> =
        bodies.flat_map(|body| body.exprs()).filter_map(|expr| expr.as_var()).collect();
    for &variable in mentioned.difference(&instance.inner) {
        let Variable { ty, escapes, text, .. } = &variables[variable];
        text.as_ref().ok_or("the size of one of its arrays cannot be told")?;
        if *escapes && instance.is_register(variable, ty) {
            let (word, is_written) =
                (intern(&mut words, Word::Address(variable)), instance.assigned.contains(&variable));
            guards.push(Guard::Unaliased { word, bytes: ty.size().unwrap_or(8), is_written });
        }
    }
    trace.guards.iter().cloned().chain(plan.guards).for_each(|guard| _ = intern(&mut guards, guard));
    let mut description = Description {
        program,
        words: words.len(),
        scalars,
        atoms: trace.algebra.atoms.clone(),
        named_atoms: Vec::new(),
        loops: trace.loops.clone(),
        scopes: trace.scopes.clone(),
        bases: trace.bases.iter().map(|base| base.0.clone()).collect(),
        accesses: trace.touches.iter().map(|touch| touch.access.clone()).collect(),
        guards,
        kernels: kernels(&plan.pieces).into_iter().map(|kernel| work(kernel, trace)).collect(),
        vector_gain: target.vector_gain,
        may_flush: target.may_reassociate,
        has_parts: instance.body.list().len() > 1
            || instance.body.loops().any(|inner| !instance.body.span.contains(&inner.at)),
        is_threaded: instance.body.loops().any(|inner| inner.directive.is_some()),
    };
    let steps = serde_json::to_string(&description.program.steps).map_err(|error| error.to_string())?;
    let used: BTreeSet<_> = steps.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').collect();
    let fixed = (0..description.atoms.len()).filter(|&atom| !trace.algebra.varies(atom, 0));
    description.named_atoms =
        fixed.map(|atom| (atom_name(atom), atom)).filter(|named| used.contains(named.0.as_str())).collect();
    prune(&mut description);
    let inner_cells =
        builder.cells.keys().copied().filter(|variable| instance.inner.contains(variable)).collect();
    Ok(Described {
        description,
        words,
        inner_cells,
        accessed: trace.variable_bases.keys().copied().collect(),
    })
}

fn reachable<'a>(atoms: &'a [Atom], roots: impl Iterator<Item = &'a Poly>) -> BTreeSet<AtomId> {
    let (mut found, mut pending) = (BTreeSet::new(), Vec::from_iter(roots.flat_map(Poly::atoms)));
    while let Some(atom) = pending.pop() {
        if found.insert(atom) {
            pending.extend(atoms[atom].operands().into_iter().flat_map(Poly::atoms));
        }
    }
    found
}

/// Forgets the arithmetic that decides no access, and the loads that need not be scanned for their range.
fn prune(description: &mut Description) {
    let Description { atoms, loops, scopes, bases, accesses, guards, .. } = &*description;
    let counts = || {
        loops
            .iter()
            .flat_map(|counted| &counted.count)
            .flat_map(|count| [&count.first, &count.step, &count.trips])
    };
    let placing = || accesses.iter().map(|access| &access.offset).chain(counts());
    let conditions =
        scopes.iter().flat_map(|scope| &scope.conditions).flat_map(|condition| condition.operands());
    let members = bases
        .iter()
        .filter_map(|base| if let Origin::Member(_, offset) = &base.origin { Some(offset) } else { None });
    let guarded = guards.iter().flat_map(|guard| match guard {
        Guard::Within(_, value, _) => vec![value],
        Guard::Separate(_, shape) => {
            shape.dimensions.iter().flat_map(|(stride, [a, b])| [stride, a, b]).collect()
        }
        _ => Vec::new(),
    });
    let fixed = atoms.iter().filter(|atom| matches!(atom, Atom::Fixed(..))).flat_map(Atom::operands);
    let (scanned, kept) = (
        reachable(atoms, placing()),
        reachable(atoms, placing().chain(conditions).chain(members).chain(guarded).chain(fixed)),
    );
    for (id, atom) in description.atoms.iter_mut().enumerate() {
        match *atom {
            Atom::Fixed(..) | Atom::Input(..) => {}
            _ if !kept.contains(&id) => *atom = Atom::Free,
            Atom::Loaded(_, int) if !scanned.contains(&id) => *atom = Atom::Unknown(int),
            _ => {}
        }
    }
}

fn work(kernel: &Kernel, trace: &Trace) -> KernelWork {
    let (mut operations, mut bases) = (BTreeMap::<_, Operations>::new(), BTreeSet::new());
    let neighbour = kernel.dimensions.last().map(|dimension| trace.count(dimension.0).counter);
    for extent in kernel.source.iter().map(|stmt| trace.extent(stmt)) {
        for (inside, counts) in &trace.tallies[extent.start.tallies..extent.end.tallies] {
            operations.entry(*inside).or_default().add(counts, 1.0);
        }
        for touch in &trace.touches[extent.start.touches..extent.end.touches] {
            let (inside, offset) = (trace.scopes[touch.access.scope].inside, &touch.access.offset);
            let is_far = |counter: AtomId| {
                let is_gathered = offset.atoms().any(|atom| {
                    matches!(trace.algebra.atoms[atom], Atom::Loaded(..) | Atom::Unknown(_))
                        && trace.algebra.varies(atom, counter)
                });
                let changes_row = touch.pointer.rows.iter().flat_map(Poly::atoms).any(|atom| atom == counter);
                f64::from(
                    is_gathered
                        || changes_row
                        || offset
                            .coefficient(counter)
                            .as_constant()
                            .is_none_or(|stride| stride.abs() > NEAR_BYTES),
                )
            };
            let innermost =
                inside.and_then(|index| trace.loops[index].count.as_ref()).map(|count| count.counter);
            let counts = Operations {
                accesses: 1.0,
                uncoalesced: neighbour.map_or(0.0, is_far),
                strided: innermost.map_or(0.0, is_far),
                atomics: f64::from(touch.access.is_write && kernel.atomics.contains(&touch.access.base)),
                ..Operations::default()
            };
            operations.entry(inside).or_default().add(&counts, touch.weight);
            bases.insert(touch.access.base);
        }
    }
    let index = |(inner, _): &(&Loop, _)| trace.facts(inner).index;
    KernelWork {
        launched_in: kernel.launched_in.last().map(index),
        parallel: kernel.dimensions.iter().map(index).collect(),
        operations: operations.into_iter().collect(),
        bases: bases.into_iter().collect(),
    }
}
