"""Recordings: lossless frames with their times, poses, settings and reports."""

from faintsight.recording.reader import Recording, damage_in, read_recording, recordings_in

__all__ = ["Recording", "damage_in", "read_recording", "recordings_in"]
