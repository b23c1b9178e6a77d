//! `hetcc` in the place of `cc`.

use super::{HETCC, offloaded, run};
use std::fs;
use std::process::Command;
use tempfile::TempDir;

const SCALE: &str = "#include \"scale.h\"\nvoid scale(int n, float *x) {\n    int unused;\n    for (int i = 0; i < n; i++) x[i] = x[i] * FACTOR + expf(x[i]);\n}\n";

fn project() -> TempDir {
    let folder = TempDir::new().unwrap();
    let files = [
        ("scale.h", "#include <math.h>\nvoid scale(int n, float *x);\n"),
        ("scale.c", SCALE),
        (
            "main.c",
            "#include \"scale.h\"\nint main(void) { static float x[99]; scale(99, x); return x[98] != 1; }\n",
        ),
        ("Makefile", "CFLAGS = -O2 -g -Wall -MMD -DFACTOR=3\nLDLIBS = -lm\nmain: main.o scale.o\n"),
    ];
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    folder
}

fn hetcc(folder: &TempDir, arguments: &str) -> Command {
    let mut command = Command::new(HETCC);
    command.current_dir(folder).args(arguments.split(' '));
    command
}

#[test]
fn make_gets_objects_warnings_and_dependencies() {
    let folder = project();
    let warnings = run(Command::new("make").current_dir(&folder).env("CC", HETCC)).1;
    assert_eq!(warnings.matches("scale.c:3:9: warning: unused variable").count(), 1, "{warnings}");
    assert_eq!(fs::read_to_string(folder.path().join("scale.d")).unwrap(), "scale.o: scale.c scale.h\n");
    let mut program = Command::new(folder.path().join("main"));
    let trace =
        run(program.envs([("HET_DEVICE", "cpu"), ("HET_TRACE", "1")]).env("HET_CACHE", folder.path())).1;
    assert_eq!(offloaded(&trace), 1, "{trace}");
}

#[test]
fn errors_are_those_of_cc() {
    let folder = project();
    for arguments in
        ["-c scale.c", "-c missing.c", "-DFACTOR=3 -Wall -Werror -c scale.c", "-DFACTOR=3 scale.c"]
    {
        let ours = hetcc(&folder, arguments).output().unwrap();
        let theirs = Command::new("cc").current_dir(&folder).args(arguments.split(' ')).output().unwrap();
        let last_line = |errors: &[u8]| String::from_utf8_lossy(errors).lines().last().map(String::from);
        assert_eq!(
            (ours.status.code(), last_line(&ours.stderr)),
            (Some(1), last_line(&theirs.stderr)),
            "{arguments}"
        );
        assert!(!folder.path().join("scale.o").exists(), "{arguments}");
    }
}

#[test]
fn flags_decide_what_kernels_may_do() {
    let folder = project();
    let explain = |flags: &str| {
        run(&mut hetcc(&folder, &format!("--explain --emit-kernels=out -DFACTOR=3 -c scale.c {flags}"))).1
    };
    let kernels = || fs::read_to_string(folder.path().join("out/scale-4-4.cl")).unwrap();
    assert_eq!(explain("-O2 -std=c89 -std=c99 -pedantic-errors"), "scale.c:4: offloaded as a kernel\n");
    assert!(
        kernels().contains("FP_CONTRACT OFF") && kernels().contains("x_[i_] = x_[i_] * 3.0f + exp(x_[i_]);"),
        "{}",
        kernels()
    );
    assert!(explain("--exact-math").contains("a device rounds `exp` differently"));
    assert!(explain("-fwrapv").contains("kernels cannot honour -fwrapv"));
    assert!(explain("-finput-charset=latin1").contains("left to cc"));
    if cfg!(target_arch = "x86_64") {
        assert!(explain("-march=sapphirerapids").contains("offloaded"));
        assert!(explain("-mfpmath=387").contains("IEEE arithmetic"));
        explain("-O2 -mfma");
        assert!(kernels().contains("FP_CONTRACT ON"));
        explain("-O2 -mfma -ffp-contract=off");
        assert!(kernels().contains("FP_CONTRACT OFF"));
    }
}

#[test]
fn text_beyond_the_limits_goes_to_cc() {
    let folder = TempDir::new().unwrap();
    let deep = format!("int deep(int n) {{ for (;;) return {}n{}; }}\n", "(".repeat(2000), ")".repeat(2000));
    let text = [
        deep.as_bytes(),
        b"char latin[] = \"\xe9\";\nvoid fill(int n, int *x) { for (int i = 0; i < n; i++) x[i] = i; }\n",
    ]
    .concat();
    fs::write(folder.path().join("odd.c"), text).unwrap();
    let explanation = run(&mut hetcc(&folder, "--explain -c odd.c")).1;
    assert!(
        explanation.contains("odd.c:1: the loops of this function stay")
            && explanation.contains("odd.c:3: offloaded"),
        "{explanation}"
    );
}
