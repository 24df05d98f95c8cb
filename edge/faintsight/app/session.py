"""One run from start to end: joins a source, a pipeline and sinks. `run` and the service both come here."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING

import cv2

from faintsight.app import loop
from faintsight.app.health import Health
from faintsight.app.systemd import Watchdog
from faintsight.core.errors import InputError, log, memory_for
from faintsight.core.progress import tracked
from faintsight.core.runs import Run
from faintsight.core.signals import Stop
from faintsight.files.output import Output
from faintsight.mapping.linking import with_tracks
from faintsight.models.bundle import Bundle
from faintsight.models.runtime import Networks
from faintsight.pipeline import Pipeline
from faintsight.settings import Settings
from faintsight.sinks import Sink
from faintsight.sources import Source
from faintsight.sources.cameras.feed import Feed
from faintsight.sources.pacing import pace

if TYPE_CHECKING:
    from faintsight.recording.recorder import Recorder

_SWITCH_SECONDS = 0.001
"""How long the loop may keep the interpreter from the capture thread. Python's 5 ms is a frame at 200 a second."""


def run(
    bundle: Bundle,
    settings: Settings,
    source: Source,
    outputs: Callable[[], Iterable[Sink]],
    stop: Stop,
    identity: Run | None = None,
    record_to: Path | None = None,
) -> int:
    """Returns the exit status. All sinks are closed, and the source too.

    `outputs` opens the sinks other than the link and the recorder. `record_to` is a folder for this run's recording
    alone, in place of a numbered one in `record.folder`; it replaces the one that is there.
    """
    cv2.setNumThreads(settings.threads)
    health, watchdog, networks = Health(), Watchdog(), Networks(bundle, settings)
    identity, recorder = identity or Run(), None
    with memory_for(source.name), source, ExitStack() as stack:
        pipeline = Pipeline(bundle, settings, networks)
        _drive(source, settings, stop)
        sinks = [stack.enter_context(closing(sink)) for sink in outputs()]
        provider = networks.provider
        health.parts += [lambda: {"provider": provider, **source.marks}, *source.metrics]
        if source.feed:
            _attend(source.feed, health, stop, watchdog)
        if settings.link.udp or settings.link.mavlink:
            from faintsight.link.outlets import open_links

            # First in line, so that no disk delays them.
            sinks[:0] = stack.enter_context(open_links(settings, health.metrics, identity, source.autopilot))
        stack.enter_context(_telling_of_failure(health))
        # This may wait for the camera, so the heartbeat must be going.
        reports = with_tracks(pipeline.reports(source), timed=bool(pipeline.settings.fps))
        if record_to or settings.record.folder:
            recorder = stack.enter_context(closing(_recorder(bundle, settings, source, identity, record_to)))
            sinks.append(recorder)
            health.parts.append(recorder.metrics)
        _announce(source, pipeline)
        for line in source.left_out:
            log.warning("left out: %s", line)
        loop.run(reports, sinks, health, watchdog, source.marks)
        watchdog.stopping()
    if recorder:
        log.info("%s", recorder.summary())
    if bundle.manifest.curve:
        log.info("%s", bundle.manifest.curve.describe(pipeline.min_score))
    log.info("%s; provider %s", health.summary(), provider)
    return _exit_status(source, stop)


@contextmanager
def _telling_of_failure(health: Health) -> Iterator[None]:
    """The last heartbeat of a run that dies must not look like that of a finished flight. It names no file."""
    try:
        yield
    except Exception as error:
        cause = error.cause if isinstance(error, InputError) else type(error).__name__
        health.parts.append(lambda: {"error": cause})
        raise


def _drive(source: Source, settings: Settings, stop: Stop) -> None:
    """Paces the frames, shows their progress, and ends them at a stop. A frame that was begun reaches every sink."""
    if settings.realtime and not source.live:
        pace(source, stop)
    source.wrap(lambda frames: tracked(frames, source.name, source.length))
    source.wrap(lambda frames: takewhile(lambda _: not stop.requested, frames))


def _announce(source: Source, pipeline: Pipeline) -> None:
    if source.fps and pipeline.needs_every_frame:
        log.info("%g frames a second, from %s", source.fps, source.fps_origin)
    for note in pipeline.notes:
        log.info("%s", note)


def _exit_status(source: Source, stop: Stop) -> int:
    source.raise_if_skipped()
    if source.feed and source.feed.stuck:
        # A normal exit would wait for the driver, or crash in it.
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(stop.exit_status)
    return stop.exit_status


def _recorder(bundle: Bundle, settings: Settings, source: Source, identity: Run, record_to: Path | None) -> Recorder:
    from faintsight.recording.provenance import heading_for
    from faintsight.recording.recorder import Recorder
    from faintsight.recording.retention import Retention

    root = record_to or Path(settings.record.folder).expanduser()
    retention = Retention(root, not record_to, settings.record.max_gb, source.live, overwrite=bool(record_to))
    name = source.name if source.feed else Path(source.name).name
    return Recorder(settings.record, retention, heading_for(bundle, settings, name, source.fps, identity.id))


def recording_output(settings: Settings, record_to: Path | None, live: bool) -> Output:
    """Only an earlier recording is in the way, and numbered runs never are. A camera's run waits for its disk."""
    if record_to:
        from faintsight.recording.retention import own_files

        return Output("--record", record_to, members="*.mcap", retried=live, in_the_way=own_files)
    folder = settings.record.folder and Path(settings.record.folder).expanduser()
    return Output("record.folder", folder, members="*/*.mcap", retried=live, in_the_way=lambda _: False)


def _attend(feed: Feed, health: Health, stop: Stop, watchdog: Watchdog) -> None:
    """Keeps the loop answering to signals, the heartbeat and systemd while it waits for the camera."""

    def keep_waiting() -> bool:
        # Silence makes systemd start a new process, which is all that can free a wedged driver.
        if not feed.wedged:
            watchdog.pulse(health.metrics()["status"])
        return not stop.requested

    feed.keep_waiting = keep_waiting
    health.parts.append(feed.metrics)
    sys.setswitchinterval(_SWITCH_SECONDS)
