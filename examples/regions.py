"""PYTHONPATH=python hettime -- python3 examples/regions.py"""

import hettime


@hettime.region("load")
def load() -> list[int]:
    return list(range(2_000_000))


numbers = load()
for _ in range(3):
    with hettime.region("solve"):
        sum(number * number for number in numbers)
