"""The error of short GPU regions against long runs of the same work, beside Zeus's.

    PYTHONPATH=python hettime --json run.json -- python benchmarks/gpu_accuracy.py work bursts.csv
    python benchmarks/gpu_accuracy.py score bursts.csv run.json

The work needs PyTorch, nvidia-ml-py and zeus.
"""

import csv
import json
import random
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from statistics import mean

ROUNDS = 2
REFERENCE_S = 3.0
ISOLATED_S = [0.01] * 6 + [0.05] * 4 + [0.2] * 3
BACK_TO_BACK = ["compute", "light", "memory", "mixed"] * 4


def works() -> dict[str, Callable[[], object]]:
    import torch

    a, b, product = (torch.randn(4096, 4096, device="cuda") for _ in range(3))
    x, y, total = (torch.randn(1 << 28, device="cuda") for _ in range(3))
    rows = x[: 1 << 22].view(8, -1)
    return {
        "compute": lambda: torch.mm(a, b, out=product),
        "memory": lambda: torch.add(x, y, out=total),
        "light": lambda: torch.cumsum(rows, 1),
        "mixed": lambda: (torch.mm(a, b, out=product), [torch.cumsum(rows, 1) for _ in range(3)]),
    }


def work(path: str) -> None:
    import pynvml
    from zeus.monitor import ZeusMonitor

    import hettime

    steps, zeus = works(), ZeusMonitor(gpu_indices=[0], cpu_indices=[])
    card = pynvml.nvmlDeviceGetHandleByIndex(0)
    rows: list[list[object]] = [["work", "repeats", "kind", "reference_j", "zeus_j"]]

    def repeat(name: str, repeats: int) -> float:
        with hettime.region(name):
            start = time.monotonic()
            for _ in range(repeats):
                steps[name]()
        return time.monotonic() - start

    def next_step() -> tuple[float, float]:
        before = pynvml.nvmlDeviceGetTotalEnergyConsumption(card)
        while (after := pynvml.nvmlDeviceGetTotalEnergyConsumption(card)) == before:
            pass
        return time.monotonic(), after / 1e3

    def reference(name: str) -> None:
        """From the counter alone, between two of its steps, less the idle time around the work."""
        repeats = round(REFERENCE_S / step_s[name])
        first = next_step()
        busy_s = repeat(name, repeats)
        time.sleep(0.1)
        last, later = next_step(), next_step()
        idle_j = (later[1] - last[1]) / 0.1 * (last[0] - first[0] - busy_s)
        rows.append([name, repeats, "reference", last[1] - first[1] - idle_j, ""])

    step_s = {}
    for name, repeats in [(name, repeats) for repeats in (10, 200) for name in steps] + [("compute", 1500)]:
        step_s[name] = repeat(name, repeats) / repeats
        rows.append([name, repeats, "warm-up", "", ""])
    chance = random.Random(1)
    for _ in range(ROUNDS):
        for name in steps:
            time.sleep(0.2)
            reference(name)
            for length in chance.sample(ISOLATED_S, len(ISOLATED_S)) if name != "light" else []:
                time.sleep(chance.uniform(0.25, 0.35))
                repeats = round(length / step_s[name])
                zeus.begin_window("burst")
                repeat(name, repeats)
                rows.append(
                    [name, repeats, f"{length * 1e3:.0f} ms", "", zeus.end_window("burst").total_energy]
                )
        for name in BACK_TO_BACK:
            repeats = round(0.1 / step_s[name])
            repeat(name, repeats)
            rows.append([name, repeats, "back to back", "", ""])
    with open(path, "w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


def score(bursts_path: str, json_path: str) -> None:
    with open(bursts_path) as table, open(json_path) as results:
        bursts, run = list(csv.DictReader(table)), json.load(results)["runs"][0]
    references = defaultdict(list)
    for burst in (burst for burst in bursts if burst["reference_j"]):
        references[burst["work"]].append(float(burst["reference_j"]) / int(burst["repeats"]))
    groups = defaultdict(list)
    for burst, region in zip(bursts, run["regions"], strict=True):
        truth = mean(references[burst["work"]]) * int(burst["repeats"])
        zeus = abs(float(burst["zeus_j"] or "nan") / truth - 1)
        figures = (region["energy_j"] / truth - 1, region["energy_error_j"] / truth, zeus)
        if burst["kind"] != "warm-up":
            groups[burst["kind"], burst["work"]].append(figures)
        if burst["kind"] not in ("warm-up", "reference"):
            groups["all", "short"].append(figures)
    print(f"{'':22}   n   error    bias   bound covered    Zeus")
    for (kind, name), group in sorted(groups.items()):
        errors, bounds, zeus_errors = zip(*group, strict=True)
        covered = [abs(error) <= bound for error, bound, _ in group]
        means = [mean(values) for values in (map(abs, errors), errors, bounds, covered, zeus_errors)]
        print(f"{kind:13}{name:9}{len(group):4}" + "".join(f"{value:8.1%}" for value in means))
    parts = sum(region["energy_j"] for region in run["regions"]) + run["unmarked"]["energy_j"]
    print(f"regions and the rest: {parts:.1f} J; the run: {run['energy_j']:.1f} J")


if __name__ == "__main__":
    if sys.argv[1] == "work":
        work(sys.argv[2])
    else:
        score(*sys.argv[2:4])
