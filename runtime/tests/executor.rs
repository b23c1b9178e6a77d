//! The executor on PoCL. A context with staged or plain transfers has memory of its own, as a GPU has.

use hetruntime::*;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use std::sync::LazyLock;
use std::time::Duration;

const KERNELS: &str = "
kernel void add(global const int *from, global int *to) { to[get_global_id(0)] += from[get_global_id(0)]; }
kernel void carry(int n, global char *from, long from_at, global char *to, long to_at) {
    for (int i = 0; i < n; i++) ((global int *)(to + to_at))[i] += ((global int *)(from + from_at))[i];
}
kernel void halve(global int *to, global int *changed) {
    if (to[get_global_id(0)] > 0) { to[get_global_id(0)] /= 2; *changed = 1; }
}";
const MODES: [Transfers; 3] = [Transfers::InPlace, Transfers::Staged, Transfers::Plain];

/// PoCL's two CPU drivers are two real devices. Any card of the machine joins them.
fn devices() -> &'static [Device] {
    static DEVICES: LazyLock<Vec<Device>> = LazyLock::new(|| {
        // SAFETY: every test waits here before it does anything that reads the environment.
        unsafe { std::env::set_var("POCL_DEVICES", "basic pthread") };
        Device::all().unwrap()
    });
    &DEVICES
}

fn open(device: &Device, transfers: Transfers) -> Context {
    let cache = Cache::at(env!("CARGO_TARGET_TMPDIR"));
    Context::open(device, Settings { cache, transfers: Some(transfers) }).unwrap()
}

/// A card if there is one, unless the test needs a CPU's shared memory.
fn context(transfers: Transfers) -> Context {
    open(
        devices()
            .iter()
            .rfind(|device| transfers != Transfers::InPlace || device.kind == DeviceKind::Cpu)
            .unwrap(),
        transfers,
    )
}

fn expr(text: &str) -> Expr {
    text.parse().unwrap()
}

fn launch(kernel: &str, global: &str, args: &str) -> Step {
    let args = Some(args.split(',').map(|arg| arg.parse().unwrap()).collect());
    Launch { args, ..Launch::new(kernel, vec![expr(global)]) }.into()
}

fn program(steps: Vec<Step>) -> Program {
    let buffer = |name, role| Buffer::new(name, Type::Int, expr("n"), role);
    let buffers = vec![buffer("from", Role::In), buffer("to", Role::InOut), buffer("spare", Role::Scratch)];
    Program { buffers, steps, alignment: 1, ..Program::new("test", Code::source(KERNELS)) }
}

fn bind<'m>(from: &'m [i32], to: &'m mut [i32]) -> Bindings<'m> {
    let mut bindings = Bindings::default();
    bindings.set("n", Value::Int(to.len() as i64));
    bindings.bind("from", Memory::from_ref(from)).bind("to", Memory::from_mut(to));
    bindings
}

fn bind_within(memory: &mut [i32], from: usize, to: usize, n: usize) -> Bindings<'_> {
    assert!(from.max(to) + n <= memory.len());
    let (mut bindings, start) = (Bindings::default(), memory.as_mut_ptr());
    for (name, at) in [("from", from), ("to", to)] {
        // SAFETY: the range lies inside `memory`, which stays borrowed.
        bindings.bind(name, unsafe { Memory::from_raw(start.add(at).cast(), 4 * n) });
    }
    bindings.set("n", Value::Int(n as i64));
    bindings
}

fn carry() -> Program {
    program(vec![launch("carry", "1", "n, from, offset(from), to, offset(to)")])
}

/// After k rounds, `spare` is k × `from` and `to` has gained (1 + ... + k) × `from`.
fn ten_rounds() -> Program {
    let counter = Counter { name: "k".into(), from: expr("10"), to: expr("0"), by: expr("-1") };
    let body = vec![launch("add", "n", "from, spare"), launch("add", "n", "spare, to")];
    let rounds = Action::Loop { counter: Some(counter), until: None, body };
    program(vec![Action::Clear("spare".into()).into(), rounds.into()])
}

