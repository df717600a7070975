"""What the whole stack costs with default settings: a warm start, and memory and CPU while it is idle. Linux only."""

import argparse
import json
import os
import signal
import statistics
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil
import requests

from tests.stack import Stack

TARGETS = {"warm_start_seconds": 10, "idle_megabytes": 500, "idle_percent_of_a_core": 2}
SETTLE_SECONDS = 5
VISITS = 20  # enough for each web process to have loaded the pages


def start(stack: Stack) -> tuple[float, float]:
    """Seconds until `Ready at`, by the clock and in CPU time. On a busy machine only the second says much."""
    began = time.monotonic()
    stack.start()
    return time.monotonic() - began, cpu_seconds(stack).total()


def idle(stack: Stack, seconds: float) -> tuple[Counter[str], Counter[str]]:
    """Each role's proportional set size in megabytes, and its share of a core in percent."""
    for _ in range(VISITS):
        requests.get(stack.url, timeout=60).raise_for_status()
    time.sleep(SETTLE_SECONDS)
    began, before = time.monotonic(), cpu_seconds(stack)
    time.sleep(seconds)
    used, elapsed = cpu_seconds(stack) - before, time.monotonic() - began
    megabytes = Counter[str]()
    for role, process in processes(stack):
        megabytes[role] += process.memory_full_info().pss / 1e6
    return megabytes, Counter({role: 100 * used[role] / elapsed for role in megabytes})


def cpu_seconds(stack: Stack) -> Counter[str]:
    """With the children that have ended, such as the one that migrates."""
    seconds = Counter[str]()
    for role, process in processes(stack):
        times = process.cpu_times()
        seconds[role] += times.user + times.system + times.children_user + times.children_system
    return seconds


def processes(stack: Stack) -> list[tuple[str, psutil.Process]]:
    roles = {pid: role for role, pid in stack.pids.items()}
    return [(roles.get(each.pid) or roles.get(each.ppid(), "launcher"), each) for each in stack.processes()]


def measure(directory: Path, starts: int, idle_seconds: float) -> dict:
    stack, warm = Stack(directory), []
    try:
        first, _ = start(stack)
        for _ in range(starts):
            stack.stop(signal.SIGINT)
            warm.append(start(stack))
        megabytes, percent = idle(stack, idle_seconds)
    finally:
        stack.stop()
    return {
        "first_start_seconds": round(first, 1),
        "warm_start_seconds": round(statistics.median(clock for clock, _ in warm), 1),
        "warm_start_cpu_seconds": round(statistics.median(cpu for _, cpu in warm), 1),
        "idle_megabytes": round(megabytes.total()),
        "idle_percent_of_a_core": round(percent.total(), 2),
        "megabytes_by_role": {role: round(each) for role, each in megabytes.most_common()},
        "percent_by_role": {role: round(each, 2) for role, each in percent.most_common()},
        "cores": os.process_cpu_count(),
        "load_average": round(os.getloadavg()[0], 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--starts", type=int, default=3, help="warm starts, of which the median is given")
    parser.add_argument("--idle-seconds", type=float, default=60)
    options = parser.parse_args()
    if options.starts < 1 or options.idle_seconds <= 0:
        parser.error("--starts and --idle-seconds must be positive")
    with tempfile.TemporaryDirectory() as directory:
        figures = measure(Path(directory), options.starts, options.idle_seconds)
    print(json.dumps(figures, indent=2))
    if missed := [f"{name} is not under {most}" for name, most in TARGETS.items() if figures[name] >= most]:
        sys.exit("; ".join(missed))


if __name__ == "__main__":
    main()
