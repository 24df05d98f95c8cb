"""The lasting format of a model: a folder with bundle.json and the files that it lists."""

from __future__ import annotations

import hashlib
import io
import itertools
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError
from typing import Annotated, Any, TypeVar

import msgspec
import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.errors import InputError, blame
from faintsight.files.limits import LARGE_FILE, TABLE_FILE, check_bytes
from faintsight.files.output import staged
from faintsight.models.curve import Curve
from faintsight.settings import Layer, Settings, bundle_layer, resolve

FORMAT = 1
MANIFEST = "bundle.json"
SHIPPED = Path(__file__).parents[1] / "bundles"
DAMAGED = "the bundle is damaged: copy or export it again"

_T = TypeVar("_T")
_FileName = Annotated[str, msgspec.Meta(pattern=r"^\w[\w.-]*$")]


class Card(msgspec.Struct, kw_only=True):
    """What a fitted model and its bundle both say about themselves."""

    kind: str
    method: str
    labels: Annotated[list[str], msgspec.Meta(min_length=1)]
    settings: dict[str, Any] = {}
    """The bundle's own defaults, which the user's settings override."""
    trained_on: list[str] = []
    scores: dict[str, float] = {}
    extras: list[str] = []
    """Extras of this package that the bundle needs on the board."""
    weights: dict[str, Any] = {}
    curve: Curve | None = None

    @property
    def uses_colour(self) -> bool:
        return bool(self.weights.get("colour"))

    @property
    def thermal_only(self) -> bool:
        """It was trained for any thermal camera, and for nothing else."""
        return bool(self.weights.get("thermal"))


class Site(msgspec.Struct, frozen=True):
    """The camera that a bundle was calibrated for."""

    height: int
    width: int
    dtype: str


class Check(msgspec.Struct, frozen=True):
    """What the bundle gives for its stored input."""

    settings: dict[str, Any]
    expected: list[list[dict[str, Any]]]
    """The detections of each stored frame, as rows."""
    expected_in_int8: list[list[dict[str, Any]]] | None = None
    """The same from the int8 graphs, if it has any."""


class Manifest(Card, kw_only=True):
    format: int = FORMAT
    site: Site | None = None
    check: Check | None = None
    weights_sha256: str = ""
    files: dict[_FileName, str] = {}
    """SHA-256 by file name."""


class _Versioned(msgspec.Struct):
    format: int


@dataclass(frozen=True)
class Bundle:
    """A bundle in memory. `name` is for messages."""

    name: str
    manifest: Manifest
    files: Mapping[str, bytes]

    def file(self, name: str) -> bytes:
        if name not in self.files:
            raise InputError(self.name, f"{MANIFEST} does not list {name}", DAMAGED)
        return self.files[name]

    def array(self, name: str) -> Array:
        """A .npy file of the bundle."""
        with blame(f"{self.name}/{name}", DAMAGED, ValueError, EOFError, MemoryError, TokenError):
            array: Array = np.load(io.BytesIO(self.file(name)))
        return array

    def weights(self, shape: type[_T]) -> _T:
        """The numeric weights, checked against a detector's own type for them."""
        with blame(f"{self.name}/{MANIFEST}", DAMAGED, msgspec.ValidationError):
            return msgspec.convert(self.manifest.weights, shape)

    def changed(self, files: Mapping[str, bytes] | None = None, **fields: Any) -> Bundle:
        """A copy with files added or replaced, and with other values for fields of the manifest."""
        return Bundle(self.name, msgspec.structs.replace(self.manifest, **fields), {**self.files, **(files or {})})

    def save(self, path: Path) -> None:
        manifest = msgspec.structs.replace(
            self.manifest,
            files={name: _sha256(content) for name, content in sorted(self.files.items())},
            weights_sha256=_weights_sha256(self.manifest),
        )
        # One key a line: the card stays readable above the long lists of numbers.
        fields = {"format": FORMAT, **msgspec.to_builtins(manifest)}
        lines = [f' "{key}": {json.dumps(value, ensure_ascii=False)}' for key, value in fields.items()]
        text = "{\n" + ",\n".join(lines) + "\n}\n"
        with blame(f"{path} cannot be saved", "train it again", msgspec.DecodeError):
            # A score that is NaN, for one, would give a bundle that no release opens.
            msgspec.json.decode(text.encode(errors="replace"), type=Manifest)
        with staged(path) as folder:
            folder.mkdir()
            for name, content in {**self.files, MANIFEST: text.encode(errors="replace")}.items():
                (folder / name).write_bytes(content)


def array_bytes(array: Array) -> bytes:
    """The content of a .npy file, for `Bundle.files`."""
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()


def shipped_names() -> list[str]:
    return sorted(manifest.parent.name for manifest in SHIPPED.glob(f"*/{MANIFEST}"))


def find_bundle(spec: str | Path) -> Path:
    """The folder of a bundle given by path, or by the name of one that ships in the package."""
    path = Path(spec)
    if (path / MANIFEST).is_file():
        return path
    if str(spec) in shipped_names():
        return SHIPPED / path
    if (path / "model.json").is_file():
        raise InputError(spec, "is a model, not a bundle", f"run `faintsight export {spec} -o BUNDLE` first")
    cause = f"has no {MANIFEST}" if path.exists() else "no such bundle"
    raise InputError(spec, cause, f"give a bundle's folder or one of: {', '.join(shipped_names())}")


def files_of_bundle(spec: str | Path) -> list[Path]:
    folder = find_bundle(spec)
    return [folder / name for name in (MANIFEST, *open_bundle(spec).files)]


def open_bundle(spec: str | Path) -> Bundle:
    """Reads a bundle whole and checks every file against its SHA-256."""
    folder = find_bundle(spec)
    path = folder / MANIFEST
    with blame(path, DAMAGED, msgspec.DecodeError, UnicodeError, RecursionError):
        check_bytes(path, TABLE_FILE)
        text = path.read_text(encoding="utf-8-sig")
        version = msgspec.json.decode(text, type=_Versioned).format
        if version > FORMAT:
            cause = f"has format {version}, and this release reads up to {FORMAT}"
            raise InputError(path, cause, "upgrade faintsight")
        manifest = msgspec.json.decode(text, type=Manifest)
        if _weights_sha256(manifest) != manifest.weights_sha256:
            raise InputError(path, "the weights do not match their SHA-256", DAMAGED)
    if manifest.curve and not _is_sound(manifest.curve):
        raise InputError(path, "its curve is impossible", DAMAGED)
    files = {}
    for name, digest in manifest.files.items():
        with blame(folder / name, DAMAGED):
            check_bytes(folder / name, LARGE_FILE)
            files[name] = (folder / name).read_bytes()
        if _sha256(files[name]) != digest:
            raise InputError(folder / name, "does not match its SHA-256", DAMAGED)
    return Bundle(str(spec), manifest, files)


def _is_sound(curve: Curve) -> bool:
    ranked = curve.false_scores
    ordered = all(one[0] < other[0] and one[1] >= other[1] for one, other in itertools.pairwise(ranked))
    return 0 < curve.frames < 2**53 and ordered and all(0 < rank < 2**53 and 0 <= score <= 1 for rank, score in ranked)


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _weights_sha256(manifest: Manifest) -> str:
    return _sha256(json.dumps(manifest.weights, sort_keys=True).encode())


def settings_for(bundle: Bundle, layers: Iterable[Layer] = ()) -> Settings:
    """The bundle's own settings under the given ones."""
    return resolve([bundle_layer(bundle.name, bundle.manifest.settings), *layers])
