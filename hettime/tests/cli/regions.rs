//! Regions from a shell, from Python and from threads and ranks.

use crate::node::*;
use serde_json::json;

#[test]
fn shell_regions_nest_and_repeat_and_get_their_energy() {
    let node = Node::with_cpu();
    node.write(
        "work.sh",
        r#"mark() { sleep 0.05; echo "$@" >>"$HETTIME_MARKS"; }
        mark begin all; for joules in 10 30; do mark begin a step; ./burn $joules; mark end a step; done
        ./burn 5; echo end all >>"$HETTIME_MARKS""#,
    );
    let run = node.measure("sh work.sh");
    assert_eq!(column(&run["regions"], "name"), json!(["a step", "a step", "all"]));
    for (region, joules) in run["regions"].as_array().unwrap().iter().zip([10.0, 30.0, 45.0]) {
        assert_near(&region["energy_j"], joules, 0.15);
    }
    assert_eq!((column(&run["region_totals"], "count"), &run["warnings"]), (json!([1, 2]), &json!([])));
}

#[test]
fn faulty_marks_are_told_of_and_the_rest_is_kept() {
    let node = Node::bare();
    let marks = r"printf 'start x\nend never\r\n\nBEGIN open\n' >>$HETTIME_MARKS";
    let run = node.measure(&format!("sh -c \"{}\"", marks.replace('$', "\\$")));
    assert_eq!(
        (column(&run["regions"], "name"), column(&run["regions"], "unfinished")),
        (json!(["open"]), json!([true]))
    );
    let warnings = run["warnings"].to_string();
    assert!(
        ["start x", "without having begun", "never ended"].iter().all(|part| warnings.contains(part)),
        "{warnings}"
    );
}

#[test]
fn overlapping_threads_and_processes_are_paired_and_counted_once() {
    let node = Node::with_cpu();
    node.write(
        "work.py",
        r#"
import hettime, os, threading, time
def work(start, length):
    time.sleep(start)
    with hettime.region("step"):
        time.sleep(length)
if os.fork() == 0:
    work(0.0, 1.2)
    os._exit(0)
threads = [threading.Thread(target=work, args=args) for args in [(0.1, 0.3), (0.2, 0.7)]]
[thread.start() for thread in threads]
os.wait()
"#,
    );
    let _drawing = node.draw(100.0);
    let run = node.measure("python3 work.py");
    let lengths = column(&run["regions"], "wall_s");
    for (length, least) in lengths.as_array().unwrap().iter().zip([0.3, 0.7, 1.2]) {
        assert!((least..least + 0.25).contains(&number(length)), "{lengths}");
    }
    let total = &run["region_totals"][0];
    assert!(total["count"] == 3 && number(&total["wall_s"]) < 1.6, "{total}");
    assert_near(&total["energy_j"], 100.0 * number(&total["wall_s"]), 0.1);
}

#[test]
fn python_waits_for_queued_cuda_work_only_under_hettime() {
    let node = Node::bare();
    node.sh("cc -Wall -Werror -shared -fPIC \"$CRATE/tests/fake_cuda.c\" -Wl,-soname,libcuda.so.1 -o libcuda.so.1").expect(0, "");
    node.write(
        "work.py",
        r#"
import ctypes, hettime, sys
with hettime.region("before the driver"):
    assert "libcuda" not in open("/proc/self/maps").read()
cuda = ctypes.CDLL("libcuda.so.1")
with hettime.region("queued"):
    cuda.queue_work()
print(hettime._cuda is not None)
"#,
    );
    assert_eq!(node.sh("python3 work.py").expect(0, "").out, "False\n");
    assert!(number(&node.measure("python3 work.py")["regions"][1]["wall_s"]) >= 0.2);
}

#[test]
fn marking_goes_on_harmlessly_when_hettime_is_gone() {
    let node = Node::bare();
    node.write(
        "work.py",
        r#"
import hettime, os, time
parent = os.getppid()
os.kill(parent, 9)
while os.getppid() == parent:
    time.sleep(0.01)
time.sleep(0.2)
for _ in range(50_000):
    with hettime.region("step"):
        pass
assert os.system('echo begin x >>"$HETTIME_MARKS"') == 0
print(os.path.getsize(os.environ["HETTIME_TIMED_MARKS"]))
os.remove(os.environ["HETTIME_TIMED_MARKS"])
os.remove(os.environ["HETTIME_MARKS"])
"#,
    );
    let size: u64 = node.sh("hettime python3 work.py").out.trim().parse().unwrap();
    assert!(size < 1 << 20, "{size}");
}

#[test]
fn a_long_list_of_regions_comes_back_whole() {
    let node = Node::with_cpu();
    node.write("work.py", "import hettime\nfor i in range(20_000):\n    with hettime.region(f'r{i}'): pass");
    let run = node.measure("python3 work.py");
    assert_eq!(
        column(&run["regions"], "name"),
        (0..20_000).map(|index| format!("r{index}")).collect::<serde_json::Value>()
    );
}

#[test]
fn the_examples_run() {
    let node = Node::bare();
    assert_eq!(
        column(&node.measure("python3 $CRATE/../examples/regions.py")["region_totals"], "count"),
        json!([1, 3])
    );
    assert_eq!(
        column(&node.measure("$CRATE/../examples/regions.sh")["regions"], "name"),
        json!(["compress"])
    );
}

#[test]
fn a_decorated_coroutine_or_generator_is_measured_while_it_runs() {
    let node = Node::bare();
    node.write(
        "work.py",
        r#"
import asyncio, hettime, time
@hettime.region("waits")
async def waits():
    await asyncio.sleep(0.1)
@hettime.region("")
def yields():
    yield time.sleep(0.1)
asyncio.run(waits())
list(yields())
"#,
    );
    let regions = &node.measure("python3 work.py")["regions"];
    assert_eq!(column(regions, "name"), json!(["waits", "unnamed"]));
    assert!(number(&regions[0]["wall_s"]) >= 0.1 && number(&regions[1]["wall_s"]) >= 0.1);
}

#[test]
fn the_command_can_mark_as_whatever_user_it_may_become() {
    let become_other = "$([ $(id -u) = 0 ] && echo setpriv --reuid 65534 --regid 65534 --clear-groups)";
    let run = Node::bare().measure(&format!("{become_other} sh -c 'echo begin a >>$HETTIME_MARKS'"));
    assert_eq!(column(&run["regions"], "name"), json!(["a"]));
}
