//! What the probe runs on a device.

use super::Group;
use hetruntime::{
    Action, Arg, Buffer, Code, Counter, Device, DeviceKind, Expr, Launch, Program, Role, Step, Transfers,
    Type, Value,
};
use serde::{Deserialize, Serialize};

/// The parameter that the worker raises until a call is long enough.
pub const ROUNDS: &str = "rounds";
const WIDTHS: [usize; 5] = [1, 2, 4, 8, 16];
const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

#[derive(Clone, Serialize, Deserialize)]
pub enum Experiment {
    /// Kernels on resident data.
    Kernels(Program, Input),
    /// Whole calls, with transfers of this kind.
    Calls(Program, Option<Transfers>),
    /// Opening the device and closing it.
    Open,
    Build {
        cached: bool,
    },
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Input {
    Noise,
    Ring { node_words: usize },
}

/// An experiment, and how its time becomes a figure.
pub struct Probe {
    pub test: String,
    pub element: &'static str,
    pub width: Option<usize>,
    /// A stride, a size in bytes or a number of paths.
    pub setting: Option<usize>,
    /// How many `unit`s one round is.
    pub amount: f64,
    /// `op` and `B` give rates; anything else gives the time of one.
    pub unit: &'static str,
    pub experiment: Experiment,
}

impl Probe {
    fn new(test: &str, amount: usize, unit: &'static str, experiment: Experiment) -> Self {
        Self {
            test: test.into(),
            element: "",
            width: None,
            setting: None,
            amount: amount as f64,
            unit,
            experiment,
        }
    }
}

pub struct Designer<'a> {
    pub device: &'a Device,
    pub quick: bool,
}

