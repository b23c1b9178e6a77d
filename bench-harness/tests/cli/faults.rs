//! Kernels and commands that go wrong.

use crate::*;

const FAULTY: &str = "
kernel void twice(global float *x, volatile global float *y) {
    size_t i = get_global_id(0);
    if (FAULT == 1) y[(size_t)1 << 44] = 0;
    while (FAULT == 2 && x[i] >= 0) y[i] = 0;
    if (FAULT != 3 || i != 7) y[i] = 2 * x[i] + (FAULT == 4 && i ? 0.01f : 0);
    if (FAULT == 5) x[i] = 0;
#if FAULT == 6
    missing = 1;
#endif
}";

#[test]
fn a_faulty_kernel_costs_its_own_row_and_gets_no_speedup() {
    let expected = [
        ("crashed", "SIGSEGV"),
        ("timeout", "while running"),
        ("wrong", "y[7] was not set"),
        ("wrong", "63 of 64 elements differ"),
        ("wrong", "the input `x` was changed"),
        ("failed", "own.cl:9:5"),
        ("too_large", "the buffers need 4.00 TiB"),
        ("ok", ""),
    ];
    let folder = Folder::new();
    let scratch = "z = { type = 'int', length = 'FAULT == 7 ? 1 << 40 : 1', role = 'scratch' }\n[[steps]]";
    let variants: String =
        (1..=8).map(|fault| format!("[variants.v{fault}]\ndefines.FAULT = {fault}\n")).collect();
    folder.write("own.toml", &format!("{}{HOST}{variants}", MANIFEST.replace("[[steps]]", scratch)));
    folder.write("own.cl", FAULTY);
    output(&mut folder.campaign("own.toml --sizes 64 --timeout 15s"), 1);
    let rows = folder.rows();
    assert_eq!(rows.len(), 9);
    for (row, (status, cause)) in rows[1..].iter().zip(expected) {
        assert_eq!(row["status"], status, "{row:?}");
        assert_has(&row["note"], cause);
        assert_eq!([row["verified"] == "true", !row["speedup_kernel"].is_empty()], [status == "ok"; 2]);
    }
}

#[test]
fn nothing_is_verified_without_a_reference() {
    let folder = Folder::new();
    folder.write("own.toml", &format!("{MANIFEST}[host]\nrun = 'y[0] = 2 * x[0]'"));
    assert_has(&output(&mut folder.campaign("own.toml --sizes 64"), 1), "the reference does not set y[1]");
    assert_eq!(folder.rows().iter().map(|row| &row["status"]).collect::<Vec<_>>(), ["wrong", "skipped"]);
}

#[test]
fn a_run_past_a_buffers_end_is_wrong() {
    let folder = Folder::new();
    folder.write("own.toml", &format!("{MANIFEST}local = 64\n{HOST}"));
    assert_has(&output(&mut folder.campaign("own.toml --sizes 100"), 1), "`y` was written past its end");
    folder
        .write("own.toml", &format!("{}{HOST}", MANIFEST.replacen("length = \"n\"", "length = 'n / 2'", 1)));
    assert_has(&output(&mut folder.campaign("own.toml --sizes 100"), 1), "a read past a buffer's end");
}

#[test]
fn a_reference_that_would_pass_anything_is_refused() {
    let folder = Folder::new();
    let manifest = MANIFEST.replace("role = \"out\"", "role = 'inout', fill = 1000");
    for (statement, cause) in
        [("= x[i] / 0.0f", "only NaN or infinity in `y`"), ("+= x[i] / 100", "does nothing")]
    {
        folder.write("own.toml", &format!("{manifest}{}", HOST.replace("= 2 * x[i]", statement)));
        assert_has(&output(&mut folder.campaign("own.toml --sizes 64"), 1), cause);
        assert!(folder.rows().iter().all(|row| row["verified"] == "false"));
    }
}

#[test]
fn an_edited_copy_is_not_mistaken_for_the_built_in_workload() {
    let folder = Folder::new();
    output(&mut folder.command("workloads --copy chase"), 0);
    output(&mut folder.campaign("chase --quick"), 0);
    folder.write("chase.cl", &(folder.read("chase.cl") + "// mine"));
    assert_has(&output(&mut folder.campaign("chase --quick"), 2), "write chase.toml for yours");
    folder.write("2mm.c", "int main(void) { return 0; }");
    assert_has(&output(&mut folder.campaign("2mm --quick"), 2), "write 2mm.c for yours");
}

#[test]
fn a_command_that_cannot_work_says_why_and_writes_nothing() {
    let folder = Folder::new();
    folder.write("typo.toml", &MANIFEST.replace("global", "globl"));
    let cases = [
        ("typo.toml", "typo.toml:7: unknown field `globl`"),
        ("gem", "those are align, bfs"),
        ("lonely.cl", "there is no manifest lonely.toml"),
        ("gemm --sizes 100", "it requires n % 64 == 0"),
        ("gemm --sizes 1,024", "thousands"),
        ("gemm --variant best", "no variant \"best\""),
        ("gemm --device gpu9", "there are cpu0"),
        ("gemm --part 0/4", "counted from 1"),
    ];
    for (arguments, message) in cases {
        assert_has(&output(&mut folder.campaign(arguments), 2), message);
    }
    for arguments in ["run --out out", "probe --out out", "devices"] {
        let mut command = folder.command(arguments);
        command.env("OCL_ICD_VENDORS", folder.path("root")).env_remove("OCL_ICD_FILENAMES");
        assert_has(&output(&mut command, 2), "apt-get install ocl-icd-libopencl1 pocl-opencl-icd");
    }
    assert!(!folder.path("out").exists());
}
