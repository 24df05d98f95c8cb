"""Fitting, label readers, evaluation and reports. Runs on a workstation."""
