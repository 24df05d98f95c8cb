"""Which picture a label means."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from faintsight.core.errors import InputError
from faintsight.files.folders import name_of
from faintsight_train.data.folder_names import Key, key_of, split_in
from faintsight_train.data.naming import plain
from faintsight_train.data.tree import Tree

_FROM_ROOT, _BY_SPLIT = "/", "//"
"""Start keys of the index. No folder has such a name."""


class Catalogue:
    """Finds the picture that a label means, in constant time: by its folder, then by its name with or without ending.

    Case, the kind of slash, and the folders of another computer make no difference.
    """

    def __init__(self, tree: Tree, stills: Sequence[Path]) -> None:
        self._tree, self._stills = tree, stills

    @cached_property
    def _index(self) -> dict[Key, dict[str, list[Path]]]:
        index: dict[Key, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
        for path in self._stills:
            key, name = self._tree.key(path.parent), plain(name_of(path))
            pools = [(_FROM_ROOT, *key), (_BY_SPLIT, split_in(key) or ""), *(key[n:] for n in range(len(key) + 1))]
            for pool in pools:
                index[pool][name].append(path)
                index[pool][name.rpartition(".")[0]].append(path)
        return dict(index)

    def find(self, written: str, file: Path, split: str | None = None) -> list[Path]:
        """The pictures that `written` may mean in the label file `file`, which belongs to `split`."""
        *folders, name = written.strip().replace("\\", "/").split("/")
        given = key_of(folder for folder in folders if folder not in ("", ".", ".."))
        home = self._tree.key(file.parent)
        pools = [(_FROM_ROOT, *home, *given), *(given[n:] for n in range(len(given)))]
        if not (home or given):
            # A bare name in a file at the top may lie in any folder, though the top itself comes first.
            pools = [pool for pool in pools if self._in(pool, name)]
        if split := split_in(given) or split or split_in(home):
            pools.append((_BY_SPLIT, split))
        # The first folder that exists decides: a picture missing there is not its namesake elsewhere.
        found = self._in(next((pool for pool in pools if pool in self._index), ()), name)
        if found and self._tree.shared(file) and split not in (None, split_in(self._tree.key(found[0].parent))):
            return []
        if len(found) > 1:
            stem = name.rpartition(".")[0]
            return [path for path in found if name_of(path) == name or path.stem in (name, stem)] or found
        return found

    def require(self, written: str, file: Path, place: str, split: str | None = None) -> Path | None:
        """The one picture meant. None if `file` is shared, and the picture may lie outside DATA."""
        found = self.find(written, file, split)
        if len(found) > 1:
            raise InputError(place, f"{written!r} may be {found[0]} or {found[1]}", "rename one, or give its folder")
        if not found and not self._tree.shared(file):
            raise InputError(place, f"there is no picture named {written!r}", "correct the name or add the picture")
        return found[0] if found else None

    def _in(self, pool: Key, name: str) -> list[Path]:
        names, name = self._index.get(pool, {}), plain(name)
        stem, _, ending = name.rpartition(".")
        # A picture may have been converted since, and a label file has an ending of its own.
        return names.get(name) or (names.get(stem, []) if ending.isalnum() and not ending.isdecimal() else [])
