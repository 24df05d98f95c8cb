"""Tells grey pictures, false colour and colour photos apart."""

from __future__ import annotations

from enum import Enum

import cv2
import numpy as np

from faintsight.core.arrays import Array
from faintsight.core.order import quantile
from faintsight.core.scaling import sample
from faintsight.preprocess.restoration.palette import LUMA, Palette, common_palettes
from faintsight.preprocess.restoration.palette_search import path_through

_GREY, _CAST, _VIVID, _GAUDY = 8, 18, 90, 140
"""Ranges between a pixel's channels. Analogue video has a cast, and no scene is gaudy over half of a photo."""
_MOSTLY_GREY = 0.25
_SAMPLES = 80_000
_SMOOTH = 30
"""A pixel that differs more from its neighbour is on an edge, where a codec mixes the palette's colours."""
_THUMBNAIL = (160, 128)
_TINT_NOISE, _TINT_BLUR = 2.5, 0.075
"""How far a codec moves a tint: in grey levels, and as a share of the picture's colourfulness."""
_LEAST_RANGE = 30
"""A camera spreads a scene over its palette. A patch of one real colour spans less."""
_SEPIA, _ON_PALE = 6, 4.0


class Colours(Enum):
    GREY = "grey"
    TINTED = "tinted"
    """A palette that only gets brighter, such as ironbow. Its brightness is sharper than its colours."""
    SPOTS = "spots"
    """Grey, with some parts in colour: the warmest, or an overlay."""
    PHOTO = "photo"


def colours_of(pixels: Array) -> Colours | Palette:
    if pixels.ndim == 2 or pixels.shape[2] < 3:
        return Colours.GREY
    if pixels.dtype != np.uint8:
        few = np.nan_to_num(sample(pixels)[..., :3].astype(np.float64), posinf=0, neginf=0)
        return Colours.PHOTO if np.quantile(np.ptp(few, axis=2), 0.9) > _GREY / 255 * np.ptp(few) else Colours.GREY
    few = np.ascontiguousarray(sample(pixels))
    chroma = _chroma(few)
    if np.count_nonzero(chroma > _GREY) < 0.1 * chroma.size:
        return Colours.SPOTS if _has_vivid_spots(pixels) else Colours.GREY
    median, high = quantile(chroma, 0.5), quantile(chroma, 0.9)
    if high > _VIVID:
        colours = _smooth_colours(pixels)
        if common := _common_palette(colours, 1.8):
            return common
    if _is_tinted(pixels) and (high < _CAST or _has_a_palettes_hue(few, high > _VIVID)):
        return Colours.TINTED
    # A photo has hardly a pixel without any colour, unless it is black or white.
    if np.mean((chroma <= 2) & (np.abs(few[..., 1] - 128.0) < 110)) > _MOSTLY_GREY:
        return Colours.SPOTS
    if high > _VIVID and (path := path_through(colours)) is not None:
        palette = Palette(path)
        fits = palette.is_pure and palette.misfit(colours, slack=1.3) < np.inf
        if palette.changes_hue and (fits or median > _GAUDY):
            return Colours.TINTED if palette.only_brightens else palette
    # A noisy picture that was compressed hard has colours all round its palette.
    return (_common_palette(colours, 4.0) or Colours.TINTED) if median > _GAUDY else Colours.PHOTO


def _common_palette(colours: Array, slack: float) -> Palette | None:
    misfits = [palette.misfit(colours, slack) for palette in common_palettes()]
    return common_palettes()[int(np.argmin(misfits))] if min(misfits) < np.inf else None


def brightest_channel(pixels: Array) -> Array:
    blue, green, red = cv2.split(pixels)[:3]
    return cv2.max(cv2.max(blue, green), red)


def darkest_channel(pixels: Array) -> Array:
    blue, green, red = cv2.split(pixels)[:3]
    return cv2.min(cv2.min(blue, green), red)


def with_red_as_warmest(pixels: Array) -> Array:
    """The warmth of a picture with `SPOTS`, in which red stands for more than white."""
    blue, _, red = cv2.split(pixels)[:3]
    return cv2.addWeighted(brightest_channel(pixels), 0.7, cv2.subtract(red, blue), 0.3, 0)


def _chroma(pixels: Array) -> Array:
    return cv2.subtract(brightest_channel(pixels), darkest_channel(pixels))


def _is_tinted(pixels: Array) -> bool:
    """Whether the colour follows from the brightness, away from edges."""
    small = cv2.resize(_thinned(pixels, 4 * _THUMBNAIL[0]), _THUMBNAIL, interpolation=cv2.INTER_AREA)
    edges = brightest_channel(cv2.morphologyEx(small, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)))
    calm = (edges <= quantile(edges, 0.7)).ravel()
    # A row for each channel, since numpy and OpenCV are slow across so short a last axis.
    planes = np.array(cv2.split(small), np.float32).reshape(3, -1)
    colours = planes.compress(calm, 1)
    brightness = LUMA @ colours
    tint = (colours - brightness).take(np.argsort(brightness), 1)
    stray = cv2.absdiff(tint, cv2.blur(tint, (len(brightness) // 60 + 1, 1))).max(0)
    allowed = _TINT_NOISE + _TINT_BLUR * quantile(np.ptp(colours, axis=0), 0.9)
    return bool(quantile(stray, 0.99) < allowed and np.ptp(LUMA @ planes) > _LEAST_RANGE)


def _has_a_palettes_hue(few: Array, vivid: bool) -> bool:
    """The colour of water or sky follows from its brightness too, but is not as pure as a palette's."""
    colours = few[..., :3].reshape(-1, 3)
    blue, green, red = colours.mean(0)
    if red > green + _SEPIA or (vivid and (red < 0.4 * max(blue, green) or blue < green)):
        return True
    pale = cv2.COLORMAP_BONE, cv2.COLORMAP_CIVIDIS
    return any(Palette.of_opencv(number).misfit(colours) < _ON_PALE for number in pale)


def _has_vivid_spots(pixels: Array) -> bool:
    return bool(_chroma(_thinned(pixels, max(pixels.shape) // 2)).max() > _VIVID)


def _thinned(pixels: Array, longer_side: int) -> Array:
    """Three channels, of at most that size."""
    share = min(max(longer_side, 1) / max(pixels.shape[:2]), 1)
    size = [max(round(share * side), 1) for side in pixels.shape[1::-1]]
    thin = cv2.resize(pixels, size, interpolation=cv2.INTER_NEAREST) if share < 1 else pixels
    return np.ascontiguousarray(thin[..., :3])


def _smooth_colours(pixels: Array) -> Array:
    """(n, 3) uint8: a sample of the pixels that are not on an edge."""
    if min(pixels.shape[:2]) < 2:
        return pixels[..., :3].reshape(-1, 3)
    side = round(max(pixels.shape[:2]) * (_SAMPLES / pixels[..., 0].size) ** 0.5)
    here, next_door = _thinned(pixels[1:, 1:], side), _thinned(pixels[:-1, :-1], side)
    smooth = brightest_channel(cv2.absdiff(here, next_door)).ravel() < _SMOOTH
    colours: Array = here.reshape(-1, 3).compress(smooth if smooth.any() else ~smooth, axis=0)
    return colours
