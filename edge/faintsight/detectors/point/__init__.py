"""Finds small objects in one frame: a filter bank proposes, a small network judges."""
