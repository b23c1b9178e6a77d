"""The time and memory of reports on large recordings: python benchmarks/reports.py HETTIME

The recordings are made here, at the pace and in the form that a real H200's has.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Event = dict[str, Any]
REAL = Path(__file__).parent.parent / "meter/tests/traces/h200-bursts.jsonl"
HEADER, SETUP, *REST = map(json.loads, REAL.read_text().splitlines())
STATUS = {event["device"]: event for event in REST if event["event"] == "status"}


def events(host: str, seconds: int, cards: int, regions_per_s: int) -> Iterator[Event]:
    chance = random.Random(1)
    card, cpu = SETUP["devices"]
    ids = [f"gpu{index}" for index in range(cards)]
    devices = [card | {"id": name, "uuid": name} for name in ids] + [cpu]
    yield HEADER
    yield SETUP | {"machine": SETUP["machine"] | {"host": host}, "devices": devices}
    yield {"event": "start", "t_s": 0.0, "unix_s": 1.8e9}
    for second in range(seconds + 2):
        for index in range(2 * regions_per_s if second < seconds else 0):
            mark = {"edge": ("begin", "end")[index % 2], "name": "step", "pid": 1, "tid": 1}
            yield {"event": "mark", "t_s": round(second + index / 2 / regions_per_s, 9), **mark}
        if second == seconds + 1:
            yield {"event": "stop", "t_s": float(seconds), "exit_code": 0}
        for name in ids:
            ages = [round(0.99 - index / 50 - chance.random() / 2e3, 6) for index in range(50)]
            watts = [round(chance.gauss(600, 3), 3) for _ in ages]
            yield {"event": "power", "t_s": float(second), "device": name, "age_s": ages, "power_w": watts}
            if second % 120 == 0 or second == seconds + 1:
                counter = {"read_s": 0.003, "counter_j": 600.0 * second}
                yield {"event": "energy", "t_s": float(second), "device": name, **counter}
            if second % 2 == 0:
                yield STATUS["gpu0"] | {"t_s": float(second), "device": name}
        yield STATUS["host"] | {"t_s": float(second)}
    yield {"event": "end"}


def write(path: str, recording: Iterator[Event]) -> str:
    with open(path, "w") as file:
        file.writelines(json.dumps(event, separators=(",", ":")) + "\n" for event in recording)
    return path


def report(title: str, *arguments: str) -> None:
    began = time.monotonic()
    command = ["/usr/bin/time", "-f", "%U + %S s of CPU, %M KiB", sys.argv[1], "-o", os.devnull]
    used = subprocess.run([*command, "--report", *arguments], stderr=subprocess.PIPE, text=True, check=True)
    print(f"{title}: {time.monotonic() - began:.2f} s, {used.stderr.strip()}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        report("24 hours of one GPU", write(f"{folder}/a", events("n", 86400, 1, 0)))
        report("24 hours of one GPU, a region a second", write(f"{folder}/a", events("n", 86400, 1, 1)))
        report("3 hours of eight GPUs", write(f"{folder}/a", events("n", 10800, 8, 0)))
        for seconds in (100, 1000):
            path = write(f"{folder}/a", events("n", seconds, 1, 1000))
            report(f"{seconds},000 regions", path)
            report(f"{seconds},000 regions, each in JSON", path, "--json", f"{folder}/a.json")
        nodes = [write(f"{folder}/n{node}", events(f"n{node}", 60, 1, 1)) for node in range(1000)]
        report("a minute on each of 1,000 nodes", *nodes)
