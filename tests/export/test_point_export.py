import msgspec
import onnx
import pytest
import torch

from faintsight.app.check import verify
from faintsight.models.bundle import Card, open_bundle
from faintsight_export.kinds import point
from faintsight_train.model import Model
from faintsight_train.nets.frozen import load_from_bundle, weights_bytes
from faintsight_train.point.verifier import WEIGHTS, Verifier
from helpers import scene


@pytest.fixture
def model(tmp_path):
    """The shipped bundle, turned back into a model."""
    shipped = open_bundle("point")
    net = load_from_bundle(Verifier(), shipped, "verifier.onnx")
    card = msgspec.convert(msgspec.to_builtins(shipped.manifest), Card)
    Model(card, [scene(ground=0.3)[0]], {WEIGHTS: weights_bytes(net)}).save(tmp_path / "model")
    return tmp_path / "model"


def test_the_bundle_is_portable_and_holds_no_pickle(cli, model, tmp_path):
    cli("export", model, "-o", "bundle").ok()
    assert sorted(path.name for path in (tmp_path / "bundle").iterdir()) == [
        "bundle.json",
        "check.npy",
        "verifier.int8.onnx",
        "verifier.onnx",
    ]
    graph = onnx.load(tmp_path / "bundle/verifier.onnx")
    assert (graph.ir_version, [entry.version for entry in graph.opset_import]) == (8, [17])
    assert all(side.dim_value for value in graph.graph.input for side in value.type.tensor_type.shape.dim)
    assert b".py" not in graph.SerializeToString()[:2000]
    verify(open_bundle("bundle"))
    cli("export", model, "-o", "bundle").refused("--overwrite")
    cli("export", model, "-o", "bundle", "--overwrite").ok()


def test_nothing_is_written_if_they_disagree(cli, model, tmp_path, monkeypatch):
    honest = point.from_torch

    def drifting(net, *rest):
        with torch.no_grad():
            net.head[-1].bias[0] += 0.3
        return honest(net, *rest)

    monkeypatch.setattr(point, "from_torch", drifting)
    cli("export", model, "-o", "bundle").refused("disagrees")
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


@pytest.mark.parametrize("name", ["model.json", "samples.npz", WEIGHTS])
def test_a_damaged_model(cli, model, name):
    (model / name).write_bytes((model / name).read_bytes()[:100])
    cli("export", model, "-o", "bundle").refused(name, "train")
