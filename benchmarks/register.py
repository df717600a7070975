"""How long a register takes to import and to scan, and in how much memory, through the real commands."""

import argparse
import csv
import json
import os
import random
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, timedelta
from pathlib import Path

import psutil
import xlsxwriter

from opsconsole.launcher import servers
from opsconsole.launcher.home import open_home
from tests.servers import running
from tests.stack import Stack

HEADER = [
    *("Contract No", "Title", "Counterparty", "Department", "Start Date", "End Date", "Renewal Term"),
    *("Max Renewals", "Notice Period", "Notice Opens", "Receipt Days", "Calendar", "Notice Email", "Clause"),
]
RENEWALS = ["successive 1 year", "1 yıl", "2 successive 5 years", "6 months", "month-to-month", ""]
NOTICES = ["ninety (90) days", "30 days", "3 ay", "30 iş günü", "6 months", "60 gün"] * 8 + ["[***] days"]
CLAUSE = "Madde 12 ({}). Taraflardan biri süre bitiminden {} önce yazılı bildirim yapmazsa sözleşme kendiliğinden uzar."


def contracts(count: int) -> Iterator[list[str | int | date]]:
    """Every column is filled, and no two rows share a text."""
    chance = random.Random(7)
    for n in range(count):
        end, notice = date(2020, 1, 1) + timedelta(chance.randrange(4000)), chance.choice(NOTICES)
        renewal = chance.choice(RENEWALS)
        yield [
            *(f"SZL-{n:06}", f"Bakım ve destek sözleşmesi {n}", f"Tedarikçi {n} A.Ş.", f"Birim {n % 20}"),
            *(end - timedelta(chance.randrange(300, 1500)), end, renewal, 9 if renewal == "1 yıl" else ""),
            *(notice, chance.choice(["", "1 year"]), chance.randrange(4), chance.choice(["TR", "US", "GB-ENG", ""])),
            *(f"legal-{n}@example.com", CLAUSE.format(n, notice)),
        ]


def write_csv(path: Path, count: int) -> None:
    with path.open("w", encoding="cp1254", newline="") as file:
        writer = csv.writer(file, delimiter=";")
        writer.writerow(HEADER)
        for row in contracts(count):
            writer.writerow(f"{cell:%d.%m.%Y}" if isinstance(cell, date) else cell for cell in row)


def write_xlsx(path: Path, count: int) -> None:
    with xlsxwriter.Workbook(path, {"default_date_format": "dd.mm.yyyy", "strings_to_urls": False}) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, HEADER)
        for number, row in enumerate(contracts(count), 1):
            sheet.write_row(number, 0, row)


def timed(stack: Stack, label: str, *arguments: str | Path) -> str:
    """Start-up is included, and so is the memory of the process that reads a workbook. PostgreSQL's is not."""
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        before, started, peak = os.times(), time.perf_counter(), 0
        process = subprocess.Popen([*stack.program, *arguments], env=stack.env, stdout=out, stderr=errors)
        watched = psutil.Process(process.pid)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(each.memory_info().rss for each in (watched, *watched.children())))
            time.sleep(0.05)
        clock, cpu = time.perf_counter() - started, sum(os.times()[2:4]) - sum(before[2:4])
        out.seek(0), errors.seek(0)
        assert process.returncode == 0, errors.read()
        print(f"{label:34}{clock:6.1f} s {cpu:6.1f} s of CPU {peak / 1e6:5.0f} MB", flush=True)
        return out.read()


def measure(count: int, kind: str) -> list[dict[str, str]]:
    with tempfile.TemporaryDirectory(prefix="opsconsole-benchmark-") as directory:
        path = Path(directory, f"register.{kind}")
        {"csv": write_csv, "xlsx": write_xlsx}[kind](path, count)
        with running(servers.embedded(open_home(Path(directory, "servers")))) as urls:
            stack = Stack(directory, dict(urls))
            stack.run("deadlines")  # migrates
            label = f"{count:,} as {kind.upper()}"
            assert f"{count} created" in timed(stack, f"{label}, import", "import_contracts", path)
            assert f"{count} unchanged" in timed(stack, f"{label}, import again", "import_contracts", path)
            return json.loads(timed(stack, f"{label}, scan", "deadlines", "--json", "--today", "2027-01-04"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--contracts", type=int, nargs="+", default=[10_000, 100_000])
    for count in parser.parse_args().contracts:
        from_csv, from_xlsx = measure(count, "csv"), measure(count, "xlsx")
        assert from_csv == from_xlsx and len(from_csv) == count
        print(dict(Counter(row["status"] for row in from_csv)))


if __name__ == "__main__":
    main()
