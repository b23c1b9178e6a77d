//! One run, for people.

use super::table::{Document, Table};
use super::{LONGEST_TEXT, cell, heaviest, shortened};
use crate::results::label;
use hetcore::units::{Fraction, Quantity, Seconds, Watts};
use hetmeter::{Absent, DeviceReport, Energy, Kind, Method, Run, Sharing};
use nix::sys::signal::Signal;

pub fn describe(run: &Run, document: &mut Document) {
    let place =
        run.subject.rank.map(|rank| format!(" (rank {rank} on {})", run.machine.host)).unwrap_or_default();
    document.heading(format!("hettime: {}{place}", shortened(&label(&run.subject), LONGEST_TEXT)));
    document.line(times(run));
    if let Some(counters) = counters(run) {
        document.line(counters);
    }
    if run.cut {
        document.line(format!("The recording was cut: these figures cover its first {}.", run.wall_s));
    }
    if run.sensors.iter().any(|sensor| sensor.usage.energy.get().is_some()) {
        document.table(devices(run));
    }
    totals(run).into_iter().chain(remarks(run)).for_each(|line| document.line(line));
    regions(run, document);
    run.warnings.iter().for_each(|warning| document.line(format!("Warning: {warning}")));
}

fn times(run: &Run) -> String {
    let outcome = &run.outcome;
    let seconds = |name, time: Option<Seconds>| time.map(|time| format!("{name} {:.3} s", time.0));
    let signal = outcome.signal.map(|number| {
        Signal::try_from(number).map_or(format!("signal {number}"), |signal| signal.to_string())
    });
    let ending = signal
        .map(|signal| format!("killed by {signal}"))
        .or(outcome.exit_code.filter(|&code| code != 0).map(|code| format!("exit status {code}")));
    let parts = [
        seconds("real", Some(run.wall_s)),
        seconds("user", outcome.user_s),
        seconds("sys", outcome.system_s),
        outcome.peak_memory_bytes.map(|peak| format!("peak memory {peak}")),
        ending,
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("   ")
}

fn counters(run: &Run) -> Option<String> {
    let counts = run.outcome.counters.iter().map(|(name, count)| {
        format!(
            "{} {}",
            name.replace('_', " "),
            count.map_or("unsupported".into(), |count| count.to_string())
        )
    });
    let ratio = run.outcome.instructions_per_cycle().map(|ratio| format!("IPC {ratio:.2}"));
    counts.chain(ratio).reduce(|line, count| format!("{line}   {count}"))
}

/// A processor's model without its trademarks and clock.
fn model(name: &str) -> String {
    let name = name.split(" CPU @").next().unwrap_or(name).replace("(R)", "").replace("(TM)", "");
    shortened(name.trim_end_matches(" Processor"), 26)
}

pub fn power(energy: Energy, time: Seconds) -> Option<Watts> {
    energy.energy_j.filter(|_| time.0 > 0.0).map(|energy| energy / time)
}

/// An energy's cell, marked if it is an estimate.
pub fn energy_cell(energy: Energy, estimated: bool) -> String {
    if estimated && energy.get().is_some() { format!("{energy} (estimated)") } else { energy.to_string() }
}

fn devices(run: &Run) -> Table {
    let mut table = Table::new(&[
        "device",
        "model",
        ">energy",
        ">above idle",
        ">mean",
        ">peak",
        ">busy",
        ">hottest",
        ">clock",
        ">memory",
        "use",
    ]);
    for sensor in &run.sensors {
        let usage = &sensor.usage;
        let has_sensor = usage.energy.get().is_some() || sensor.problem.is_some();
        if !has_sensor
            && usage.utilisation.is_none()
            && usage.memory_bytes.is_none()
            && usage.temperature_c.is_none()
        {
            continue;
        }
        table.row([
            usage.id.to_string(),
            model(&sensor.name),
            cell(has_sensor.then(|| energy_cell(usage.energy, sensor.method == Some(Method::Estimated)))),
            cell(sensor.above_idle),
            cell(power(usage.energy, run.wall_s)),
            cell(usage.power_w.map(|level| level.max)),
            cell(usage.utilisation.map(|level| format!("{:.0} %", level.mean.0 * 100.0))),
            cell(usage.temperature_c.map(|level| format!("{:.0} °C", level.max.0))),
            cell(usage.frequency_hz.map(|level| level.mean)),
            cell(usage.memory_bytes.map(|level| level.max)),
            sensor.sharing.to_string(),
        ]);
    }
    table
}

/// The ids of `sensors`, grouped by what `describe` says of each: `gpu0, gpu1 (counter)`.
pub fn grouped_ids<'a>(
    sensors: impl Iterator<Item = &'a DeviceReport>,
    describe: impl Fn(&DeviceReport) -> Option<String>,
) -> Option<String> {
    let described = sensors.filter_map(|sensor| Some((describe(sensor)?, &*sensor.usage.id)));
    let groups = crate::summary::grouped(described)
        .into_iter()
        .map(|(text, ids)| format!("{} ({text})", ids.join(", ")));
    groups.reduce(|line, group| format!("{line}; {group}"))
}

