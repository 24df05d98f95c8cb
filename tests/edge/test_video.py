"""Video as cameras, cards and networks leave it: damaged, interlaced, or changing its size."""

import itertools
import re
from contextlib import suppress
from fractions import Fraction

import av
import numpy as np
import pytest

from faintsight import InputError, load, open_source
from footage import SPOTS, encode, ser, spots, where
from fuzzing import damaged

COUNT = 120
GOP = {"g": "10"}


def numbered(number):
    """Noise, under a bar code of the frame's number."""
    pixels = np.random.default_rng(number).integers(100, 140, (48, 64), np.uint8)
    pixels[:16] = np.repeat([30 + 190 * (number >> bit & 1) for bit in range(8)], 8)
    return pixels


def number_of(frame):
    return sum(int(np.atleast_3d(frame.pixels)[8, 8 * bit + 4].mean() > 128) << bit for bit in range(8))


FRAMES = list(map(numbered, range(COUNT)))
KINDS = [
    ("a.mp4", "libx264"),
    ("a.mov", "libx265"),
    ("a.mkv", "libx264"),
    ("a.mkv", "libx265"),
    ("a.ts", "libx264"),
    ("a.ts", "mpeg2video"),
    ("a.avi", "mjpeg"),
    ("a.avi", "libx264"),
]


def read_all(path):
    frames = []
    try:
        frames.extend(open_source(path))
    except InputError as error:
        return frames, str(error)
    return frames, None


@pytest.mark.parametrize(("name", "codec"), KINDS)
def test_all_around_a_hole_is_read_under_its_own_number(tmp_path, name, codec):
    content = encode(path := tmp_path / name, FRAMES, codec, settings=GOP).read_bytes()
    assert [frame.index for frame in open_source(path)] == list(range(COUNT))
    start, size = len(content) // 3, len(content) // 5
    fillings = [bytes(size), np.random.default_rng(0).bytes(size)]
    if path.suffix in (".mkv", ".ts"):
        fillings.append(b"")
    for filling in fillings:
        path.write_bytes(content[:start] + filling + content[start + size :])
        frames, error = read_all(path)
        sound = [frame for frame in frames if not frame.damaged]
        assert name in error and "damaged" in error
        assert COUNT * 0.6 < len(sound) < COUNT * 0.9 and frames[-1].index == COUNT - 1
        assert [frame.index for frame in sound] == list(map(number_of, sound))
        assert [frame.t for frame in sound] == pytest.approx([frame.index / 25 for frame in sound], abs=0.002)


