"""What wrapping `true` costs, beside GNU time and perf: python benchmarks/start_up.py HETTIME"""

import os
import sys
import time
from statistics import median, quantiles

WRAPPERS = {
    "none": [],
    "GNU time": ["/usr/bin/time"],
    "hettime": [sys.argv[1], "--"],
    "perf stat": ["perf", "stat"],
}
QUIET = [(os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0)]

times: dict[str, list[float]] = {name: [] for name in WRAPPERS}
# Interleaved, so that other load falls on all alike.
for _ in range(500):
    for name, wrapper in WRAPPERS.items():
        command = [*wrapper, "true"]
        began = time.perf_counter()
        os.waitpid(os.posix_spawnp(command[0], command, os.environ, file_actions=QUIET), 0)
        times[name].append((time.perf_counter() - began) * 1e3)
for name, values in times.items():
    print(f"{name:10} median {median(values):.2f} ms, first decile {quantiles(values, n=10)[0]:.2f} ms")
