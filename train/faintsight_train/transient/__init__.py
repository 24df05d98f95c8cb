"""Fitting and scoring the `transient` detector."""
