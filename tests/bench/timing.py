"""Times Python functions beside each other."""

import statistics
import time

ROUND_SECONDS = 0.3


def _typical_seconds(work):
    times = []
    end = time.perf_counter() + ROUND_SECONDS
    while (start := time.perf_counter()) < end or len(times) < 3:
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def medians(rounds, *works):
    """The median seconds of each, over interleaved rounds that follow one to warm up."""
    table = [[_typical_seconds(work) for work in works] for _ in range(rounds + 1)]
    return [statistics.median(column) for column in zip(*table[1:], strict=True)]
