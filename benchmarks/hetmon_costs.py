"""What hetmon costs: CPU beside btop, the sampling period under 100 clients, and memory over time.

python3 benchmarks/hetmon_costs.py target/release/hetmon cpu|clients|memory [SECONDS]
"""

import json
import os
import selectors
import shlex
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import pairwise
from pathlib import Path


def cpu_s(pid: int) -> float:
    """The CPU time of all of a process's threads, from its own clock."""
    return time.clock_gettime((~pid << 3) | 2)


def resident_kib(pid: int) -> int:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmRSS:")[1].split()[0])


@contextmanager
def on_screen(command: list[str], folder: str) -> Iterator[int]:
    """Runs a command in a terminal of 120×36, and gives its process id."""
    with tempfile.TemporaryDirectory() as own:
        tmux = ["tmux", "-u", "-S", f"{own}/socket", "-f", "/dev/null"]
        start = [
            "new",
            "-d",
            "-x",
            "120",
            "-y",
            "36",
            "-P",
            "-F",
            "#{pane_pid}",
            f"exec {shlex.join(command)}",
        ]
        environment = {**os.environ, "LC_ALL": "C.UTF-8", "XDG_CONFIG_HOME": folder}
        try:
            yield int(subprocess.check_output(tmux + start, env=environment))
        finally:
            subprocess.run([*tmux, "kill-server"], check=False)


def cpu(hetmon: str, seconds: float) -> None:
    with ExitStack() as stack:
        pids = {}
        for interval_ms in (1000, 100):
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            Path(folder, "btop").mkdir()
            Path(folder, "btop/btop.conf").write_text(f"update_ms = {interval_ms}\n")
            for name, command in {"hetmon": [hetmon, "-i", f"{interval_ms}ms"], "btop": ["btop"]}.items():
                pids[name, interval_ms] = stack.enter_context(on_screen(command, folder))
        time.sleep(3)
        before = {key: cpu_s(pid) for key, pid in pids.items()}
        time.sleep(seconds)
        for (name, interval_ms), pid in pids.items():
            share = (cpu_s(pid) - before[name, interval_ms]) / seconds
            print(f"{name:6} every {interval_ms:4} ms: {share:.3%} of a core, {resident_kib(pid)} KiB")


def periods_with(hetmon: str, count: int, seconds: float) -> None:
    """Of the clients, 60% read the stream, 20% never read it, and 20% scrape ten times a second."""
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        recording = Path(folder, "run.jsonl")
        command = [hetmon, "--serve", "0", "-i", "100ms", "--record", str(recording)]
        server = stack.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        stack.callback(server.terminate)
        assert server.stderr
        port = int(server.stderr.readline().split(":")[-1].split("/")[0])
        readers = selectors.DefaultSelector()

        def ask(path: str) -> socket.socket:
            client = socket.create_connection(("127.0.0.1", port))
            client.sendall(f"GET {path} HTTP/1.0\r\n\r\n".encode())
            return client

        for _ in range(count // 5):
            stack.enter_context(ask("/stream"))
        for _ in range(count * 3 // 5):
            readers.register(stack.enter_context(ask("/stream")), selectors.EVENT_READ)
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            for scraper in [ask("/metrics") for _ in range(count // 5)]:
                with scraper, scraper.makefile("rb") as answer:
                    assert b"hetmon_device_info" in answer.read()
            for key, _ in readers.select(0):
                assert os.read(key.fd, 1 << 16)
            time.sleep(0.1)
        cost = f"{cpu_s(server.pid) / seconds:.2%} of a core, {resident_kib(server.pid)} KiB"
        events = map(json.loads, recording.read_text().splitlines()[:-1])
        times = [event["t_s"] for event in events if event.get("device") == "host"]
    periods = sorted(1e3 * (later - earlier) for earlier, later in pairwise(times))
    print(
        f"{count:3} clients: period {statistics.mean(periods):.2f} ms, longest {periods[-1]:.1f} ms; {cost}"
    )


def clients(hetmon: str, seconds: float) -> None:
    for count in (0, 100):
        periods_with(hetmon, count, seconds)


def write_long_run(out: Path, hours: float) -> None:
    """The demo's readings and marks, over and over."""
    demo = Path(__file__).parent.parent / "hetmon/demo.jsonl"
    events = [json.loads(line) for line in demo.read_text().splitlines()]
    start = next(index for index, event in enumerate(events) if event["event"] == "start")
    body = [event for event in events[start:] if event["event"] in ("power", "status", "mark")]
    length = body[-1]["t_s"] - events[start]["t_s"]
    with out.open("w") as file:
        file.writelines(json.dumps(event) + "\n" for event in events[: start + 1])
        for turn in range(int(hours * 3600 / length)):
            for event in body:
                moved = {**event, "t_s": event["t_s"] + turn * length}
                file.write(json.dumps(moved, separators=(",", ":")) + "\n")


def memory(hetmon: str, seconds: float) -> None:
    hours = 24
    with tempfile.TemporaryDirectory() as folder:
        recording = Path(folder, "day.jsonl")
        write_long_run(recording, hours)
        speed = str(hours * 3600 / seconds)
        with on_screen([hetmon, "--replay", str(recording), "--speed", speed], folder) as pid:
            for step in range(1, 9):
                time.sleep(seconds / 8)
                print(f"after {hours * step // 8:2} h: {resident_kib(pid)} KiB")


if __name__ == "__main__":
    benchmark = {"cpu": cpu, "clients": clients, "memory": memory}[sys.argv[2]]
    benchmark(os.path.abspath(sys.argv[1]), float(sys.argv[3]) if len(sys.argv) > 3 else 30)
