//! Manifests as users write them.

use hetruntime::*;
use std::io;
use std::path::Path;

const MANIFEST: &str = r#"sizes = ["1 << 10", 1e2]

[parameters]
a = 2.5

[buffers]
x = { type = "float", length = "n", role = "in", random = [-1, 1] }
y = { type = "float", length = "n", role = "inout", fill = "i % 7" }

[host]
run = "for (long i = 0; i < n; i++) y[i] += (float)a * x[i]"

[[steps]]
kernel = "saxpy"
global = "n"
"#;
const KERNEL: &str = r#"#include "real.h"
#include "real.h"
kernel void saxpy(float a, global const real *x, global real *y) {
    y[get_global_id(0)] += a * x[get_global_id(0)];
}"#;

fn load(manifest: &str, kernel: &str) -> Result<Manifest> {
    Manifest::load_with(Path::new("dir/saxpy.toml"), &|path| match path.to_str().unwrap() {
        "dir/saxpy.toml" => Ok(manifest.into()),
        "dir/saxpy.cl" => Ok(kernel.into()),
        "dir/real.h" => Ok("#pragma once\ntypedef float real;\nconstant int once = 1;".into()),
        "dir/x.bin" => Ok(bytemuck::cast_slice(&[4f32; 100]).into()),
        _ => Err(io::ErrorKind::NotFound.into()),
    })
}

/// `y` from the device and from the host version.
fn results(manifest: &str, kernel: &str) -> Result<[Vec<f32>; 2]> {
    let (manifest, cache) = (load(manifest, kernel)?, Cache::at(env!("CARGO_TARGET_TMPDIR")));
    let workload = || manifest.workload(&manifest.variants[0], manifest.sizes[0], &cache);
    let (mut device, mut host) = (workload()?, workload()?);
    HostProgram::prepare(&host.program, &mut host.bindings, &cache)?.run();
    let settings = Settings { cache, transfers: None };
    Context::open(&Device::find("cpu")?, settings)?.run(&device.program, &mut device.bindings)?;
    Ok([device, host].map(|workload| bytemuck::cast_slice(workload.bindings.memory["y"].bytes()).to_vec()))
}

#[test]
fn the_device_and_the_host_version_agree() {
    let [device, host] = results(MANIFEST, KERNEL).unwrap();
    assert_eq!(device.len(), 100);
    assert!(device.iter().zip(&host).all(|(device, host)| (device - host).abs() < 1e-5));
    let [device, _] = results(&MANIFEST.replace("random = [-1, 1]", "file = 'x.bin'"), KERNEL).unwrap();
    assert_eq!(device[..3], [10.0, 11.0, 12.0]);
}

#[test]
fn files_saved_on_windows_give_the_same_result() {
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let manifest = windows(&MANIFEST.replace("\"float\"", "\"Float\"").replace("inout", "InOut"));
    assert_eq!(results(&manifest, &windows(KERNEL)), results(MANIFEST, KERNEL));
}

#[test]
fn variants_have_their_own_defines_steps_and_devices() {
    let variants = r#"
        [variants.twice]
        defines = { ROUNDS = 4 }
        [[variants.twice.steps]]
        for = "k"
        to = "ROUNDS"
        steps = [{ set = { half = "a / 2" } }, { if = "k % 2", kernel = "saxpy", global = "n", args = ["half", "x", "y"] }]
        [variants.elsewhere]
        devices = ["fpga"]"#;
    let manifest = format!("{MANIFEST}{variants}");
    let [device, host] = results(&manifest, KERNEL).unwrap();
    assert!(device.iter().zip(&host).all(|(device, host)| (device - host).abs() < 1e-5));
    let cpu = Device::find("cpu").unwrap();
    let suited: Vec<_> =
        load(&manifest, KERNEL).unwrap().variants.iter().map(|variant| variant.suits(&cpu)).collect();
    assert_eq!(suited, [true, false]);
}

#[test]
fn a_mistake_gives_file_line_and_cause() {
    let cases = [
        ("a = 2.5", "a = 2.5.", 4, ""),
        ("a = 2.5", "n = 2.5", 4, "`n` is taken"),
        ("a = 2.5", "b = 2.5", 11, "undeclared"),
        ("1e2", "0", 1, "none below 1"),
        ("sizes", "require = 'n % 8 == 0'\nsizes", 1, "cannot run at size 100; it requires n % 8 == 0"),
        ("sizes", "size", 1, "unknown field `size`"),
        ("\"float\"", "\"real\"", 7, "unknown type \"real\"; the types are char"),
        ("\"float\"", "\"double\"", 13, "reads `x` as float, but the buffer holds double"),
        ("length = \"n\"", "length = \"m\"", 7, "no value `m`; known here: n, a"),
        ("length = \"n\"", "length = \"-n\"", 7, "must not be negative"),
        ("length = \"n\"", "length = \"n *\"", 7, "ends too early"),
        (", random = [-1, 1]", "", 7, "needs exactly one of `random`"),
        ("[-1, 1]", "[1, 1]", 7, "below the second"),
        ("random = [-1, 1]", "file = 'lost.bin'", 7, "cannot read dir/lost.bin"),
        ("\"inout\"", "\"out\"", 8, "has content"),
        ("\"inout\"", "\"in\"", 6, "no result"),
        ("\"saxpy\"", "\"daxpy\"", 13, "no kernel `daxpy`"),
        ("global = \"n\"", "", 13, "needs `global`"),
        ("global = \"n\"", "global = \"n\"\nargs = ['a', 'x', 'z']", 16, "no value `z`"),
        ("global = \"n\"", "global = \"n\"\nlocal = [2, 2]", 13, "as many sizes"),
    ];
    for (right, wrong, line, cause) in cases {
        let kernel = KERNEL.replace("const real", "const float");
        let message = results(&MANIFEST.replacen(right, wrong, 1), &kernel).unwrap_err().to_string();
        assert!(message.contains(&format!("dir/saxpy.toml:{line}:")) && message.contains(cause), "{message}");
    }
    let message = results(MANIFEST, &KERNEL.replace("a * x", "b * x")).unwrap_err().to_string();
    assert!(message.contains("dir/saxpy.cl:4:") && message.contains("'b'"), "{message}");
}
