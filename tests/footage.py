"""Pictures and videos with spots at known places."""

from fractions import Fraction

import av
import numpy as np

SPOTS = [(40, 30), (70, 95), (120, 50)]


def spots(places=SPOTS, width=160, height=128, seed=0):
    rows, columns = np.mgrid[:height, :width]
    pixels = np.random.default_rng(seed).normal(80, 2, (height, width))
    for x, y in places:
        pixels += 70 * np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / 4)
    return pixels.round().astype(np.uint8)


def where(detections):
    return sorted((round(row["x"]), round(row["y"])) for row in detections)


def encode(
    path, frames, codec="libx264", pixel_format=None, times=None, rate=25, settings=None, sound_seconds=0, **options
):
    """`settings` are the encoder's, and `options` the container's."""
    with av.open(str(path), "w", options=options) as container:
        quiet = {"x265-params": "log-level=none:pools=none:frame-threads=1:info=0"} if codec == "libx265" else {}
        stream = container.add_stream(codec, rate=rate, options={"crf": "18", **quiet, **(settings or {})})
        stream.height, stream.width = frames[0].shape
        stream.pix_fmt = pixel_format or ("yuvj420p" if codec == "mjpeg" else "yuv420p")
        stream.time_base, stream.thread_count = Fraction(1, rate), 1
        if sound_seconds:
            sound = container.add_stream("libopus" if path.suffix == ".webm" else "aac", rate=8000, layout="mono")
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * sound_seconds), np.float32), "flt", "mono")
            silence.sample_rate, silence.pts = 8000, 0
            container.mux([*sound.encode(silence), *sound.encode()])
        for index, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(pixels, "gray" if pixels.dtype == np.uint8 else "gray16le")
            frame.pts = times[index] if times else index
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def ser(frames, order, flag, timed=True):
    numbers = np.array([0, 0, flag, *frames[0].shape[::-1], 16, len(frames)], "<i4")
    times = (6 * 10**17 + 100_000 * np.arange(len(frames) * timed)).astype("<i8")
    return b"LUCAM-RECORDER" + numbers.tobytes() + bytes(136) + np.array(frames, order).tobytes() + times.tobytes()
