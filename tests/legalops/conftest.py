import io
from datetime import UTC, datetime

import pytest
import time_machine
from django.core.management import call_command

HEADER = "number,title,group,end_date,renewal_term,notice_period,clause"
CLAUSE = "Madde 12. Taraflardan biri 90 gün önce\n  yazılı bildirim yapmazsa sözleşme bir yıl uzar."
ROWS = [
    f'SZL-2026-1842,Bakım sözleşmesi,Hukuk Operasyon,2027-02-28,1 yıl,90 gün,"{CLAUSE}"',
    "17/2026,Office lease,Hukuk Operasyon,2027-12-31,,[***],",
    "FIN-1,Loan,Finance,2027-12-31,,30 days,",
    "NOBODY-1,Stray,,2027-12-31,,30 days,",
]


@pytest.fixture
def import_rows(office, tmp_path):
    def import_rows(*rows, header=HEADER, options=()):
        path, out = tmp_path / "register.csv", io.StringIO()
        path.write_text("\n".join([header, *rows]), encoding="utf-8")
        call_command("import_contracts", path, *options, stdout=out)
        return out.getvalue()

    return import_rows


@pytest.fixture
def clock():
    """1 October 2026. The first contract's task is due on 20 November, and its notice by the 30th."""
    with time_machine.travel(datetime(2026, 10, 1, 12, tzinfo=UTC)) as clock:
        yield clock


@pytest.fixture
def register(clock, import_rows):
    return import_rows(*ROWS)
