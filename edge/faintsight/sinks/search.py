"""The coverage and the report of a run."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

from faintsight.core.errors import log
from faintsight.core.finds import Find
from faintsight.core.frame import Frame
from faintsight.core.repeater import Repeater
from faintsight.core.report import Report
from faintsight.files.output import Output, write_file
from faintsight.mapping.exports import check_names, coverage_file
from faintsight.mapping.report import alerts, report_of, totals
from faintsight.mapping.search import Search
from faintsight.sinks.tracks import REST

_TURN_SECONDS = 10.0


def search_outputs(coverage: str | None, report: str | None) -> list[Output]:
    check_names(coverage=coverage, report=report)
    return [Output("--coverage", coverage), Output("--report", report)]


def write_search(search: Search, finds: Sequence[Find], coverage: str | None, report: str | None) -> None:
    if coverage:
        write_file(Path(coverage), coverage_file(coverage, search))
    if report:
        write_file(Path(report), report_of(search, finds))


def log_totals(search: Search, finds: Sequence[Find]) -> None:
    log.info("%s", " ".join([f"{totals(search, finds)}.", *alerts(search, finds)]))


class SearchFiles:
    """With a `live` source, a thread writes them again every ten seconds, since a flight often ends with a power cut.

    `left_out` gives a line for each part of the footage that was not searched.
    """

    def __init__(
        self,
        search: Search,
        coverage: str | None,
        report: str | None,
        left_out: Callable[[], Iterable[str]],
        live: bool,
    ) -> None:
        self._search, self._coverage, self._report, self._left_out = search, coverage, report, left_out
        self._live = live
        self._writer = Repeater(
            self._write_so_far, partial(log.warning, "%s; writing is tried again"), _TURN_SECONDS, REST
        )

    def write(self, frame: Frame, report: Report) -> None:
        (self._search.add if self._report else self._search.note)(frame, report)
        if self._live:
            self._writer.start()

    def close(self) -> None:
        if not self._search.frames:
            return
        self._writer.stop()
        self._search.end()
        notes = [f"The run ended early: {error}"] if (error := sys.exc_info()[1]) else []
        log_totals(self._search, self._write(*notes))

    def _write(self, *notes: str) -> list[Find]:
        self._search.notes, finds = [*notes, *self._left_out()], self._search.finds()
        write_search(self._search, finds, self._coverage, self._report)
        return finds

    def _write_so_far(self) -> None:
        self._write("The run had not ended when this was written")
