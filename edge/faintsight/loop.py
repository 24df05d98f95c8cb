"""The loop: frames in, reports out."""

from __future__ import annotations

import itertools
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from faintsight.frame import Frame
from faintsight.health import Health
from faintsight.pipeline import Pipeline
from faintsight.sinks import Sink
from faintsight.stopping import Stop
from faintsight.systemd import Watchdog


def run(
    frames: Iterable[Frame],
    pipeline: Pipeline,
    sinks: Sequence[Sink],
    health: Health,
    stop: Stop,
    watchdog: Watchdog | None = None,
    marks: Mapping[str, Any] | None = None,
) -> None:
    """Runs until the frames end or a stop is requested. A frame that was begun reaches every sink.

    `marks` are further keys for every report.
    """
    for frame, report in pipeline.reports(itertools.takewhile(lambda _: not stop.requested, frames)):
        report.extra.update(marks or {})
        health.count(report, time.monotonic() - frame.captured)
        for sink in sinks:
            sink.write(frame, report)
        if watchdog:
            watchdog.pulse(report.status)