fn totals(run: &Run) -> Vec<String> {
    let covered = grouped_ids(run.sensors.iter().filter(|sensor| sensor.counted), |sensor| {
        sensor.method.map(|method| method.to_string())
    });
    let total = covered.map(|covered| {
        let above = run.above_idle.map(|above| format!(", {above} above idle")).unwrap_or_default();
        format!(
            "Total {}{above}, mean {}, over {covered}",
            energy_cell(run.energy, run.estimated),
            cell(power(run.energy, run.wall_s))
        )
    });
    let node = run.node_energy_j.zip(run.node_energy_error_j).map(|(energy, error)| {
        format!("Whole node {}, which is not added to the total", energy.with_error(error))
    });
    total.into_iter().chain(node).collect()
}

pub fn absence(absent: &Absent) -> String {
    let cure = absent
        .cure
        .as_ref()
        .map_or("Nothing on this machine cures that.".into(), |cure| format!("Cure: {cure}"));
    format!("{} is not measured: {}. {cure}", absent.what, absent.reason)
}

/// What is left out of a run's total, and why.
pub fn remarks(run: &Run) -> Vec<String> {
    let components = run.sensors.iter().filter(|sensor| sensor.kind != Kind::Node);
    let mut lines: Vec<String> = grouped_ids(components, |sensor| sensor.not_counted.clone())
        .map(|ids| format!("Not in the total: {ids}"))
        .into_iter()
        .collect();
    for sensor in &run.sensors {
        // A switched-off part of a package is nothing to tell of.
        let Some(problem) = sensor
            .problem
            .as_ref()
            .filter(|_| sensor.kind != Kind::Part || sensor.usage.energy.get().is_some())
        else {
            continue;
        };
        let at_least = sensor
            .partial_energy_j
            .filter(|part| part.0 > 0.0)
            .map(|part| format!("; outside the gap it used {part}"))
            .unwrap_or_default();
        let state = if sensor.usage.energy.get().is_some() { "" } else { " is not measured" };
        lines.push(format!("{}{state}: {problem}{at_least}", sensor.usage.id));
    }
    let curable: Vec<&Absent> =
        run.absent.iter().filter(|absent| absent.present || absent.cure.is_some()).collect();
    let has_cpu_sensor = run.sensors.iter().any(|sensor| matches!(sensor.kind, Kind::Cpu | Kind::Module));
    if run.energy.get().is_none() && run.node_energy_j.is_none() && curable.is_empty() && lines.is_empty() {
        let reasons =
            run.absent.iter().map(|absent| absent.reason.as_str()).take(2).collect::<Vec<_>>().join(", and ");
        let reasons = if reasons.is_empty() {
            "no energy sensor was chosen".into()
        } else {
            reasons + ". Nothing on this machine cures that"
        };
        lines.push(format!("Energy is not measured: {reasons}."));
    } else if curable.is_empty() && !has_cpu_sensor {
        lines.extend(
            run.absent
                .iter()
                .find(|absent| absent.what.starts_with("CPU"))
                .map(|absent| format!("The CPUs are not measured: {}.", absent.reason)),
        );
    }
    lines.extend(curable.into_iter().map(absence));
    let shared = run
        .sensors
        .iter()
        .filter(|sensor| sensor.counted && sensor.sharing == Sharing::Shared)
        .map(|sensor| &*sensor.usage.id);
    let shared = shared.collect::<Vec<_>>().join(", ");
    lines.extend(
        (!shared.is_empty())
            .then(|| format!("Other programs used {shared} meanwhile, and their energy is in the figure.")),
    );
    lines
}

fn regions(run: &Run, document: &mut Document) {
    let mut table =
        Table::new(&["region", ">count", ">time", ">energy", ">above idle", ">each", ">mean", ">share"]);
    let energy = |energy: Energy| cell(run.energy.get().map(|_| energy_cell(energy, run.estimated)));
    let share =
        |part: Energy| cell(part.energy_j.zip(run.energy.energy_j).map(|(part, all)| Fraction(part / all)));
    let (totals, rest) =
        heaviest(&run.region_totals, |total| total.energy.energy_j.map_or(total.wall_s.0, |energy| energy.0));
    for total in totals {
        table.row([
            shortened(&total.name, 40),
            total.count.to_string(),
            total.wall_s.to_string(),
            energy(total.energy),
            cell(total.above_idle),
            cell(total.energy.energy_j.filter(|_| total.count > 1).map(|energy| energy / total.count as f64)),
            cell(power(total.energy, total.wall_s)),
            share(total.energy),
        ]);
    }
    if let Some(rest) = &run.unmarked {
        let none = String::new;
        let mean = cell(power(rest.energy, rest.wall_s));
        table.row([
            "(no region)".into(),
            none(),
            rest.wall_s.to_string(),
            energy(rest.energy),
            none(),
            none(),
            mean,
            share(rest.energy),
        ]);
    }
    document.table(table);
    rest.into_iter().for_each(|rest| document.line(rest));
}

pub fn describe_idle(idle: &Run, document: &mut Document) {
    let components = idle.sensors.iter().filter(|sensor| sensor.kind.is_component());
    let Some(powers) = grouped_ids(components.clone(), |sensor| {
        power(sensor.usage.energy, idle.wall_s).map(|power| power.to_string())
    }) else {
        return;
    };
    document.line(format!("Idle power over {}: {powers}", idle.wall_s));
    if components.into_iter().any(|sensor| sensor.counted && sensor.sharing == Sharing::Shared) {
        document
            .line("Warning: other programs ran while it was measured, so the energy above idle is too low.");
    }
}
