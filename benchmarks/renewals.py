"""The renewal agent's scan, its proposals, voiding and the staff pages, over a large register."""

import argparse
import subprocess
import tempfile
from pathlib import Path

from benchmarks.register import write_csv
from opsconsole.launcher import servers
from opsconsole.launcher.home import open_home
from tests.servers import running
from tests.stack import Stack

TIMINGS = "from benchmarks.renewal_timings import run; run()"


def measure(count: int) -> None:
    with tempfile.TemporaryDirectory(prefix="opsconsole-benchmark-") as directory:
        write_csv(path := Path(directory, "register.csv"), count)
        with running(servers.embedded(open_home(Path(directory, "servers")))) as urls:
            stack = Stack(directory, dict(urls) | {"PYTHONPATH": str(Path(__file__).parents[1])})
            subprocess.run([*stack.program, "import_contracts", path], env=stack.env, check=True, capture_output=True)
            print(f"{count:,} contracts", flush=True)
            subprocess.run([*stack.program, "shell", "--no-imports", "-c", TIMINGS], env=stack.env, check=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--contracts", type=int, nargs="+", default=[10_000, 100_000])
    for each in parser.parse_args().contracts:
        measure(each)
