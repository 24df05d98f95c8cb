"""Fits and scores the `point` detector."""
