"""Recordings: lossless frames with their times, poses, settings and reports."""
