"""Each case is a process of its own, with the watchdog's times cut short."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

START = """
import asyncio, io, os, re, sys, threading, time
from opsconsole import watchdog
from opsconsole.store.timeouts import Connection
watchdog.TIMER_SECONDS, watchdog.QUIET_SECONDS, watchdog.REWIND_SECONDS = 1.5, 0.5, 0.1
watchdog.start()
sys.stderr = io.StringIO()
"""
ON_A_LOOP = "loop = asyncio.new_event_loop(); watchdog.watch_loop(loop); loop.run_until_complete({})"
STUCK = {
    "native code holds the interpreter": "time.sleep(0.5); re.match('(a+)+$', 'a' * 60 + '!')",
    "a watched thread waits for ever": "with watchdog.watched(0.5): threading.Event().wait()",
    "the event loop is blocked": "async def block(): time.sleep(60)\n" + ON_A_LOOP.format("block()"),
}
ALIVE = {
    "the work has ended": "with watchdog.watched(0.5): pass\ntime.sleep(3)",
    "the event loop is idle": ON_A_LOOP.format("asyncio.sleep(3)"),
    "the database is slow": (
        "with watchdog.watched(0.5): Connection.connect(os.environ['DATABASE_URL']).execute('SELECT pg_sleep(3)')"
    ),
}


def run(case):
    return subprocess.run([sys.executable, "-c", START + case], capture_output=True, text=True, timeout=50)


@pytest.mark.parametrize(("cases", "status"), [(STUCK, 1), (ALIVE, 0)], ids=["stuck", "alive"])
def test_only_a_stuck_process_ends_and_it_says_where_it_stood(db, cases, status):
    with ThreadPoolExecutor() as threads:
        for name, done in zip(cases, threads.map(run, cases.values()), strict=True):
            assert (name, done.returncode, "Timeout (" in done.stderr) == (name, status, bool(status)), done.stderr
