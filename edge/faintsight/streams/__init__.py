"""Drives a pipeline over a stream of frames, on one core or on several."""
