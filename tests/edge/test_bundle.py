import json
import shutil

import msgspec
import pytest

from faintsight import InputError
from faintsight.app.check import verify
from faintsight.files.leftovers import numbered
from faintsight.files.output import check_free, staged
from faintsight.models.bundle import SHIPPED, open_bundle, shipped_names


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(SHIPPED / "point", tmp_path / "copy")


def edit(folder, change):
    manifest = json.loads((folder / "bundle.json").read_text("utf-8"))
    change(manifest)
    (folder / "bundle.json").write_text(json.dumps(manifest), "utf-8")


@pytest.mark.parametrize("name", shipped_names())
def test_shipped_bundles_are_small_lean_and_pass_their_check(name):
    bundle = open_bundle(name)
    assert sum(map(len, bundle.files.values())) < 5_000_000
    assert not bundle.manifest.extras
    assert bundle.manifest.trained_on
    assert any(bundle.manifest.check.expected)
    verify(bundle)


def test_saving_keeps_everything(tmp_path):
    bundle = open_bundle("point")
    bundle.save(tmp_path / "again")
    again = open_bundle(tmp_path / "again")
    assert (again.manifest, again.files) == (bundle.manifest, bundle.files)


@pytest.mark.parametrize(("int8", "field"), [(False, "expected"), (True, "expected_in_int8")])
def test_the_check_notices_another_result(int8, field):
    bundle, runtime = open_bundle("point"), [("a test", {"runtime.provider": "cpu", "runtime.int8": int8})]
    verify(bundle, runtime)
    moved = [[{**row, "x": row["x"] + 3} for row in rows] for rows in getattr(bundle.manifest.check, field)]
    with pytest.raises(InputError, match="another result"):
        verify(bundle.changed(check=msgspec.structs.replace(bundle.manifest.check, **{field: moved})), runtime)


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda b: (b / "verifier.onnx").write_bytes(b"x"), ["verifier.onnx", "SHA-256"]),
        (lambda b: (b / "verifier.onnx").unlink(), ["verifier.onnx", "damaged"]),
        (lambda b: (b / "bundle.json").write_text('{"format": 1, "ki'), ["bundle.json", "damaged"]),
        (lambda b: (b / "bundle.json").write_bytes(b""), ["bundle.json", "damaged"]),
        (lambda b: (b / "bundle.json").unlink(), ["has no bundle.json"]),
        (lambda b: (b / "bundle.json").write_text('{"format": 99}'), ["format 99", "upgrade"]),
        (lambda b: edit(b, lambda m: m["weights"].update(gate=0)), ["weights", "SHA-256"]),
        (lambda b: edit(b, lambda m: m.update(kind="sonar")), ["sonar"]),
        (lambda b: edit(b, lambda m: m.update(method="magic")), ["magic"]),
        (lambda b: edit(b, lambda m: m.update(labels=[])), ["labels"]),
        (lambda b: edit(b, lambda m: m["files"].update({"../secret": "0"})), ["files", "damaged"]),
        (lambda b: edit(b, lambda m: m["settings"].update({"link.udp": "127.0.0.1:9"})), ["may not set link.udp"]),
    ],
)
def test_damaged_bundles(cli, copy, damage, words):
    damage(copy)
    cli("run", copy, "sim:spots,frames=1").refused("copy", *words)


def test_an_unknown_name_lists_the_shipped_ones(cli):
    cli("run", "pont", "sim:spots").refused("pont", "point")


def test_a_failed_write_leaves_the_old_folder_and_no_litter(copy):
    with pytest.raises(KeyboardInterrupt), staged(copy) as folder:
        folder.mkdir()
        (folder / "half").write_text("written")
        raise KeyboardInterrupt
    assert [path.name for path in copy.parent.iterdir()] == ["copy"]
    assert open_bundle(copy).manifest.kind == "point"


def test_overwrite_replaces_only_our_own_folders(copy):
    check_free(copy, True, marker="bundle.json")
    with pytest.raises(InputError, match="not ours"):
        check_free(copy.parent, True, marker="bundle.json")
    assert numbered(copy).name == "copy-2"
