"""Recordings: lossless frames with their times, poses, settings and reports."""

from faintsight.recording.reader import Recording, read_recording, recordings_in

__all__ = ["Recording", "read_recording", "recordings_in"]
