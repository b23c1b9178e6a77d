//! Campaigns that go well: their tables, parts and reports.

use crate::*;

#[test]
fn every_variant_of_every_built_in_workload_matches_its_host_version() {
    let folder = Folder::new();
    let (mut manifests, mut variants) = (String::new(), 0);
    for path in hetkernels::manifests() {
        let (name, file) = (path.file_stem().unwrap().display(), path.to_str().unwrap());
        output(&mut folder.command(&format!("workloads --copy {name}")), 0);
        let text = folder.read(file);
        // Variants for other devices run on the CPU too.
        let lines =
            text.lines().filter(|line| !line.starts_with("devices =") && !line.starts_with("quick_sizes ="));
        let size = hetruntime::Manifest::load(&folder.path(file)).unwrap().sizes[1];
        folder.write(file, &format!("quick_sizes = {size}\n{}", lines.collect::<Vec<_>>().join("\n")));
        manifests += &format!(" {file}");
        variants += 1 + text.matches("\n[variants.").count().max(1);
    }
    output(&mut folder.campaign(&format!("--quick --timeout 10min {manifests}")), 0);
    let rows = folder.rows();
    assert_eq!(rows.len(), variants);
    assert!(rows.len() > 36 && rows.iter().all(|row| row["verified"] == "true" && row["reference"] == "c"));
}

#[test]
fn a_row_separates_kernels_from_transfers_and_leaves_unmetered_energy_empty() {
    let folder = Folder::new();
    folder.write(
        "own.toml",
        &format!(
            "{}[host]\nrun = 'for (long i = 0; i < n; i++) y[i] = 2 * x[i]'",
            MANIFEST.replace("role = \"out\"", "role = 'inout', fill = 1")
        ),
    );
    assert_has(
        &output(&mut folder.campaign("own.cl --sizes 1e3 --transfers staged"), 0),
        "2 of 2 rows are verified",
    );
    let [host, device] = &folder.rows()[..] else { panic!() };
    assert_eq!([&host["device"], &host["speedup_hotspot"], &device["device"]], ["host", "1.0", "cpu0"]);
    assert_eq!(device["variant"], "default+staged");
    assert_eq!(
        [&device["to_device_bytes"], &device["from_device_bytes"], &device["launches"]],
        ["8000", "4000", "1"]
    );
    assert_near(number(device, "speedup_kernel"), number(host, "hotspot_s") / number(device, "kernel_s"));
    assert_near(number(device, "speedup_hotspot"), number(host, "hotspot_s") / number(device, "hotspot_s"));
    assert!(number(device, "transfer_s") < number(device, "hotspot_s") && number(device, "build_s") > 0.0);
    assert_eq!([&device["energy_j"], &device["energy_source"], &device["energy_saving"]], ["", "", ""]);
    assert_has(&folder.read("out/plots/own.speedup.svg"), "cpu0");
    assert_has(&folder.read("out/report.html"), "<svg");
}

#[test]
fn without_a_host_version_the_kernel_on_one_core_is_the_baseline() {
    let folder = Folder::new();
    folder.write("own.toml", MANIFEST);
    assert_has(&output(&mut folder.campaign("own.toml"), 0), "the reference is the kernel itself");
    assert!(folder.rows().iter().all(|row| row["verified"] == "true" && row["reference"] == "default"));
}

#[test]
fn a_workload_without_a_variant_for_these_devices_is_named() {
    let folder = Folder::new();
    folder.write("own.toml", &format!("{MANIFEST}{HOST}[variants.card]\ndevices = 'gpu'"));
    assert_has(
        &output(&mut folder.campaign("own.toml"), 0),
        "No chosen variant of own is meant for these devices",
    );
}

#[test]
fn the_tasks_of_a_job_array_share_the_work_and_their_parts_merge() {
    let folder = Folder::new();
    let task = |id: &str, max: &str| {
        let mut command = folder.campaign("own.toml --sizes 1,2,3,4");
        let variables = [("ID", id), ("MIN", "10"), ("MAX", max), ("STEP", "5"), ("COUNT", "3")];
        command.envs(variables.map(|(name, value)| (format!("SLURM_ARRAY_TASK_{name}"), value)));
        command
    };
    std::thread::scope(|scope| {
        for id in ["10", "15", "20"] {
            scope.spawn(move || output(&mut task(id, "20"), 0));
        }
    });
    let parts = [1, 2, 3].map(|part| folder.table(&format!("out/parts/{part}-of-3.csv")).len());
    assert_eq!((parts, folder.rows().len()), ([4, 2, 2], 8));
    output(&mut folder.command("merge out/parts/2-of-3.csv out/parts/3-of-3.csv --out two"), 0);
    assert_eq!(folder.table("two/results.csv"), folder.rows()[2..6]);
    assert_has(&output(&mut task("10", "99"), 2), "add --part I/N");
}

#[test]
fn a_workloads_name_stays_text_in_every_output() {
    let folder = Folder::new();
    folder.write("own.toml", &format!("name = \"=../<b>\\u001b\"\n{MANIFEST}{HOST}"));
    let shown = output(&mut folder.campaign("own.toml"), 0);
    assert!(!shown.contains('\u{1b}') && !folder.read("out/report.html").contains("<b>"));
    assert!(folder.rows()[0]["workload"].starts_with("'=../<b>"));
    assert_eq!(fs::read_dir(folder.path("out/plots")).unwrap().count(), 2);
    assert_has(&output(&mut folder.campaign("own.toml"), 0), "4 of 4 rows are there already");
}
