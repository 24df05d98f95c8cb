"""Packs the running faintsight as a wheel, so that a kit needs no checkout and holds the code that made it."""

from __future__ import annotations

import base64
import hashlib
import zipapp
import zipfile
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory

import faintsight
import faintsight_deploy

_EDGE, _DEPLOY = Path(faintsight.__file__).parent, Path(faintsight_deploy.__file__).parent
_WHEEL = "Wheel-Version: 1.0\nGenerator: faintsight\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
_ENTRY_POINTS = """[console_scripts]
faintsight = faintsight.cli.main:main

[faintsight.commands]
deploy = faintsight_deploy.cli
"""


def write_own_wheel(folder: Path) -> None:
    """Only the packages that a board runs."""
    distribution = metadata.distribution("faintsight")
    stem = f"faintsight-{distribution.version}"
    info = {"METADATA": distribution.read_text("METADATA") or "", "WHEEL": _WHEEL, "entry_points.txt": _ENTRY_POINTS}
    files = {
        path.relative_to(top.parent).as_posix(): path.read_bytes() for top in (_EDGE, _DEPLOY) for path in _in(top)
    }
    files |= {f"{stem}.dist-info/{name}": text.encode() for name, text in info.items()}
    record = "".join(f"{name},sha256={_digest(content)},{len(content)}\n" for name, content in files.items())
    files[f"{stem}.dist-info/RECORD"] = f"{record}{stem}.dist-info/RECORD,,\n".encode()
    with zipfile.ZipFile(folder / f"{stem}-py3-none-any.whl", "w", zipfile.ZIP_DEFLATED) as wheel:
        for name, content in files.items():
            wheel.writestr(name, content)


def write_installer(path: Path) -> None:
    """The installer as one file that a bare Python can run."""
    sources = [*(_DEPLOY / "installer").glob("*.py"), _DEPLOY / "__init__.py"]
    files = {source.relative_to(_DEPLOY.parent): source.read_bytes() for source in sources}
    # These need no library.
    for module in "core/errors.py", "files/leftovers.py", "files/output.py":
        files[Path("faintsight", module)] = (_EDGE / module).read_bytes()
        files[Path("faintsight", module).with_name("__init__.py")] = b""
    files[Path("faintsight", "__init__.py")] = b""
    with TemporaryDirectory() as folder:
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        zipapp.create_archive(folder, path, main="faintsight_deploy.installer.main:main")


def _in(folder: Path) -> Iterator[Path]:
    return (path for path in sorted(folder.rglob("*")) if path.is_file() and "__pycache__" not in path.parts)


def _digest(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
