//! C programs, through hetcc.

use crate::*;

#[test]
fn the_applications_generated_kernels_match_their_loops() {
    let folder = Folder::new();
    let names = "2mm bsop enhance fir heat2D motion nbody raytrace sha256 stereo2D";
    output(&mut folder.campaign(&format!("--quick --timeout 10min {names}")), 0);
    let rows = folder.rows();
    assert_eq!(
        rows.iter().filter(|row| row["variant"] == "hetcc-cpu" && row["verified"] == "true").count(),
        10
    );
}

#[test]
fn a_users_program_is_measured_or_refused_with_the_cause() {
    let folder = Folder::new();
    let program = |body: &str| {
        format!("int x[999], sum;\nint main(void) {{ for (int i = 1; i < 999; i++) {body}; return 0; }}\n")
    };
    folder.write("mine.c", &program("sum += x[i] = i * i"));
    assert_has(&output(&mut folder.campaign("mine.c"), 0), "2 of 2 rows are verified");
    folder.write("mine.c", &program("x[i] = x[i - 1] + 1"));
    assert_has(&output(&mut folder.campaign("mine.c"), 1), "`hetcc --explain -c mine.c` says why");
    output(&mut folder.command("workloads --copy fir"), 0);
    assert_has(&output(&mut folder.campaign("fir.c --sizes 2"), 1), "the size must be a number from 8");
}
