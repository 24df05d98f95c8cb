import numpy as np
import onnx
import onnxruntime
import pytest

from faintsight.models.bundle import open_bundle
from faintsight_export import quantising
from faintsight_export.graphs import from_torch
from faintsight_export.rewriting import (
    with_channels_last_in_float,
    with_head_as_product,
    with_pixels_paired,
    with_shortcuts_folded,
)
from faintsight_train.region.fine_tuning import networks_of
from figures import ground, with_figures

IN_FLOAT = ["/stem/", "/head/"]


@pytest.fixture(scope="module")
def proposer():
    return from_torch(networks_of(open_bundle("aerial-thermal")).proposer, {"tile": (1, 1, 64, 96)}, ["maps", "seen"])


@pytest.fixture(scope="module")
def feeds():
    pictures = (with_figures(ground(96, 64, seed), [(20 + 7 * seed, 30)]) for seed in range(8))
    return [{"tile": ((pixels - np.median(pixels)) / 60).astype(np.float32)[None, None]} for pixels in pictures]


def maps(graph, feeds):
    session = onnxruntime.InferenceSession(graph)
    return np.array([session.run(["maps"], feed)[0] for feed in feeds])


def count(graph, operator):
    return sum(node.op_type == operator for node in onnx.load_from_string(graph).graph.node)


def test_folded_shortcuts_give_the_same_maps(proposer, feeds):
    folded = with_shortcuts_folded(proposer)
    assert (count(proposer, "Add"), count(folded, "Add")) == (10, 3)
    assert np.allclose(maps(folded, feeds), maps(proposer, feeds), atol=1e-4)


@pytest.mark.parametrize(
    "rewrite", [with_pixels_paired, with_channels_last_in_float, lambda graph: with_head_as_product(graph, "maps")]
)
def test_a_rewritten_int8_graph_gives_the_same_maps(proposer, feeds, rewrite):
    int8 = quantising.quantised(with_shortcuts_folded(proposer), feeds, IN_FLOAT)
    rewritten = rewrite(int8)
    assert count(rewritten, "Transpose") > count(int8, "Transpose")
    assert np.allclose(maps(rewritten, feeds), maps(int8, feeds), atol=1e-4)


def test_the_errors_of_rounding_cancel_in_each_kernel_and_filter(proposer, feeds):
    exact, int8 = (
        {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in onnx.load_from_string(graph).graph.initializer}
        for graph in (proposer, quantising.quantised(proposer, feeds, IN_FLOAT))
    )
    name = "by8.1.inner.0.weight"
    errors = int8[f"{name}_quantized"] - exact[name] / int8[f"{name}_scale"][:, None, None, None]
    assert np.abs(errors).max() < 1 and np.abs(int8[f"{name}_quantized"]).max() <= 64
    assert np.abs(errors.sum((2, 3))).mean() < 0.3
    assert np.abs(errors.sum((1, 2, 3))).mean() < 0.4
