"""Formats that OpenCV does not read, or would cut to 8 bits, and the limits on all pictures."""

import os
import struct
import subprocess
import sys
import zlib

import av
import numpy as np
import pytest
from astropy.io import fits

from faintsight import InputError, open_source
from faintsight.files.pictures import encode_picture, read_header, read_picture

CUBE = np.random.default_rng(0).integers(0, 4096, (5, 40, 48), np.uint16)
RAMP = np.tile((20000 + 64 * np.arange(256)).astype(np.uint16), (64, 1))


def pixels_of(path):
    return np.array([frame.pixels for frame in open_source(path)])


@pytest.mark.parametrize(
    ("name", "units", "wanted"),
    [
        ("cube.fits", lambda: [fits.PrimaryHDU(CUBE * 16)], CUBE * 16),
        ("one.FIT", lambda: [fits.PrimaryHDU(CUBE[None, :1] / 7)], CUBE[:1] / 7),
        ("packed.fits.fz", lambda: [fits.PrimaryHDU(), fits.CompImageHDU(CUBE)], CUBE),
        ("series.fits", lambda: [fits.PrimaryHDU(CUBE[0]), *map(fits.ImageHDU, CUBE[1:])], CUBE),
        ("chips.fits", lambda: [fits.PrimaryHDU(), *(fits.ImageHDU(CUBE[n], name=f"CCD{n}") for n in range(5))], CUBE),
        (
            "errors.fits",
            lambda: [fits.PrimaryHDU(), fits.ImageHDU(CUBE[0], name="SCI"), fits.ImageHDU(CUBE[1], name="ERR")],
            CUBE[:1],
        ),
    ],
)
def test_fits_keeps_its_counts(tmp_path, name, units, wanted):
    fits.HDUList(units()).writeto(tmp_path / name)
    for source in tmp_path / name, tmp_path:
        read = pixels_of(source)
        assert read.dtype == wanted.dtype
        assert np.array_equal(read, wanted)


def test_damaged_fits_is_named(cli, tmp_path):
    fits.writeto(tmp_path / "a.fits", CUBE)
    content = (tmp_path / "a.fits").read_bytes()
    for damaged in content[:-9000], content[:1000], b"words" * 1000, content.replace(b"NAXIS1 ", b"NAXES1 "):
        (tmp_path / "a.fits").write_bytes(damaged)
        cli("run", "point", "a.fits").refused("a.fits", "cut off or damaged")


def packed(values):
    pairs = values.reshape(-1, 2).astype(np.uint32)
    return (pairs[:, 0] << 12 | pairs[:, 1]).astype(">u4").view(np.uint8).reshape(-1, 4)[:, 1:].tobytes()


def cih(bits):
    fields = {"Record Rate(fps)": 2000, "Original Total Frame": 99, "Total Frame": 5, "Save Step": 4}
    fields |= {"Image Width": 48, "Image Height": 40, "Color Bit": bits, "Comment Text": "\x83e\x83X"}
    return "".join(f"{key} : {value}\r\n" for key, value in fields.items()).encode("latin-1")


def cihx(bits):
    return (
        b"CIHX\0\xff<cih><recordInfo><recordRate>2000</recordRate></recordInfo>"
        b"<frameInfo><totalFrame>5</totalFrame><skipFrame>4</skipFrame></frameInfo><imageDataInfo>"
        b"<resolution><width>48</width><height>40</height></resolution><colorInfo><bit>%d</bit></colorInfo>"
        b"</imageDataInfo></cih>\0\xfe" % bits
    )


@pytest.mark.parametrize("header", [cih, cihx])
@pytest.mark.parametrize(
    ("bits", "content", "wanted"),
    [
        (12, packed(CUBE), CUBE),
        (16, CUBE.astype("<u2").tobytes(), CUBE),
        (48, (CUBE[..., None] * [1, 2, 3]).astype("<u2").tobytes(), CUBE[..., None] * [3, 2, 1]),
    ],
    ids=["12", "16", "48"],
)
def test_photron_keeps_its_counts_and_its_rate(tmp_path, header, bits, content, wanted):
    (tmp_path / f"a.{header.__name__}").write_bytes(header(bits))
    (tmp_path / "a.mraw").write_bytes(content)
    for path in tmp_path.iterdir():
        assert np.array_equal(pixels_of(path), wanted)
        assert [frame.t for frame in open_source(path)] == pytest.approx(np.arange(5) / 500)


def test_damaged_photron_is_named(tmp_path):
    (tmp_path / "a.mraw").write_bytes(CUBE.tobytes()[:-1])
    with pytest.raises(InputError, match=r"no a\.cih beside it"):
        open_source(tmp_path / "a.mraw")
    for header, cause in (cih(16), "cut off after 4 of 5"), (cih(10), "10 bits"), (b"words", "Image Width"):
        (tmp_path / "a.cih").write_bytes(header)
        with pytest.raises(InputError, match=cause):
            pixels_of(tmp_path / "a.mraw")


