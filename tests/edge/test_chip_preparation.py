import numpy as np
import pytest
import pywt
from scipy import ndimage

import faintsight
from chip_sets import phoenix, radar, radar_chip
from faintsight.classifier import filters
from faintsight.classifier.cutting import cut, middle
from faintsight.classifier.preparation import Preparation
from faintsight.classifier.rejection import Rejection
from faintsight.core.errors import InputError
from faintsight.files.folders import files_below
from faintsight.files.pictures import read_picture


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("shape", [(32, 32), (16, 40)])
def test_wavelet_matches_pywavelets(rng, shape):
    chip = radar(rng, [("bar", 10, 8)], shape)
    smooth, *details = pywt.wavedec2(chip, "db2", "periodization", level=2)
    limit = np.median(np.abs(details[-1][2])) / 0.6745 * np.sqrt(2 * np.log(chip.size))
    shrunk = [tuple(pywt.threshold(band, limit) for band in level) for level in details]
    expected = pywt.waverec2([smooth, *shrunk], "db2", "periodization")
    np.testing.assert_allclose(filters.wavelet(chip), expected, atol=1e-4)


def test_gaussian_and_median_match_scipy(rng):
    chip = radar(rng, [("bar", 10, 8)], (20, 24))
    np.testing.assert_allclose(filters.gaussian(chip), ndimage.gaussian_filter(chip, 1, mode="mirror"), atol=1e-4)
    assert np.array_equal(filters.median(chip), ndimage.median_filter(chip, 3, mode="nearest"))


@pytest.mark.parametrize("name", filters.FILTERS)
@pytest.mark.parametrize("shape", [(1, 1), (9, 31), (40, 40, 4)])
@pytest.mark.parametrize("colour", [False, True])
def test_any_chip_gives_the_model_its_shape(rng, name, shape, colour):
    steps = Preparation(anchor=(0, 1), window=(21, 30), colour=colour, tone="log", filter=name, longest=20)
    chip = rng.random(shape)
    chip.flat[0] = np.nan
    prepared = steps(chip)
    assert (prepared.shape, prepared.dtype) == ((3 if colour else 1, 14, 20), np.float32)
    assert np.isfinite(prepared).all()


def test_chips_are_cropped_and_padded_but_never_resized():
    chip = np.arange(36, dtype=np.uint8).reshape(6, 6)
    assert np.array_equal(cut(chip, *middle(chip), 2, 4, False), chip[2:4, 1:5])
    padded = cut(chip, *middle(chip), 8, 8, False)
    assert np.array_equal(padded[1:7, 1:7], chip)
    assert (padded[0] == 17.5).all()
    assert np.array_equal(cut(chip, 0, 5, 3, 3, False)[:2, 1:], chip[4:, :2])


@pytest.mark.parametrize("tone", ["log", "root", "linear"])
def test_gain_and_pixel_type_do_not_matter(rng, tone):
    steps = Preparation(anchor=(0, 0), window=(24, 24), tone=tone, longest=24)
    chip = radar_chip(rng, "bar")
    for other in chip.astype(np.uint16) * 200, chip / 1e4:
        np.testing.assert_allclose(steps(other), steps(chip), atol=1e-3)


def test_the_window_finds_the_object_from_its_end_but_not_from_beside_it(rng):
    scene = radar(rng, [("bar", 70, 40)], (90, 120))
    steps = Preparation(anchor=(0, 0), window=(24, 24), longest=24)
    assert steps.place(scene, (77, 42)) == pytest.approx((70, 40), abs=1)
    assert steps.place(scene, (84, 42)) == (84, 42)


@pytest.mark.parametrize("count", [20, 200, 5000])
def test_limit_loses_no_more_than_its_share(rng, count):
    fresh = rng.normal(size=20000)
    for share in 0.005, 0.1:
        lost = [np.mean(fresh > Rejection.measured(rng.normal(size=count)).limit(share)) for _ in range(100)]
        assert np.mean(lost) <= share
    assert np.mean(lost) > 0.03
    assert Rejection.measured(fresh).limit(0) == np.inf


def test_raw_mstar_is_a_picture_and_a_source(rng, tmp_path):
    magnitude = radar(rng, [], (12, 20))
    path = tmp_path / "HB03787.015"
    path.write_bytes(phoenix(magnitude))
    assert np.array_equal(read_picture(path), magnitude)
    for spec in path, tmp_path:
        (frame,) = faintsight.open_source(spec)
        assert np.array_equal(frame.pixels, magnitude)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda content: content[:-9], "cut off"),
        (lambda content: content[:-1] + b"\x01", "checksum"),
        (lambda content: content.replace(b"NumberOfRows", b"NumberOfCows"), "NumberOfRows"),
    ],
)
def test_damaged_mstar_is_refused(rng, tmp_path, damage, cause):
    (tmp_path / "a.000").write_bytes(damage(phoenix(radar(rng, [], (8, 8)))))
    with pytest.raises(InputError, match=cause):
        read_picture(tmp_path / "a.000")


def test_real_mstar_matches_its_published_picture(data):
    raw = read_picture(data / "formats/mstar-raw/T72_HB03787.015")
    picture = read_picture(data / "mstar3/train/T72/HB03787.015.jpeg")
    assert np.corrcoef(raw.ravel(), picture.ravel())[0, 1] > 0.9


def test_search_skips_litter_and_survives_a_loop_of_links(tmp_path):
    for name in "a/10.png", "a/b/2.png", "a/9.png", "a/.DS_Store", "Thumbs.db", ".git/x.png":
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "a/b/up").symlink_to(tmp_path)
    assert files_below(tmp_path) == [tmp_path / name for name in ("a/9.png", "a/10.png", "a/b/2.png")]
