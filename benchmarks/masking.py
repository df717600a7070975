"""What masking adds to an audit entry, and that its time grows in step with the text."""

import hashlib
import os
import secrets
import time
from collections.abc import Callable
from typing import Any

import django
import msgspec

ENTRIES = 5000
AWKWARD = {"digits": "7", "groups": "4111 ", "IBAN starts": "TR33 ", "token starts": "eyJ-", "prose": "Madde 12, "}


def microseconds(work: Callable[[Any], object], inputs: list[Any]) -> float:
    """CPU time for each input, in the best of three rounds."""
    rounds = []
    for _ in range(3):
        start = time.process_time()
        for each in inputs:
            work(each)
        rounds.append(time.process_time() - start)
    return min(rounds) / len(inputs) * 1e6


def proposal(number: int, rationale: str) -> dict[str, Any]:
    return {
        "by": "billing-agent",
        "key": f"invoice-{number}",
        "tool": "pay_invoice",
        "arguments": {"invoice": f"F-2027-{number}", "amount": "1250.00"},
        "rationale": rationale,
        "digest": hashlib.sha256(str(number).encode()).hexdigest(),
    }


def main() -> None:
    os.environ.setdefault("OPSCONSOLE_SECRET", secrets.token_hex(32))
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "opsconsole.settings")
    django.setup()
    from audit import masking, sensitive_patterns

    kinds = {
        "a change of state": [{"by": "worker", "policy": "automatic", "result": None}] * ENTRIES,
        "a proposal": [proposal(n, "It falls due on Friday, and matches the order.") for n in range(ENTRIES)],
        "a proposal with an IBAN": [proposal(n, "To TR33 0006 1005 1978 6457 8413 26.") for n in range(ENTRIES)],
    }
    for name, entries in kinds.items():
        added = microseconds(masking.stored, entries) - microseconds(msgspec.json.encode, entries)
        print(f"{name}: {added:.1f} µs more an entry")
    for name, piece in AWKWARD.items():
        times = [
            microseconds(sensitive_patterns.masked, [piece * (size // len(piece))]) / 1000 for size in (10_000, 100_000)
        ]
        print(f"{name}: {times[0]:.1f} ms for 10 kB, {times[1]:.1f} ms for 100 kB")


if __name__ == "__main__":
    main()