#[test]
fn chains_of_calls_on_overlapping_memory_give_what_c_gives() {
    devices();
    let config =
        Config { cases: 60, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let calls = prop::collection::vec((0..24usize, 0..24usize, 0..16usize, any::<bool>(), 0..80usize), 1..8);
    for transfers in MODES {
        let context = std::cell::RefCell::new(context(transfers));
        let property = |calls: Vec<(usize, usize, usize, bool, usize)>| {
            let context = &mut *context.borrow_mut();
            let (mut memory, program) = ((1..=40).collect::<Vec<i32>>(), carry());
            let (mut expected, start) = (memory.clone(), memory.as_ptr().addr());
            for (from, to, n, keep, poked) in calls {
                (0..n).for_each(|i| expected[to + i] += expected[from + i]);
                let mut bindings = bind_within(&mut memory, from, to, n);
                let mut job = Job::prepare(context, &program, &mut bindings).unwrap();
                job.init().unwrap();
                job.compute(Budget::All).unwrap();
                if keep {
                    // SAFETY: `memory` is released below, and each write to it is declared.
                    unsafe { job.keep("to").and(job.keep("from")) }.unwrap();
                } else {
                    job.fini().unwrap();
                }
                drop(job);
                if poked < memory.len() {
                    context.invalidate(start + 4 * poked..start + 4 * poked + 4);
                    (memory[poked], expected[poked]) = (-7, -7);
                }
            }
            context.release(start..start + 160).unwrap();
            prop_assert_eq!(memory, expected);
            Ok(())
        };
        TestRunner::new(config.clone()).run(&calls, property).unwrap();
    }
}

#[test]
fn overlap_is_refused_when_a_kernel_takes_no_offset() {
    let (mut memory, program) = ([1; 8], program(vec![launch("add", "n", "from, to")]));
    let mut context = context(Transfers::Plain);
    let error = context.run(&program, &mut bind_within(&mut memory, 0, 2, 4)).unwrap_err();
    assert!(error.to_string().contains("offset(to)"), "{error}");
    context.run(&program, &mut bind_within(&mut memory, 0, 4, 4)).unwrap();
    context.run(&program, &mut bind_within(&mut memory, 1, 1, 2)).unwrap();
    assert_eq!(memory, [1, 2, 2, 1, 2, 2, 2, 2]);
}

#[test]
fn kept_data_moves_once() {
    let (from, mut to, program) = ([1; 100], [0; 100], program(vec![launch("add", "n", "from, to")]));
    let mut context = context(Transfers::Staged);
    for _ in 0..5 {
        let mut bindings = bind(&from, &mut to);
        let mut job = Job::prepare(&mut context, &program, &mut bindings).unwrap();
        job.init().unwrap();
        job.compute(Budget::All).unwrap();
        // SAFETY: both arrays outlive the context, and the result is fetched before it is read.
        unsafe { job.keep("from").and(job.keep("to")) }.unwrap();
    }
    context.fetch(0..usize::MAX).unwrap();
    assert_eq!(to, [5; 100]);
    assert_eq!(context.traffic(), Traffic { to_device_bytes: 800, from_device_bytes: 400 });
}

#[test]
fn large_buffers_arrive_whole_and_a_cpu_copies_none() {
    let from: Vec<i32> = (0..10_000_003).collect();
    for (transfers, moved) in [(Transfers::Staged, 40_000_012), (Transfers::InPlace, 0)] {
        let (mut to, mut context) = (from.clone(), context(transfers));
        context.run(&program(vec![launch("add", "n", "from, to")]), &mut bind(&from, &mut to)).unwrap();
        assert!(to.iter().zip(&from).all(|(to, from)| *to == 2 * from));
        assert_eq!(context.traffic().from_device_bytes, moved);
    }
}

#[test]
fn a_job_stops_at_any_launch_and_resumes_on_every_other_device() {
    assert!(devices().len() >= 2);
    let mut contexts: Vec<_> =
        devices().iter().flat_map(|device| MODES.map(|mode| open(device, mode))).collect();
    let (from, program) = ([1, 2, 3], ten_rounds());
    let (mut to, mut checkpoint, mut hops) = ([100; 3], None, 0);
    loop {
        let mut bindings = bind(&from, &mut to);
        let next = hops % contexts.len();
        let mut job = Job::prepare(&mut contexts[next], &program, &mut bindings).unwrap();
        match &checkpoint {
            Some(checkpoint) => job.resume(checkpoint).unwrap(),
            None => job.init().unwrap(),
        }
        let progress = job.compute(Budget::Launches(1)).unwrap();
        hops += 1;
        assert_eq!((progress.launches, job.total_launches()), (hops as u64, Some(20)));
        if progress.finished {
            break job.fini().unwrap();
        }
        checkpoint = Some(job.checkpoint().unwrap());
        // Work after the checkpoint is lost, as when a device fails.
        job.compute(Budget::Launches(2)).unwrap();
    }
    assert_eq!((to, hops), ([155, 210, 265], 20));

    let mut shorter = bind(&from, &mut to[..2]);
    let mut other = Job::prepare(&mut contexts[0], &program, &mut shorter).unwrap();
    assert!(other.resume(&checkpoint.unwrap()).unwrap_err().to_string().contains("other parameters"));
}

#[test]
fn a_rewound_job_gives_the_same_result_without_transfers() {
    for transfers in MODES {
        let (mut to, mut context, program) = ([100], context(transfers), ten_rounds());
        let mut bindings = bind(&[1], &mut to);
        let mut job = Job::prepare(&mut context, &program, &mut bindings).unwrap();
        job.init().unwrap();
        for time in [Duration::ZERO, Duration::from_millis(1), Duration::from_secs(100)] {
            job.rewind().unwrap();
            while !job.compute(Budget::Time(time)).unwrap().finished {}
        }
        job.fini().unwrap();
        drop(job);
        assert_eq!(to, [155]);
        assert!(context.traffic().to_device_bytes <= 8);
    }
}

#[test]
fn a_loop_ends_on_a_value_read_back() {
    let body = vec![Action::Clear("spare".into()).into(), launch("halve", "n", "to, spare")];
    let program = program(vec![Action::Loop { counter: None, until: Some(expr("!spare[0]")), body }.into()]);
    let (mut to, mut context) = ([3, 100], context(Transfers::Plain));
    let mut bindings = bind(&[0, 0], &mut to);
    let mut job = Job::prepare(&mut context, &program, &mut bindings).unwrap();
    job.init().unwrap();
    // A job may go on in another thread.
    let progress = std::thread::scope(|scope| scope.spawn(|| job.compute(Budget::All)).join().unwrap());
    assert_eq!(progress, Ok(Progress { launches: 8, finished: true }));
    assert_eq!(job.total_launches(), None);
}

#[test]
fn mistakes_in_a_launch_are_named_and_leave_the_memory_alone() {
    let huge_groups = Launch { local: vec![expr("1 << 20")], ..Launch::new("add", vec![expr("n")]) };
    let cases = [
        (launch("sub", "n", "from, to"), "no kernel `sub`; the kernels are: add"),
        (launch("add", "n", "from"), "takes 2 arguments, but `args` has 1"),
        (launch("add", "n", "n, to"), "`from` takes a buffer, but `args` gives a number"),
        (launch("carry", "1", "1 << 40, from, 0, to, 0"), "does not fit the type int"),
        (launch("add", "spare[n]", "from, to"), "has no element 2"),
        (huge_groups.into(), "cannot run in work groups of [1048576]"),
    ];
    let (mut context, mut to) = (context(Transfers::Plain), [5, 5]);
    for (step, expected) in cases {
        let steps = vec![launch("add", "n", "from, to"), Step { origin: "test.toml:3".into(), ..step }];
        let message = context.run(&program(steps), &mut bind(&[1, 1], &mut to)).unwrap_err().to_string();
        assert!(message.starts_with("test.toml:3: ") && message.contains(expected), "{message}");
        assert_eq!(to, [5, 5]);
    }
    let mut greedy = carry();
    greedy.buffers[2].length = expr("1 << 50");
    assert!(matches!(context.run(&greedy, &mut bind(&[1, 1], &mut to)), Err(Error::DoesNotFit(_))));
}

#[test]
fn programs_come_from_the_cache_unless_it_is_damaged_and_binaries_load() {
    let (device, folder) = (devices().last().unwrap(), tempfile::tempdir().unwrap());
    let open =
        || Context::open(device, Settings { cache: Cache::at(folder.path()), transfers: None }).unwrap();
    let by_name = program(vec![Launch::new("add", vec![expr("n")]).into()]);
    let was_cached = |program: &Program| {
        let (mut context, mut to) = (open(), [1]);
        context.run(program, &mut bind(&[2], &mut to)).unwrap();
        assert_eq!(to, [3]);
        context.build(&program.code).unwrap().cached
    };
    assert_eq!([was_cached(&by_name), was_cached(&by_name)], [false, true]);
    let entry = std::fs::read_dir(folder.path().join("programs")).unwrap().next().unwrap().unwrap().path();
    std::fs::File::options().write(true).open(entry).unwrap().set_len(200).unwrap();
    assert_eq!([was_cached(&by_name), was_cached(&by_name)], [false, true]);

    let code = Code::Binary(open().binary(&by_name.code).unwrap());
    assert!(!was_cached(&Program { code, ..program(vec![launch("add", "n", "from, to")]) }));
    assert!(matches!(open().build(&Code::Binary(vec![7; 100])), Err(Error::Build(_))));
}
