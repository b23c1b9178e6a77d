"""What watching an idle GPU costs: python benchmarks/gpu_overhead.py HETTIME [SECONDS]"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from statistics import median

QUERIES = ["power.draw", "power.draw,temperature.gpu,utilization.gpu,clocks.sm,memory.used"]
MARKING = "import hettime, time\nfor _ in range({}):\n    with hettime.region('step'): time.sleep(0.1)"


def start(*command: str) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def cpu_time(process: "subprocess.Popen[bytes]") -> float:
    usage = os.wait4(process.pid, 0)[2]
    return usage.ru_utime + usage.ru_stime


def watch(hettime: str, seconds: int, folder: str) -> None:
    marking = [sys.executable, "-c", MARKING.format(seconds * 10)]
    ours = {
        name: start(hettime, "--json", f"{folder}/{name}.json", "--", *command)
        for name, command in [("hettime", ["sleep", str(seconds)]), ("hettime with marks", marking)]
    }
    peers = {
        query: start("nvidia-smi", f"--query-gpu={query}", "--format=csv", "-lms", "100") for query in QUERIES
    }
    time.sleep(seconds - 1)
    with open(f"/proc/{ours['hettime'].pid}/status") as status:
        print(*(" ".join(line.split()) for line in status if line.startswith(("VmHWM", "RssAnon"))))
    time.sleep(1)
    used = {}
    for query, peer in peers.items():
        os.kill(peer.pid, signal.SIGINT)
        used[f"nvidia-smi --query-gpu={query} -lms 100"] = cpu_time(peer)
    for name, process in ours.items():
        both = cpu_time(process)
        with open(f"{folder}/{name}.json") as results:
            run = json.load(results)["runs"][0]
        used[name] = both - run["user_s"] - run["system_s"]
    for name, cpu_s in used.items():
        print(f"{name}: {cpu_s * 1e3:.0f} ms of CPU, {cpu_s / seconds:.3%} of a core")


def latencies(hettime: str) -> None:
    before, after = [], []
    for _ in range(10):
        called = time.time()
        ran = float(subprocess.run([hettime, "--", "date", "+%s.%N"], capture_output=True).stdout)
        before.append(ran - called)
        after.append(time.time() - ran)
    for name, times in [("until the command runs", before), ("from its end to hettime's", after)]:
        print(f"{name}: median {median(times) * 1e3:.0f} ms, worst {max(times) * 1e3:.0f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        latencies(sys.argv[1])
        watch(sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 60, scratch)
