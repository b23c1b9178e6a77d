//! The library as a C programmer gets it: installed, and found through pkg-config.

use std::fs;
use std::path::Path;
use std::process::Command;
use tempfile::TempDir;

const CRATE: &str = env!("CARGO_MANIFEST_DIR");

/// Runs a shell line in `folder`, and gives its output.
fn shell(folder: &Path, line: &str) -> String {
    let mut command = Command::new("sh");
    command.args(["-ec", line]).current_dir(folder).env("CRATE", CRATE).env_remove("LD_LIBRARY_PATH");
    let output = command.env("PKG_CONFIG_PATH", folder.join("lib/pkgconfig")).output().unwrap();
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn installed() -> TempDir {
    let prefix = TempDir::new().unwrap();
    let built = std::env::current_exe().unwrap().parent().unwrap().to_owned();
    shell(prefix.path(), &format!("\"$CRATE/install\" . '{}'", built.display()));
    prefix
}

#[test]
fn the_header_is_the_one_that_the_sources_give() {
    let config = cbindgen::Config::from_file(format!("{CRATE}/cbindgen.toml")).unwrap();
    let sources = ["results", "measuring"].map(|module| format!("{CRATE}/src/{module}.rs"));
    let builder =
        sources.iter().fold(cbindgen::Builder::new().with_config(config), cbindgen::Builder::with_src);
    let changed = builder.generate().unwrap().write_to_file(format!("{CRATE}/include/hetmeter.h"));
    assert!(!changed, "include/hetmeter.h was out of date and has been written anew; commit it");
}

#[test]
fn the_example_builds_as_c_and_cpp_and_is_clean_under_valgrind() {
    let prefix = installed();
    let output = shell(
        prefix.path(),
        r#"source="$CRATE/../examples/regions.c"; flags="-Wall -Wextra -Wpedantic -Werror"
        c++ $flags -x c++ "$source" -x none $(pkg-config --cflags hetmeter) lib/libhetmeter.a -o static
        cc $flags "$CRATE/../benchmarks/marks.c" $(pkg-config --cflags --libs hetmeter) -o marks
        cc $flags -std=c99 "$source" $(pkg-config --cflags --libs hetmeter)
        touch marks.txt
        HETTIME_MARKS=marks.txt ./static
        valgrind -q --leak-check=full --error-exitcode=9 ./a.out"#,
    );
    assert_eq!(output.lines().filter(|line| line.starts_with("solve: ")).count(), 6, "{output}");
    let marks = fs::read_to_string(prefix.path().join("marks.txt")).unwrap();
    let words: Vec<_> =
        marks.lines().map(|line| (line.split('\t').next().unwrap(), line.split('\t').count())).collect();
    assert_eq!(words, [("begin solve", 4), ("end solve", 4)].repeat(3));
}

#[test]
fn misuse_is_harmless_and_results_are_right() {
    let prefix = installed();
    shell(
        prefix.path(),
        r#"zone=sys/class/powercap/intel-rapl:0; mkdir -p $zone
        echo package-0 >$zone/name; echo 1000000 >$zone/energy_uj; echo 13000000 >later
        cc -Wall -Werror "$CRATE/tests/edges.c" -pthread $(pkg-config --cflags --libs hetmeter)
        HET_SYSROOT=. ./a.out later $zone/energy_uj"#,
    );
}
