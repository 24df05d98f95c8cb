"""Typed settings. Later layers win: defaults, the bundle's own, `--config`, `--set`, named options."""

from faintsight.settings.layers import Layer, assignments_layer, bundle_layer, config_layer, lasting, resolve
from faintsight.settings.schema import PointSettings, Settings

__all__ = [
    "Layer",
    "PointSettings",
    "Settings",
    "assignments_layer",
    "bundle_layer",
    "config_layer",
    "lasting",
    "resolve",
]
