//! `hetbench devices` and `hetbench workloads`.

use crate::catalogue::{self, Source, built_in_file};
use crate::energy::Energy;
use crate::report::grid::Grid;
use crate::{cli, crew, print};
use anyhow::{Context, Result, bail, ensure};
use hetcore::units::Bytes;
use hetruntime::Manifest;
use std::cell::RefCell;
use std::collections::BTreeMap;

pub fn devices(metering: &cli::Metering) -> Result<()> {
    let (energy, devices) = (Energy::open(metering)?, crew::devices()?);
    let sensor = |device| {
        Some(energy.supply(device).device.source())
            .filter(|source| !source.is_empty())
            .unwrap_or("none".into())
    };
    let host = [
        crew::HOST.into(),
        energy.machine().cpu.clone(),
        "cc".into(),
        "1".into(),
        String::new(),
        String::new(),
        sensor(None),
    ];
    let lines = devices.iter().map(|device| {
        [
            device.id.clone(),
            device.name.clone(),
            device.platform_and_driver(),
            device.compute_units.to_string(),
            Bytes(device.memory_bytes as f64).to_string(),
            device.pci_address.clone().unwrap_or_default(),
            sensor(Some(device)),
        ]
    });
    let grid = Grid::new(
        ["device", "name", "driver", ">units", ">memory", "PCI", "sensor"],
        [host].into_iter().chain(lines),
    );
    print(&format!("{}\n{}", grid.text(), energy.explain_missing(&devices)));
    Ok(())
}

pub fn workloads(options: &cli::Workloads) -> Result<()> {
    if let Some(name) = &options.copy {
        return copy(name);
    }
    let lines = catalogue::load(&[])?.into_iter().map(|(_, manifest)| {
        let variants: Vec<_> = manifest.variants.iter().map(|variant| variant.name.as_str()).collect();
        let sizes = format!("{}..{}", manifest.sizes[0], manifest.sizes[manifest.sizes.len() - 1]);
        [manifest.name.clone(), sizes, variants.join(" "), manifest.description.clone()]
    });
    print(&Grid::new(["workload", "sizes", "variants", "what it does"], lines).text());
    Ok(())
}

fn copy(name: &str) -> Result<()> {
    let files = RefCell::new(BTreeMap::new());
    let main = match Source::named(name)? {
        Source::BuiltIn(manifest) => {
            Manifest::load_with(&manifest, &|path| {
                built_in_file(path)
                    .inspect(|content| _ = files.borrow_mut().insert(path.to_owned(), content.clone()))
            })?;
            manifest
        }
        Source::C(program) if program.is_built_in => {
            files.borrow_mut().extend(program.files().map(|(path, content)| (path.into(), content.into())));
            program.path
        }
        _ => bail!("{name:?} is not a built-in workload"),
    };
    let files = files.into_inner();
    for path in files.keys() {
        ensure!(
            path.symlink_metadata().is_err(),
            "{} exists already; copy into another folder",
            path.display()
        );
    }
    for (path, content) in &files {
        std::fs::write(path, content).with_context(|| format!("cannot write {}", path.display()))?;
    }
    let names: Vec<_> = files.keys().map(|path| path.display().to_string()).collect();
    print(&format!("Wrote {}. Run it with `hetbench run {}`.", names.join(", "), main.display()));
    Ok(())
}