def test_a_hole_that_the_counter_of_a_transport_stream_misses(tmp_path):
    content = encode(path := tmp_path / "a.ts", [FRAMES[0] * 0] * COUNT, settings=GOP).read_bytes()
    for packets in range(20, 60):
        path.write_bytes(content[: 188 * 40] + bytes(188 * packets) + content[188 * (40 + packets) :])
        frames, error = read_all(path)
        assert "lost" in error and frames[-1].index == COUNT - 1


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.ts", "libx265"),
        ("a.m2ts", "libx264"),
        ("a.ts", "mpeg2video"),
        ("a.flv", "libx264"),
        ("a.mpg", "mpeg2video"),
        ("a.hevc", "libx265"),
        ("a.mjpeg", "mjpeg"),
    ],
)
def test_a_stream_that_ends_in_mid_packet_is_cut_off_but_one_with_a_trailer_is_not(tmp_path, name, codec):
    content = encode(path := tmp_path / name, FRAMES[:20], codec, settings=GOP).read_bytes()
    for end in range(len(content) // 2 + 1, len(content), len(content) // 20):
        path.write_bytes(content[:end])
        frames, error = read_all(path)
        assert frames and "cut off" in error, end
    if path.suffix in (".ts", ".m2ts", ".mpg"):
        path.write_bytes(content + b"LIGOGPSINFO" * 50)
        assert not read_all(path)[1]


@pytest.mark.parametrize(
    ("codec", "pixel_format", "settings"),
    [
        ("libx264", "yuv420p", {}),
        ("libx264", "yuvj420p", {}),
        ("ffv1", "gray", {}),
        ("ffv1", "yuv444p", {"color_range": "pc"}),
    ],
)
def test_video_without_colour_has_one_channel_with_the_levels_that_ffmpeg_gives(
    tmp_path, codec, pixel_format, settings
):
    ramp = np.tile(np.arange(250, dtype=np.uint8), (30, 1))
    with av.open(encode(tmp_path / "a.mkv", [ramp], codec, pixel_format, settings=settings)) as file:
        wanted = next(file.decode()).to_ndarray(format="bgr24")[..., 1]
    (frame,) = open_source(tmp_path / "a.mkv")
    assert frame.pixels.shape == ramp.shape and np.abs(frame.pixels.astype(int) - wanted).max() <= 1


def test_a_damaged_video_is_searched_to_its_end_and_named(cli, tmp_path):
    content = bytearray(encode(tmp_path / "a.mp4", FRAMES, settings=GOP).read_bytes())
    content[len(content) // 2 : len(content) // 2 + 1024] = bytes(1024)
    (tmp_path / "a.mp4").write_bytes(content)
    result = cli("run", "point", "a.mp4")
    assert result.status == 2 and re.search(r"a\.mp4: .* lost \([0-9]+", result.err.splitlines()[-1])
    assert result.lines[-1]["frame"] == COUNT - 1 > len(result.lines) - 1
    assert "damaged" in {line["status"] for line in result.lines}


@pytest.mark.parametrize(("name", "codec"), [*KINDS[:-1], ("a.flv", "libx264"), ("a.webm", "libvpx")])
def test_a_pause_and_longer_sound_are_no_damage(tmp_path, name, codec):
    times = [*range(15), *range(140, 155)]
    frames = list(open_source(encode(tmp_path / name, FRAMES[:30], codec, times=times, sound_seconds=12)))
    assert [(frame.index, frame.damaged) for frame in frames] == [(index, False) for index in range(30)]
    assert frames[15].t - frames[14].t == pytest.approx(126 / 25, abs=0.002)


def test_a_trimmed_copy_and_a_capture_from_mid_stream_are_sound(tmp_path):
    with av.open(encode(tmp_path / "a.mp4", FRAMES)) as whole, av.open(tmp_path / "b.mp4", "w") as trimmed:
        stream = trimmed.add_stream_from_template(whole.streams.video[0])
        for packet in itertools.islice(whole.demux(), COUNT):
            shift = round(Fraction(100, 25) / packet.time_base)
            packet.pts, packet.dts, packet.stream = packet.pts - shift, packet.dts - shift, stream
            trimmed.mux(packet)
    assert [(frame.index, number_of(frame)) for frame in open_source(tmp_path / "b.mp4")] == list(
        enumerate(range(100, COUNT))
    )
    content = encode(tmp_path / "a.ts", FRAMES, settings=GOP).read_bytes()
    (tmp_path / "a.ts").write_bytes(content[len(content) // 3 :])
    assert len(list(open_source(tmp_path / "a.ts"))) > COUNT // 2


@pytest.mark.parametrize("size", [(320, 256), (96, 128)])
def test_each_frame_keeps_its_own_size(tmp_path, size):
    parts = [spots([(40, 30)], 160, 128)] * 5, [spots([(80, 100)], *size)] * 5
    (tmp_path / "both.ts").write_bytes(b"".join(encode(tmp_path / "a.ts", part).read_bytes() for part in parts))
    reports = [report for _, report in load("point").reports(open_source(tmp_path / "both.ts"))]
    assert [where(report.detections) for report in reports] == [[(40, 30)]] * 5 + [[(80, 100)]] * 5
    assert [report.t for report in reports] == pytest.approx(np.arange(10) / 25)


def test_interlaced_video_is_searched_by_fields_and_each_object_comes_once(cli, tmp_path):
    frames = []
    for index in range(6):
        flash = [(250, 100)] * (index == 3)
        frames.append(spots([(20 + 12 * index, 60), (200, 30)], 320, 128, index))
        frames[-1][1::2] = spots([(26 + 12 * index, 60), (200, 30), *flash], 320, 128, index)[1::2]
    encode(tmp_path / "a.mp4", frames, settings={"flags": "+ildct+ilme", "crf": "4"})
    lines = cli("run", "point", "a.mp4", "--record", "flight").ok().lines
    wanted = [[(20 + 12 * index, 60), (200, 30), *[(250, 100)] * (index == 3)] for index in range(6)]
    assert [where(line["detections"]) for line in lines] == wanted
    assert [where(line["detections"]) for line in cli("run", "point", "flight").ok().lines] == wanted


def test_a_second_video_stream_is_named(tmp_path):
    with av.open(tmp_path / "a.mkv", "w") as file:
        for stream in [file.add_stream("mpeg4", rate=25, width=64, height=48) for _ in range(2)]:
            file.mux([*stream.encode(av.VideoFrame.from_ndarray(FRAMES[0], "gray")), *stream.encode()])
    assert "-map 0:1" in open_source(tmp_path / "a.mkv").left_out[0]


@pytest.mark.parametrize(("order", "flag"), [("<u2", 0), ("<u2", 1), (">u2", 0), (">u2", 1)])
def test_ser_has_its_own_byte_order_and_times_whatever_its_flag_says(tmp_path, order, flag):
    frames = [7000 + 3 * spots(SPOTS, seed=seed).astype(np.uint16) for seed in range(3)]
    (tmp_path / "a.ser").write_bytes(ser(frames, order, flag))
    source = open_source(tmp_path / "a.ser")
    assert source.fps == pytest.approx(100) and np.array_equal([frame.pixels for frame in source], frames)
    (tmp_path / "a.ser").write_bytes(ser(frames, order, flag, timed=False)[:-1])
    assert open_source(tmp_path / "a.ser").fps is None and "cut off after 2" in read_all(tmp_path / "a.ser")[1]


@pytest.mark.parametrize("stated", [0, 2])
def test_all_frames_of_a_ser_file_that_was_never_closed_are_read(tmp_path, stated):
    content = ser(FRAMES[:5], "<u2", 0, timed=False)
    (tmp_path / "a.ser").write_bytes(content[:38] + stated.to_bytes(4, "little") + content[42:-7])
    frames, error = read_all(tmp_path / "a.ser")
    assert np.array_equal([frame.pixels for frame in frames], FRAMES[:4]) and f"gives {stated} frames" in error


@pytest.mark.parametrize("name", ["a.ser", "a.mp4", "a.mkv", "a.ts", "a.avi"])
def test_any_damage_gives_frames_or_a_message(tmp_path, name):
    path, read = tmp_path / name, 0
    content = ser(FRAMES[:3], "<u2", 0) if name == "a.ser" else encode(path, FRAMES[:4], "mpeg4").read_bytes()
    for variant in damaged(content, 30, within=60 if name == "a.ser" else None):
        path.write_bytes(variant)
        with suppress(InputError):
            read += len(list(open_source(path)))
    assert read


@pytest.mark.parametrize(
    ("name", "words"), [("a.seq", ["FLIR", "flirpy"]), ("a.DNG", ["raw photo", "TIFF"]), ("a.xyz", [".xyz", "convert"])]
)
def test_a_format_that_is_not_read_is_named_and_not_called_damaged(cli, tmp_path, name, words):
    (tmp_path / name).write_bytes(b"FFF\0" + bytes(5000))
    assert "damaged" not in cli("run", "point", name).refused(name, *words).err.replace(tmp_path.name, "")


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        ("size-change/grows.ts", dict.fromkeys(range(10, 20), (250, 200))),
        ("size-change/narrows.ts", dict.fromkeys(range(10, 20), (200, 120))),
        ("size-change/triples.ts", dict.fromkeys(range(10, 20), (400, 300))),
        ("interlaced-fast/a.mp4", {index: (20 + 12 * index, 60) for index in range(20)}),
        ("ser/flag0.ser", {index: (30 + 2 * index, 40) for index in range(6)}),
        ("ser/flag1.ser", {index: (30 + 2 * index, 40) for index in range(6)}),
    ],
)
def test_the_collected_videos(cli, data, name, wanted):
    lines = cli("run", "point", data / "faults" / name).ok().lines
    assert [where(lines[index]["detections"]) for index in wanted] == [[place] for place in wanted.values()]
