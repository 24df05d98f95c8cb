"""The paper's three conditions on a kernel, and Mercer's, for any weights."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from faintsight.detectors.transient.kernel import response, similarity
from faintsight.detectors.transient.weights import KernelWeights

WIDTHS = st.floats(0.1, 100)
WEIGHTS = st.builds(KernelWeights, triangular=st.floats(0, 1), triangular_width=WIDTHS, laplacian_width=WIDTHS)
SEGMENTS = arrays(np.float64, (8, 5), elements=st.integers(-5000, 5000).map(lambda n: n / 100))
QUICK = settings(max_examples=60, deadline=None, database=None)


def gram(segments, weights):
    return similarity(segments[:, None] - segments, weights).mean(2)


@QUICK
@given(SEGMENTS, WEIGHTS)
def test_it_is_symmetric(segments, weights):
    np.testing.assert_array_equal(gram(segments, weights), gram(segments, weights).T)


@QUICK
@given(SEGMENTS, WEIGHTS)
def test_every_segment_is_as_like_itself_as_any_other_is(segments, weights):
    np.testing.assert_allclose(np.diag(gram(segments, weights)), 1)


@QUICK
@given(SEGMENTS, WEIGHTS)
def test_it_tells_different_segments_apart(segments, weights):
    different = (segments[:, None] != segments).any(2)
    np.testing.assert_array_equal(gram(segments, weights) < 1 - 1e-9, different)


@QUICK
@given(SEGMENTS, WEIGHTS)
def test_it_is_positive_semidefinite(segments, weights):
    assert np.linalg.eigvalsh(gram(segments, weights)).min() > -1e-9


def test_the_response_is_the_distance_between_delayed_segments():
    series = np.random.default_rng(0).standard_normal((30, 1)).astype(np.float32)
    weights = KernelWeights(length=3, delay=4, delays=1, smoothing=0, trend=0)
    segment, around = series[14:17, 0], (series[10:13, 0], series[18:21, 0])
    distance = np.mean([2 - 2 * similarity(segment - other, weights).mean() for other in around])
    unit = 0.1 / (2 - 2 * similarity(np.array(0.1), weights))
    np.testing.assert_allclose(response(series, weights)[15, 0], unit * distance, rtol=1e-4)


def test_a_second_pass_removes_a_slope_and_keeps_the_pulse():
    time = np.arange(60, dtype=np.float32)[:, None]
    series = 0.5 * time + 2 * np.exp(-0.5 * np.square(time - 30))
    once, twice = (response(series, KernelWeights(delays=1, smoothing=0, trend=0, passes=n))[:, 0] for n in (1, 2))
    assert once[10] > 1
    assert twice[10] < 0.01 < 0.2 < twice[24:37].max()
