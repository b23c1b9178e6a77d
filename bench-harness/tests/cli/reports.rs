//! Reports of tables with a card in them, which no test machine needs to have.

use crate::*;

const TABLE: &str = "\
workload,size,device,variant,verified,kernel_s,hotspot_s,speedup_hotspot,energy_j,energy_source,host_energy_j,host_energy_source,energy_saving,shared
w,100,host,c,true,1,1,1,50,estimated:cpu,,,1,
w,100,gpu0,default,true,1,2,0.5,200,nvml:gpu0,60,estimated:cpu,0.5,
w,10000,host,c,true,100,100,1,5000,estimated:cpu,,,1,
w,10000,gpu0,default,true,10,25,4,5000,nvml:gpu0,1500,estimated:cpu,2,true
";

#[test]
fn the_energy_break_even_says_what_it_rests_on() {
    let folder = Folder::new();
    folder.write("out/results.csv", TABLE);
    let shown = output(&mut folder.command("report out"), 0);
    assert_has(&shown, "n ≥ 1000 (estimated, shared)");
    assert_has(&shown, "kJ (shared)");
    let plot = folder.read("out/plots/w.energy-saving.svg");
    assert_has(&plot, "gpu0: n ≥ 1000");
    assert_has(&plot, "gpu0 (estimated, shared)");
}