def video(path, codec, pixel_format, rotation=0):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=25)
        (stream.height, stream.width), stream.pix_fmt = RAMP.shape, pixel_format
        if rotation:
            stream.set_display_rotation(rotation)
        for _ in range(3):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(RAMP, "gray16le")))
        container.mux(stream.encode())
    return path


@pytest.mark.parametrize(
    ("name", "codec", "pixel_format"),
    [
        ("a.mp4", "libx264", "yuv420p10le"),
        ("a.mov", "prores_ks", "yuv422p10le"),
        ("a.mkv", "ffv1", "gray12le"),
        ("a.mov", "png", "rgb48be"),
    ],
)
def test_deep_video_keeps_more_than_8_bits(tmp_path, name, codec, pixel_format):
    frames = list(open_source(video(tmp_path / name, codec, pixel_format)))
    assert [frame.t for frame in frames] == pytest.approx([0, 0.04, 0.08])
    row = np.atleast_3d(frames[0].pixels)[32, :, 0]
    # The ramp spans 64 levels of 8 bits.
    assert len(np.unique(row)) > 150
    assert np.abs(row - RAMP[0].astype(int)).max() < 400


def test_deep_colour_is_in_opencvs_order(tmp_path):
    red = np.zeros((16, 16, 3), np.uint16) + np.uint16([50000, 1, 2])
    with av.open(str(tmp_path / "a.mov"), "w") as container:
        stream = container.add_stream("png", rate=25, width=16, height=16, pix_fmt="rgb48be")
        container.mux([*stream.encode(av.VideoFrame.from_ndarray(red, "rgb48le")), *stream.encode()])
    assert np.array_equal(pixels_of(tmp_path / "a.mov")[0], red[..., ::-1])


def test_deep_video_is_turned_as_other_video_is(tmp_path):
    deep, plain = (pixels_of(video(tmp_path / f"{f}.mp4", "libx264", f, 90)) for f in ("yuv420p10le", "yuv422p"))
    assert (deep.dtype, plain.dtype, deep.shape) == (np.uint16, np.uint8, (3, 256, 64, 3))
    assert np.abs(deep / 257 - plain[..., None]).mean() < 3


def test_a_kit_without_the_video_reader_says_so(tmp_path):
    code = "import sys; sys.modules['av'] = None; from faintsight.cli.main import main; sys.exit(main())"
    words = ["run", "point", str(video(tmp_path / "a.mp4", "libx264", "yuv420p10le"))]
    result = subprocess.run([sys.executable, "-c", code, *words], capture_output=True, text=True)
    assert (result.returncode, "needs av" in result.stderr) == (2, True)


def test_a_picture_over_the_limit_is_refused_by_its_header(cli, tmp_path, monkeypatch):
    png = bytearray(encode_picture(CUBE[0]))
    png[16:24] = struct.pack(">II", 30000, 20000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    (tmp_path / "a.png").write_bytes(png)
    (tmp_path / "a.pgm").write_bytes(b"P5 30000 20000 255 " + bytes(100))
    (tmp_path / "a.cih").write_bytes(cih(16).replace(b": 48", b": 30000").replace(b": 40", b": 20000"))
    (tmp_path / "a.mraw").write_bytes(b"0")
    np.lib.format.open_memmap(tmp_path / "a.npy", "w+", np.uint8, (1, 2, 40000))
    fits.writeto(tmp_path / "a.fits", np.zeros((2, 40000), np.uint8))
    for name in "a.png", "a.pgm", "a.mraw", "a.npy", "a.fits":
        cli("run", "point", name).refused(name, "over the limit of 250 megapixels")
    os.truncate(tmp_path / "a.png", 50_000_000)
    monkeypatch.setattr(type(tmp_path), "read_bytes", lambda path: pytest.fail(f"{path} was read whole"))
    with pytest.raises(InputError, match="250 megapixels"):
        read_picture(tmp_path / "a.png")


@pytest.mark.parametrize(
    ("name", "frames", "dtype", "levels"),
    [
        ("allsky.FITS", 1, np.int16, 256),
        ("radiometric.tiff", 1, np.uint16, 256),
        ("photron/data_showcase.cih", 75, np.uint8, 100),
        ("mstar-raw/T72_HB03787.015", 1, np.float32, 256),
    ],
)
def test_the_published_files_run_at_their_own_depth(cli, data, name, frames, dtype, levels):
    pixels = pixels_of(data / "formats" / name)
    assert (len(pixels), pixels.dtype) == (frames, dtype)
    assert len(np.unique(pixels)) > levels
    assert len(cli("run", "point", data / "formats" / name).ok().lines) == frames


def test_pillow_s_lower_limit_does_not_hold_for_a_large_png(tmp_path, monkeypatch):
    monkeypatch.setattr("PIL.Image.MAX_IMAGE_PIXELS", 100)
    monkeypatch.setattr("faintsight.files.pictures._QUICKLY_READ", 0)
    (tmp_path / "a.png").write_bytes(encode_picture(RAMP))
    assert np.array_equal(read_picture(tmp_path / "a.png"), RAMP)
    assert read_header(tmp_path / "a.png") == (*RAMP.shape[::-1], 1)
