"""The ledger of a sync: the pages and rows expected and completed, for each partition."""

from collections import defaultdict
from dataclasses import dataclass

from django.db.models import Count

from opsconsole.tools import Json

from .models import Page, Partition, Sync


@dataclass(frozen=True, slots=True)
class Line:
    partition: Partition
    rows: int
    pages_expected: int  # a lower bound, until the source has given a total or its last page
    pages_done: int
    calls: int
    absent: list[Page]

    @property
    def failed(self) -> list[Page]:
        return [page for page in self.absent if page.state == Page.State.FAILED]

    @property
    def complete(self) -> bool:
        return not self.absent and not self.partition.problem

    @property
    def unknown(self) -> bool:
        """Whether nothing of it has come, not even its length."""
        return not self.pages_done and self.partition.expected is None


def lines(sync: Sync) -> list[Line]:
    pages = defaultdict(list)
    for page in Page.objects.filter(partition__sync=sync).defer("position").order_by("number"):
        pages[page.partition_id].append(page)
    found = []
    for partition in sync.partitions.annotate(made=Count("calls")).order_by("pk"):
        own = pages[partition.pk]
        absent = [page for page in own if page.state != Page.State.DONE]
        rows = sum(page.rows for page in own)
        found.append(Line(partition, rows, len(own), len(own) - len(absent), partition.made, absent))
    return found


def totals(found: list[Line]) -> Json:
    return {
        name: sum(getattr(line, name) for line in found) for name in ("rows", "pages_expected", "pages_done", "calls")
    }


def summary(sync: Sync) -> Json:
    """In `missing`, a page of None stands for the partition as a whole."""
    found, first = lines(sync), sync.connector.first_page
    missing = []
    for line in found:
        gaps: list[tuple[int | None, str]] = [(page.number + first, page.problem) for page in line.absent]
        if line.unknown:
            gaps = [(None, problem) for _, problem in gaps[:1]]
        if line.partition.problem:
            gaps.append((None, line.partition.problem))
        missing += [
            {"partition": line.partition.name, "page": page, "reason": reason or "not fetched yet"}
            for page, reason in gaps
        ]
    return {"complete": sync.state == Sync.State.COMPLETE, **totals(found), "missing": missing}
