"""Opens a picture with Pillow for its tags alone. No pixel is decoded."""

from __future__ import annotations

from pathlib import Path

from PIL import Image


def open_for_tags(path: Path) -> Image.Image:
    """`Image.open` refuses over 179 megapixels, which a phone exceeds. The class of each format has no such limit."""
    try:
        return Image.open(path)
    except Image.DecompressionBombError:
        reader, _ = Image.OPEN[Image.registered_extensions()[path.suffix.lower()]]
        return reader(str(path), None)  # type: ignore[arg-type]
