"""Movers too faint for any one frame: evidence is added along time."""
