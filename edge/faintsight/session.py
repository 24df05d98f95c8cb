"""One run from start to end: joins a source, a pipeline and sinks. `run` and the service both come here."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing

import msgspec

from faintsight import loop
from faintsight.bundle import Bundle
from faintsight.errors import log
from faintsight.health import Health
from faintsight.pipeline import Pipeline
from faintsight.progress import tracked
from faintsight.runtime import Networks
from faintsight.settings import Settings
from faintsight.sinks import Sink
from faintsight.sinks.udp import UdpSink
from faintsight.sources import Source
from faintsight.sources.cameras.feed import Feed
from faintsight.sources.pacing import paced
from faintsight.stopping import Stop
from faintsight.systemd import Watchdog

_SWITCH_SECONDS = 0.001
"""How long the loop may keep the interpreter from the capture thread. Python's 5 ms is a frame at 200 a second."""


def run(bundle: Bundle, settings: Settings, source: Source, outputs: Callable[[], Iterable[Sink]], stop: Stop) -> int:
    """Returns the exit status. `outputs` opens the sinks other than the link. All are closed, and the source too."""
    health, watchdog, networks = Health(), Watchdog(), Networks(bundle, settings)
    with source, ExitStack() as stack:
        pipeline = Pipeline(bundle, msgspec.structs.replace(settings, fps=source.fps), networks)
        frames = paced(source, stop) if settings.realtime and not source.live else source
        sinks = [stack.enter_context(closing(sink)) for sink in outputs()]
        provider = networks.provider
        health.parts += [lambda: {"provider": provider}, *source.figures]
        if source.feed:
            _attend(source.feed, health, stop, watchdog)
        if settings.link.udp:
            # First in line, so that no disk delays it.
            sinks.insert(0, stack.enter_context(closing(UdpSink(settings, health))))
        if source.feed and pipeline.needs_every_frame:
            source.feed.every_frame = True
            source.fps = source.feed.measure_fps() or source.fps
            pipeline = Pipeline(bundle, msgspec.structs.replace(settings, fps=source.fps), networks)
        if source.fps and pipeline.needs_every_frame:
            log.info("%g frames a second, from %s", source.fps, source.fps_origin)
        for note in pipeline.notes:
            log.info("%s", note)
        loop.run(tracked(frames, source.name, source.length), pipeline, sinks, health, stop, watchdog)
        watchdog.stopping()
    if bundle.manifest.curve:
        log.info("%s", bundle.manifest.curve.describe(pipeline.min_score))
    log.info("%s; provider %s", health.summary(), provider)
    source.raise_if_skipped()
    if source.feed and source.feed.stuck:
        # A normal exit would wait for the driver, or crash in it.
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(stop.exit_status)
    return stop.exit_status


def _attend(feed: Feed, health: Health, stop: Stop, watchdog: Watchdog) -> None:
    """Keeps the loop answering to signals, the heartbeat and systemd while it waits for the camera."""

    def keep_waiting() -> bool:
        # Silence makes systemd start a new process, which is all that can free a wedged driver.
        if not feed.wedged:
            watchdog.pulse(health.figures()["status"])
        return not stop.requested

    feed.keep_waiting = keep_waiting
    health.parts.append(feed.figures)
    sys.setswitchinterval(_SWITCH_SECONDS)