impl Designer<'_> {
    pub fn probes(&self, group: Group) -> Vec<Probe> {
        match group {
            Group::Overhead => overheads(),
            Group::Transfer => self.transfers(),
            Group::Latency => self.latencies(),
            Group::Divergence => self
                .choose(&[1, 2, 4, 8, 16, 32], &[1, 32])
                .iter()
                .map(|&paths| self.divergence(paths))
                .collect(),
            Group::Bandwidth => self.bandwidths(),
            Group::Arithmetic => self.arithmetic(),
            Group::Power => Vec::new(),
        }
    }

    /// Work that draws much power.
    pub fn load(&self) -> Probe {
        self.operation("mad", "float", 4, 4)
    }

    fn choose<'s, T>(&self, all: &'s [T], few: &'s [T]) -> &'s [T] {
        if self.quick { few } else { all }
    }

    fn is_cpu(&self) -> bool {
        self.device.kind == DeviceKind::Cpu
    }

    /// Work items that fill the device several times over, and the size of their groups.
    fn filling(&self) -> (usize, usize) {
        let (groups_per_unit, group) =
            if self.is_cpu() { (64, 1) } else { (32, self.device.max_work_group.min(256)) };
        (self.device.compute_units as usize * groups_per_unit * group, group)
    }

    /// A size beyond every cache, as far as the device allows.
    fn large_bytes(&self) -> usize {
        let wanted = if self.quick { 256 * MIB } else { 1024 * MIB };
        1 << wanted
            .min(self.device.max_buffer_bytes.min(self.device.memory_bytes / 4) as usize)
            .max(MIB)
            .ilog2()
    }

    fn arithmetic(&self) -> Vec<Probe> {
        let (floats, integers) = (
            ["mad", "add", "multiply", "divide", "sqrt", "exp", "cos"],
            ["mad", "add", "multiply", "divide"],
        );
        let types = [
            ("float", 4, &floats[..], true),
            ("double", 8, &floats[..], self.device.has_double),
            ("half", 2, &floats[..3], self.device.has_half),
            ("uint", 4, &integers[..], true),
            ("ulong", 8, &integers[..], true),
        ];
        let mut probes = Vec::new();
        for (element, bytes, operations, _) in types.into_iter().filter(|known| known.3) {
            for &operation in operations {
                let few: &[usize] = if operation == "mad" { &[1, 4, 16] } else { &[4] };
                probes.extend(
                    self.choose(&WIDTHS, few)
                        .iter()
                        .map(|&width| self.operation(operation, element, bytes, width)),
                );
            }
        }
        probes
    }

    fn operation(&self, operation: &str, element: &'static str, bytes: usize, width: usize) -> Probe {
        let (is_float, is_cheap) =
            (!element.starts_with('u'), ["mad", "add", "multiply"].contains(&operation));
        // As many chains as the registers hold.
        let room = if self.is_cpu() { 512 } else { 32 };
        let (chains, pairs) = if is_cheap {
            ((room / (bytes * width)).clamp(1, 8), 32)
        } else {
            (if width > 2 { 1 } else { 2 }, 1)
        };
        let family = if is_float { "FLOAT" } else { "INTEGER" };
        let macros = format!(
            "OPERATION={family}_{operation} IS_FLOAT={} SCALAR={element} WIDTH={width} CHAINS={chains} PAIRS={pairs}",
            u8::from(is_float)
        );
        let (items, group) = self.filling();
        let program = program(
            &macros,
            None,
            items * bytes * width,
            launch(items, group, &[ROUNDS, "1.9", "-1.9", "out"]),
        );
        let amount = items * width * chains * pairs * if operation == "mad" { 4 } else { 2 };
        Probe {
            element,
            width: Some(width),
            ..Probe::new(operation, amount, "op", Experiment::Kernels(program, Input::Noise))
        }
    }

    fn bandwidths(&self) -> Vec<Probe> {
        let mut probes: Vec<_> =
            self.choose(&WIDTHS, &[4, 16]).iter().map(|&width| self.global("read", width, 1)).collect();
        probes.extend(
            self.choose(&[2, 4, 8, 16, 32, 64], &[16]).iter().map(|&stride| self.global("read", 1, stride)),
        );
        let wide = if self.is_cpu() { 16 } else { 4 };
        probes.extend([self.global("write", wide, 1), self.global("copy", wide, 1)]);
        probes.extend(self.choose(&[1, 4, 16], &[]).iter().map(|&stride| self.global("write", 1, stride)));
        probes.extend([
            self.near("local", wide, 1),
            self.near("constant", wide, 1),
            self.near("constant", 1, 1),
        ]);
        let strides: &[usize] = if self.is_cpu() { &[1] } else { self.choose(&[1, 2, 8, 32], &[32]) };
        probes.extend(strides.iter().map(|&stride| self.near("local", 1, stride)));
        probes
    }

    fn global(&self, access: &str, width: usize, stride: usize) -> Probe {
        let (bytes, group) = (self.large_bytes(), self.filling().1);
        let share = if self.is_cpu() { 64 * KIB / width / stride } else { (32 / width).min(8) };
        let items = bytes / (4 * width * stride * share) / group * group;
        let macros = format!(
            "GLOBAL_{} SCALAR=uint WIDTH={width} STRIDE={stride} GROUP={group} SHARE={share}",
            access.to_uppercase()
        );
        let step = repeated(launch(items, group, &["12345", "data", "out"]));
        let program = program(
            &macros,
            Some(if access == "write" { 64 } else { bytes }),
            if access == "read" { 64 } else { bytes },
            step,
        );
        let amount = items * share * width * if access == "copy" { 8 } else { 4 };
        let probe =
            Probe::new(&format!("global {access}"), amount, "B", Experiment::Kernels(program, Input::Noise));
        Probe { element: "uint", width: Some(width), setting: Some(stride), ..probe }
    }

    fn near(&self, space: &str, width: usize, stride: usize) -> Probe {
        let (items, group) = self.filling();
        let macros =
            format!("{}_READ SCALAR=uint WIDTH={width} STRIDE={stride} GROUP={group}", space.to_uppercase());
        let program = program(
            &macros,
            Some(16 * KIB),
            items * 4 * width,
            launch(items, group, &[ROUNDS, "data", "out"]),
        );
        let probe = Probe::new(
            &format!("{space} read"),
            items * 16 * 4 * width,
            "B",
            Experiment::Kernels(program, Input::Noise),
        );
        Probe { element: "uint", width: Some(width), setting: Some(stride), ..probe }
    }

    fn latencies(&self) -> Vec<Probe> {
        let (node_words, large) = (32, self.large_bytes());
        let (all, few) = ([16 * KIB, 128 * KIB, MIB, 8 * MIB, 64 * MIB, large], [16 * KIB, large]);
        let latency = |&bytes: &usize| {
            let macros = format!("LATENCY WORDS={} NODE_WORDS={node_words}", bytes / 4);
            let program = program(&macros, Some(bytes), 4, launch(1, 1, &[ROUNDS, "data", "out"]));
            Probe {
                setting: Some(bytes),
                ..Probe::new("global", 1, "load", Experiment::Kernels(program, Input::Ring { node_words }))
            }
        };
        self.choose(&all, &few).iter().filter(|&&bytes| bytes <= large).map(latency).collect()
    }

    fn divergence(&self, paths: usize) -> Probe {
        let (items, group) = self.filling();
        let group = group.max(32).min(self.device.max_work_group);
        let items = items.next_multiple_of(group);
        let program =
            program(&format!("PATHS={paths}"), None, 4 * items, launch(items, group, &[ROUNDS, "out"]));
        Probe {
            setting: Some(paths),
            ..Probe::new("paths", items * 32, "op", Experiment::Kernels(program, Input::Noise))
        }
    }

    fn transfers(&self) -> Vec<Probe> {
        let all = [4 * KIB, 256 * KIB, 2 * MIB, 16 * MIB, 256 * MIB];
        let kinds = [("", Transfers::Staged), (", plain call", Transfers::Plain)];
        let mut probes = Vec::new();
        for (direction, role) in [("to device", Role::In), ("from device", Role::Out)] {
            for &bytes in
                self.choose(&all, &[4 * KIB, 64 * MIB]).iter().filter(|&&bytes| bytes <= self.large_bytes())
            {
                // A CPU device is used in place, so its copies are of interest only as the plain call.
                for (how, transfers) in kinds.into_iter().skip(self.is_cpu().into()) {
                    let mut program = Program::new("transfer", empty_kernel(0));
                    program.buffers.push(Buffer::new("data", Type::Uchar, number(bytes), role));
                    // A driver may skip the copy of a buffer that nothing wrote.
                    program.steps.extend((role == Role::Out).then(|| Action::Clear("data".into()).into()));
                    let probe = Probe::new(
                        &format!("{direction}{how}"),
                        bytes,
                        "B",
                        Experiment::Calls(program, Some(transfers)),
                    );
                    probes.push(Probe { setting: Some(bytes), ..probe });
                }
            }
        }
        probes
    }
}

