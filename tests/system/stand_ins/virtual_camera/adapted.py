"""Runs faintsight with the real picamera2, adapted to libcamera's virtual camera. SIGUSR1 stalls the camera."""

import signal
import sys
from unittest import mock

for name in "kms", "pykms", "pidng", "pidng.camdefs", "pidng.core":
    sys.modules[name] = mock.MagicMock()

import picamera2  # noqa: E402
from picamera2.allocators import LibcameraAllocator  # noqa: E402

from faintsight.cli.main import main  # noqa: E402

opened = []


class Virtual(picamera2.Picamera2):
    """The virtual camera has no raw stream, and this kernel no DMA heap."""

    sensor_modes = ()

    def __init__(self, number):
        super().__init__(number)
        self.allocator = LibcameraAllocator(self.camera)
        opened.append(self)

    def _get_raw_modes(self):
        return [{"format": "NV12", "size": (640, 480)}]


def hold_every_buffer(*_):
    opened[-1].post_callback = lambda request: request.acquire()


picamera2.picamera2.DmaAllocator = mock.MagicMock()
picamera2.Picamera2 = Virtual
signal.signal(signal.SIGUSR1, hold_every_buffer)
sys.exit(main())
