"""What each supported system ships."""

from __future__ import annotations

from typing import NamedTuple

_OLDEST_GLIBC = 17


class Board(NamedTuple):
    name: str
    python: str
    glibc: int
    """The minor version."""
    numpy: str
    """A release that the system's own extensions, such as picamera2's and the GPU runtime, can work with."""
    source: str
    """The camera of a kit whose config names none."""
    gpu: bool = False
    machine: str = "aarch64"

    def platforms(self) -> list[str]:
        """Wheel tags, best first. pip does not infer the older ones from the newest."""
        kinds = [f"manylinux_2_{minor}" for minor in range(self.glibc, _OLDEST_GLIBC - 1, -1)]
        return [f"{kind}_{self.machine}" for kind in (*kinds, "manylinux2014", "linux")]

    def markers(self) -> dict[str, str]:
        """The environment in which requirements' markers are judged."""
        return {
            "implementation_name": "cpython",
            "os_name": "posix",
            "platform_machine": self.machine,
            "platform_python_implementation": "CPython",
            "platform_system": "Linux",
            "python_full_version": f"{self.python}.2",
            "python_version": self.python,
            "sys_platform": "linux",
        }


BOARDS = {
    board.name: board
    for board in (
        Board("pi-bookworm", "3.11", 36, "1.24.2", "picamera2:0"),
        Board("pi-trixie", "3.13", 41, "2.2.4", "picamera2:0"),
        Board("jetpack6", "3.10", 35, "1.26.4", "csi:0", gpu=True),
        Board("jetpack7", "3.12", 39, "1.26.4", "csi:0", gpu=True),
    )
}
