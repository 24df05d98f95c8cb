"""Damaged footage, masks, tables and tracks give a usable result or one short message, and never a warning."""

import io
import json

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from faintsight import InputError, Track, open_source
from faintsight.core.scaling import check_pixels
from faintsight.files.painting import read_painted
from faintsight.files.table import read_table
from faintsight.files.track_files import FORMATS, read_tracks
from footage import encode, ser, spots
from fuzzing import altered, corrupted, damaged

pytestmark = pytest.mark.filterwarnings("error")

GREY = spots([(10, 10)], 32, 32)
COLOUR = cv2.applyColorMap(GREY, cv2.COLORMAP_JET)
COUNTS = 7000 + cv2.resize(spots([(10, 10), (25, 20)], 40, 32), (160, 128)).astype("<u2")
TRACK = Track("a1", 3, "=bird", 0.9, 4, 0.0, 1.5, 45, 10.0, 20.0, 3.0, 3.0, utc=1.7e9, lat=47.0, lon=8.0, radius=5.0)


def outcomes(path, content, variants, read):
    """What `read` gives for the sound file and for each variant that it accepts. Some must be refused."""
    results, variants = [], list(variants)
    for variant in content, *variants:
        path.write_bytes(variant)
        try:
            results.append(read(path))
        except InputError as error:
            assert variant is not content and path.name in str(error) and len(str(error)) < 600, error
    assert len(results) <= len(variants)
    return results


def frames_of(path):
    frames = list(open_source(path))
    for frame in frames:
        check_pixels(frame.pixels)
        assert 0 <= frame.t < np.inf and (frame.counts is None or frame.counts.shape == frame.pixels.shape[:2])
    assert frames and [frame.index for frame in frames] == list(range(len(frames)))
    return frames


def saved(pixels, kind, **options):
    exif, file = Image.Exif(), io.BytesIO()
    exif[0x0112], exif[0x8769], exif[0x8825] = 3, {0xA404: 1.0}, {1: "N", 2: (47, 0, 0), 3: "E", 4: (8, 0, 0)}
    Image.fromarray(pixels).save(file, kind, exif=exif, **options)
    return file.getvalue()


@pytest.mark.parametrize(
    ("pixels", "options"),
    [
        (GREY, {"tile": (16, 16), "compression": "zlib", "bigtiff": True}),
        (GREY, {"colormap": np.tile(np.arange(256, dtype=np.uint16) << 8, (3, 1))}),
        (GREY.astype(np.float32), {"extratags": [(42113, "s", 0, "80", True), (274, "H", 1, 6, True)]}),
        (np.dstack([COLOUR, GREY]), {"extrasamples": ["unassalpha"], "compression": "lzw"}),
        (COLOUR, {"compression": "jpeg"}),
        (np.stack([GREY] * 5), {"imagej": True, "truncate": True}),
    ],
    ids=["tiles", "palette", "no-data", "alpha", "jpeg", "imagej"],
)
def test_tiff(tmp_path, pixels, options):
    tifffile.imwrite(path := tmp_path / "a.tif", pixels, **options)
    outcomes(path, content := path.read_bytes(), corrupted(content, 40, within=300), frames_of)


@pytest.mark.parametrize("kind", ["jpeg", "png", "webp", "bmp"])
def test_a_photo_with_exif(tmp_path, kind):
    content = saved(COLOUR, kind)
    sound, *others = outcomes(tmp_path / f"a.{kind}", content, corrupted(content, 40), frames_of)
    if kind == "png":
        # It has checksums. Only the turn may be lost, with a damaged EXIF.
        assert all(np.array_equal(np.sort(each[0].pixels, None), np.sort(sound[0].pixels, None)) for each in others)


def test_a_radiometric_photo(tmp_path):
    segment = b"\xff\xe3" + (COUNTS.nbytes + 2).to_bytes(2, "big") + COUNTS.tobytes()
    plain = saved((COUNTS - 7000).astype(np.uint8), "jpeg")
    variants = (each.replace(b"\xff\xdb", segment + b"\xff\xdb", 1) for each in corrupted(plain, 40, within=400))
    sound, *_ = outcomes(tmp_path / "a.jpg", plain.replace(b"\xff\xdb", segment + b"\xff\xdb", 1), variants, frames_of)
    assert np.array_equal(sound[0].counts, COUNTS[::-1, ::-1]) and sound[0].pose.lat == 47


def test_ser_gives_its_own_pixels_or_a_message(tmp_path):
    content = ser([GREY] * 3, "<u2", 0)
    for frames in outcomes(tmp_path / "a.ser", content, corrupted(content, 60, within=42), frames_of):
        assert [frame.pixels.shape[:2] for frame in frames] == [GREY.shape] * 3


@pytest.mark.parametrize(
    ("name", "codec"), [("a.hevc", "libx265"), ("a.flv", "libx264"), ("a.mpg", "mpeg2video"), ("a.mjpeg", "mjpeg")]
)
def test_a_stream(tmp_path, name, codec):
    content = encode(tmp_path / name, [spots([], 32, 32, seed) for seed in range(6)], codec).read_bytes()
    outcomes(tmp_path / name, content, corrupted(content, 25), frames_of)


@pytest.mark.parametrize("kind", ["png", "tiff"])
def test_a_painted_layer(tmp_path, kind):
    paint = 255 * (GREY > 100).astype(np.uint8)
    Image.fromarray(np.dstack([paint] * 4)).save(path := tmp_path / f"a.{kind}")
    for mask in outcomes(path, content := path.read_bytes(), corrupted(content, 40, within=200), read_painted):
        assert mask.dtype == bool and mask.ndim == 2


def test_a_table(tmp_path):
    def numbers(path):
        rows = read_table(path, {"x": [], "y": []})
        return [row.number(column) for row in rows for column in "xy"]

    content = b'My flight\nx (px);y;note\n1,5;2;"a;b"\n1 200,25;-3e2;\n'
    sound, *others = outcomes(tmp_path / "a.csv", content, damaged(content, 80), numbers)
    assert sound == [1.5, 2, 1200.25, -300] and all(np.isfinite(each).all() for each in others)


@pytest.mark.parametrize("suffix", [".csv", ".geojson", ".jsonl"])
def test_a_file_of_tracks_can_be_written_again(tmp_path, suffix):
    content = FORMATS[suffix].encode([TRACK])
    variants = [*damaged(content, 60), content.replace(b"0.9", b"nan")]
    if suffix != ".csv":
        variants += [json.dumps(one).encode() for one in altered(json.loads(content), 60)]
    sound, *others = outcomes(tmp_path / f"a{suffix}", content, variants, read_tracks)
    assert sound == [TRACK]
    for tracks in others:
        (again := tmp_path / "again.geojson").write_bytes(FORMATS[".geojson"].encode(tracks))
        assert len(read_tracks(again)) == len(tracks)
