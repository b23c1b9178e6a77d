//! Whatever happens to a device, the program's results are `cc`'s.

use super::{Built, offloaded};

#[test]
fn a_failing_device_loses_nothing() {
    let built = Built::program("g08_chain.c", &[]);
    let failures = [
        ("build:1", "do not compile"),
        ("launch:3", "launching a kernel"),
        ("read:2", "out of memory"),
        ("memory:5000", "the buffers need"),
    ];
    for (failure, message) in failures {
        for device in ["gpu", "cpu"] {
            let mut command = built.command(device);
            command
                .env("OPENCL_DYLIB_PATH", built.fake_gpu())
                .env("FAIL", failure)
                .envs((device == "cpu").then_some(("KEEP_CPU", "1")));
            let trace = built.agrees(command.env("HET_CACHE", built.folder.path().join(failure)));
            assert!(trace.contains(message), "{failure} on {device}: {trace}");
        }
    }
}

#[test]
fn a_missing_device_or_library_is_named_once() {
    let built = Built::program("g01_alias.c", &[]);
    let cases = [
        ("cpu", ("OCL_ICD_VENDORS", "/nonexistent"), "no OpenCL device was found"),
        ("cpu", ("HET_LIBRARY", "/nonexistent"), "cannot load /nonexistent"),
        ("quantum", ("LANG", "C"), "no OpenCL device matches \"quantum\""),
    ];
    for (device, (name, value), message) in cases {
        let errors = built.agrees(built.command(device).env(name, value).env_remove("HET_TRACE"));
        assert!(errors.contains(message) && errors.matches("hetcc:").count() == 1, "{errors}");
    }
}

#[test]
fn small_programs_stay_on_the_host_and_say_nothing() {
    let built = Built::program("p02_helper_calls.c", &[]);
    let trace = built.agrees(&mut built.command("auto"));
    assert!(offloaded(&trace) == 0 && trace.contains("start-up included"), "{trace}");
    assert_eq!(built.agrees(built.command("").env_remove("HET_TRACE")), "");
    assert_eq!(built.agrees(&mut built.command("host")), "");
}
