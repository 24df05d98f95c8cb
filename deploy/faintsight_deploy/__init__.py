"""Puts faintsight on a board. Needs only the lean install."""
