"""Reads frames together with their labels."""
