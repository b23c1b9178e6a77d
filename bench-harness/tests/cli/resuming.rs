//! Running again in a folder that has results.

use crate::*;

#[test]
fn a_rerun_measures_only_what_is_missing_or_changed() {
    let folder = Folder::new();
    output(&mut folder.campaign("own.toml"), 0);
    let (whole, before) = (folder.read("out/results.csv"), folder.rows());
    folder.write("out/results.csv", &whole[..whole.len() - 100]);
    assert_has(&output(&mut folder.campaign("own.toml"), 0), "3 of 4 rows are there already");
    let after = folder.rows();
    assert!(after[..3] == before[..3] && after[3] != before[3]);
    assert_near(
        number(&after[3], "speedup_hotspot"),
        number(&after[2], "hotspot_s") / number(&after[3], "hotspot_s"),
    );

    assert_has(&output(&mut folder.campaign("own.toml --rounds 3"), 0), "[8/8]");
    for (row, first) in folder.rows().iter().zip(&after) {
        assert!(row["rounds"] == "3" && number(row, "hotspot_s") <= number(first, "hotspot_s"));
    }

    folder.write("own.cl", &format!("{KERNEL} // changed"));
    assert_has(&output(&mut folder.campaign("own.toml"), 0), "[4/4]");
    assert_has(&output(&mut folder.campaign("own.toml --fresh --sizes 64"), 0), "[2/2]");
    assert_eq!(folder.rows().len(), 4);

    let annotated = folder.read("out/results.csv").replacen('\n', ",mine\n", 1);
    folder.write("out/results.csv", &annotated);
    assert_has(&output(&mut folder.campaign("own.toml"), 2), "columns that would be lost (mine)");
    assert_eq!(folder.read("out/results.csv"), annotated);
}

#[test]
fn the_hosts_cores_get_three_rounds_and_every_speedup_is_over_the_baseline_shown() {
    let folder = Folder::new();
    output(&mut folder.command("run own.toml --out out --device cpu --max-time 2ms --sizes 64"), 0);
    let [host, device] = &folder.rows()[..] else { panic!() };
    assert_eq!([&host["rounds"], &device["rounds"], &device["baseline_s"]], ["3", "3", &host["hotspot_s"]]);
    assert!(!folder.path("out/replaced.csv").exists());
}

#[test]
fn rows_of_an_earlier_kernel_are_set_aside_with_their_plots() {
    let folder = Folder::new();
    output(&mut folder.campaign("own.toml"), 0);
    let before = folder.rows();
    folder.write("own.cl", &KERNEL.replace("2 *", "3 *"));
    assert_has(&output(&mut folder.campaign("own.toml --sizes 64"), 1), "are in replaced.csv");
    assert_eq!(folder.rows().iter().map(|row| &row["status"]).collect::<Vec<_>>(), ["ok", "wrong"]);
    let replaced = folder.table("out/replaced.csv");
    assert!(replaced.len() == 4 && before.iter().all(|row| replaced.contains(row)));
    assert!(!folder.path("out/plots/own.speedup.svg").exists());
}

#[test]
fn a_quick_look_loses_no_precise_row() {
    let folder = Folder::new();
    output(&mut folder.campaign("own.toml --sizes 64"), 0);
    let precise = folder.rows();
    output(&mut folder.campaign("own.toml --quick"), 0);
    let replaced = folder.table("out/replaced.csv");
    assert!(replaced.len() == 2 && precise.iter().all(|row| replaced.contains(row)));
}

#[test]
fn a_case_is_not_finished_on_another_node() {
    let folder = Folder::new();
    folder.write("root/proc/sys/kernel/hostname", "a");
    output(&mut folder.campaign("own.toml --sizes 64"), 0);
    output(&mut folder.command("run own.toml --out out --device host --max-time 2ms --rounds 1"), 0);
    folder.write("root/proc/sys/kernel/hostname", "b");
    output(&mut folder.campaign("own.toml"), 0);
    assert_eq!(folder.rows().iter().map(|row| &row["node"]).collect::<Vec<_>>(), ["a", "a", "b", "b"]);
}

#[test]
fn another_compiler_or_number_of_cores_is_measured_again() {
    let folder = Folder::new();
    let on_cores = |cores: usize| {
        let mut command = folder.campaign("own.toml --sizes 64");
        command
            .envs(["POCL_MAX_PTHREAD_COUNT", "POCL_CPU_MAX_CU_COUNT"].map(|name| (name, cores.to_string())));
        command
    };
    let cores = std::thread::available_parallelism().unwrap().get().min(2);
    output(&mut on_cores(2), 0);
    assert_eq!(folder.rows()[1]["compute_units"], cores.to_string());
    assert_has(&output(&mut on_cores(1), 0), &format!("{} of 2 rows are there already", 3 - cores));

    folder.write("bin/cc", "#!/bin/sh\n[ \"$1\" = --version ] && echo 'Other C 1.0' || exec gcc \"$@\"\n");
    fs::set_permissions(folder.path("bin/cc"), std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", folder.path("bin").display(), std::env::var("PATH").unwrap());
    assert_has(&output(on_cores(1).env("PATH", path), 0), "[2/2]");
    assert_eq!(folder.rows()[0]["driver"], "Other C 1.0");
}
