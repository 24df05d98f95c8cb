"""What every source has in common."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from faintsight.core.errors import InputError, log, raise_if_unread
from faintsight.core.frame import Frame
from faintsight.sources.cameras.feed import Feed

if TYPE_CHECKING:
    from faintsight.geo.mavlink import Autopilot


@dataclass
class Source:
    """A stream of frames, read once, and what is known about it beforehand."""

    name: str
    """For messages. It holds no secrets."""
    frames: Generator[Frame, None, None]
    length: int | None = None
    """The number of frames, if known. It may be an estimate."""
    fps: float | None = None
    """None means unrelated stills."""
    fps_origin: str = "the file"
    live: bool = False
    files: list[Path] = field(default_factory=list)
    """All that it reads, or that belongs to its footage. No output may replace one."""
    skipped: list[InputError] = field(default_factory=list)
    """Files that could not be read and were passed over."""
    left_out: list[str] = field(default_factory=list)
    """A line for each kind of file in its folder that is not searched."""
    every_frame: bool = False
    """Its reader looks for movers, and has no use for unrelated stills."""
    feed: Feed | None = None
    """What runs a live camera."""
    autopilot: Autopilot | None = None
    """The connection that gives its poses."""
    wait_until: Callable[[float], object] = lambda _: None
    """While it is played in real time, this sleeps until a time of the monotonic clock."""
    recorded: bool = False
    """Its frames come from a recording, with the poses and UTC times that they had."""
    marks: dict[str, Any] = field(default_factory=dict)
    """Further keys for each of its reports and heartbeats."""
    metrics: list[Callable[[], dict[str, Any]]] = field(default_factory=list)
    """Each gives further metrics for the heartbeat. They are called from another thread."""

    def __iter__(self) -> Iterator[Frame]:
        return self.frames

    def wrap(self, through: Callable[[Iterator[Frame]], Iterable[Frame]]) -> None:
        """From now on, the frames pass through a function."""

        def wrapped(frames: Generator[Frame, None, None]) -> Generator[Frame, None, None]:
            with closing(frames):
                yield from through(frames)

        self.frames = wrapped(self.frames)

    def retime(self, fps: float) -> None:
        def timed(frame: Frame) -> Frame:
            frame.t = frame.index / fps
            return frame

        self.wrap(lambda frames: map(timed, frames))
        self.fps, self.fps_origin = fps, "--fps"

    def settle_rate(self, fps: float | None, every_frame: bool) -> float | None:
        """The rate for a reader that asks for `fps`, if for any. Call it before the first frame.

        For a reader that needs every frame, a camera queues them, and its true rate is measured.
        """
        self.every_frame = every_frame
        if self.feed and every_frame:
            self.feed.every_frame = True
            self.fps = self.feed.measure_fps() or fps or self.fps
            return self.fps
        if fps and fps != self.fps and not self.live:
            self.retime(fps)
        return fps or self.fps

    def close(self) -> None:
        self.frames.close()
        if self.feed:
            self.feed.close()

    def __enter__(self) -> Source:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def raise_if_live(self) -> None:
        """For callers that read to the end, which a camera does not have."""
        if self.live:
            raise InputError(self.name, "is a camera", "record some footage from it, and give that")

    def skip(self, error: InputError) -> None:
        """Names a file that cannot be read, or not all of it. The run goes on, and fails at its end."""
        log.warning("%s", error)
        self.skipped.append(error)

    def raise_if_skipped(self) -> None:
        raise_if_unread(self.name, self.skipped)
