"""Runs the checks in their order, prints the findings, and saves them."""

from __future__ import annotations

import os
import platform
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from faintsight.app.doctor import Finding, board, cameras, disk, links, picture, read, software, vehicle
from faintsight.app.doctor.trial import Trial, try_out
from faintsight.app.timing import time_in_own_process
from faintsight.core.errors import InputError, log, printable
from faintsight.core.redaction import redact
from faintsight.files.output import write_file
from faintsight.geo.mavlink import Autopilot
from faintsight.models.bundle import Bundle, open_bundle, settings_for, shipped_names
from faintsight.recording.provenance import RECORDED, release
from faintsight.settings import Settings
from faintsight.settings.files import value_of

SECONDS = 8.0
_BENCH_SIZE, _MOST_BENCH_SECONDS = (640, 512), 3.0


class Flight(NamedTuple):
    """What is to fly."""

    bundle: Bundle
    settings: Settings
    name: str
    """The bundle's, for people."""


def check_up(flight: Flight | None, seconds: float = SECONDS, save: Path | None = None) -> None:
    """Raises at the end if there is a problem. Without a flight, it opens no camera and no connection."""
    findings: list[Finding] = []
    timings: dict[str, Any] = {}
    for finding in _examine(flight, seconds, timings):
        findings.append(finding := finding._replace(seen=printable(redact(finding.seen))))
        print(f"{finding.verdict:<8}{finding.topic:<11}{finding.seen}", flush=True)
        if finding.remedy:
            print(f"{'':<19}remedy: {printable(finding.remedy)}", flush=True)
    if save:
        _save(save, flight, findings, timings | {"shipped": _bench(flight, min(seconds, _MOST_BENCH_SECONDS))})
        print(f"saved in {printable(str(save))}")
    if problems := dict.fromkeys(finding.topic for finding in findings if finding.verdict == "PROBLEM"):
        raise InputError("doctor", f"found problems with {', '.join(problems)}", "see their remedies")


def _examine(flight: Flight | None, seconds: float, timings: dict[str, Any]) -> Iterator[Finding]:
    yield from software.examine()
    yield from cameras.examine(expected=not flight)
    if flight:
        yield from _rehearse(flight, seconds, timings)
    # Last, since a weak supply shows under load.
    yield from board.examine()


def _rehearse(flight: Flight, seconds: float, timings: dict[str, Any]) -> Iterator[Finding]:
    settings, monitor, trial = flight.settings, None, Trial()
    with ExitStack() as stack:
        try:
            if settings.geo.mavlink:
                monitor = vehicle.Monitor(stack.enter_context(closing(Autopilot(settings.geo))))
        except InputError as error:
            yield Finding("autopilot", f"{error.subject}: {error.cause}", error.remedy)
        if settings.camera.source:
            trial = try_out(flight.bundle, settings, seconds)
            yield from picture.examine(trial, settings, flight.name)
        else:
            yield Finding("camera", "the config names none", "set camera.source, such as picamera2:0")
        if monitor:
            time.sleep(max(monitor.started + seconds - time.monotonic(), 0))
        if monitor or not settings.geo.mavlink:
            yield from vehicle.examine(monitor, settings.geo, trial.pose)
        yield from links.examine(settings.link, monitor)
        speed = disk.write_speed(settings.record)
        yield from disk.examine(settings.record, trial, speed)
    timings |= {
        "camera": trial.speed,
        "disk_mb_a_second": round(speed, 1) if speed and settings.record.folder else None,
    }


def _bench(flight: Flight | None, seconds: float) -> list[Any]:
    """The same simulated frames on every board, so that boards can be compared."""
    own = (
        {"threads": flight.settings.threads, "runtime": msgspec.to_builtins(flight.settings.runtime)} if flight else {}
    )
    timings = []
    for name in shipped_names():
        try:
            settings = settings_for(open_bundle(name), [("doctor", own)])
            timings.append(time_in_own_process(name, settings, _BENCH_SIZE, seconds))
        # A runtime that is broken must not cost the findings that say so.
        except Exception as error:
            log.warning("%s could not be timed: %s", name, error)
    return timings


def _save(path: Path, flight: Flight | None, findings: list[Finding], timings: dict[str, Any]) -> None:
    """It is meant to be sent to strangers, so it holds no position, picture, password or key."""
    values = {key: value_of(flight.settings, key) for key in RECORDED} if flight else {}
    content = {
        "v": 1,
        "faintsight": release(),
        "machine": {
            "model": read("proc/device-tree/model") or None,
            "system": platform.platform(),
            "cores": os.cpu_count(),
        },
        "bundle": flight and flight.name,
        "settings": {key: value for key, value in values.items() if value != value_of(Settings(), key)},
        "findings": [
            {"verdict": each.verdict.lower(), "topic": each.topic, "seen": each.seen, "remedy": each.remedy}
            for each in findings
        ],
        "timings": timings,
    }
    write_file(path, msgspec.json.format(msgspec.json.encode(content)) + b"\n")