fn overheads() -> Vec<Probe> {
    let with_step = |step| Program { steps: vec![step], ..Program::new("launch", empty_kernel(0)) };
    let empty = || {
        Step::from(Launch {
            args: Some(vec![Arg::Value(number(0))]),
            ..Launch::new("empty_0", vec![number(1)])
        })
    };
    vec![
        Probe::new("open and close", 1, "context", Experiment::Open),
        Probe::new("build", 1, "build", Experiment::Build { cached: false }),
        Probe::new("build from cache", 1, "build", Experiment::Build { cached: true }),
        Probe::new("launch and wait", 1, "launch", Experiment::Calls(with_step(empty()), None)),
        Probe::new(
            "queued launch",
            1,
            "launch",
            Experiment::Kernels(with_step(repeated(empty())), Input::Noise),
        ),
    ]
}

pub fn empty_kernel(number: u64) -> Code {
    Code::source(format!("kernel void empty_{number}(int unused) {{}}"))
}

fn number(value: usize) -> Expr {
    Value::Int(value as i64).into()
}

fn launch(items: usize, group: usize, args: &[&str]) -> Step {
    let args = args.iter().map(|arg| arg.parse().expect("the probe's arguments are valid")).collect();
    Launch { local: vec![number(group)], args: Some(args), ..Launch::new("probe", vec![number(items)]) }
        .into()
}

fn repeated(step: Step) -> Step {
    let counter = Counter {
        name: "round".into(),
        from: number(0),
        to: ROUNDS.parse().expect("it is a name"),
        by: number(1),
    };
    Action::Loop { counter: Some(counter), until: None, body: vec![step] }.into()
}

fn program(macros: &str, input_bytes: Option<usize>, out_bytes: usize, step: Step) -> Program {
    let options = macros.split(' ').map(|definition| format!("-D{definition} ")).collect();
    let mut program =
        Program::new("probe", Code::Source { text: include_str!("kernels.cl").into(), options });
    program
        .buffers
        .extend(input_bytes.map(|bytes| Buffer::new("data", Type::Uchar, number(bytes), Role::In)));
    program.buffers.push(Buffer::new("out", Type::Uchar, number(out_bytes), Role::Scratch));
    program.steps.push(step);
    program
}
