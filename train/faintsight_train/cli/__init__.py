"""The `train`, `evaluate` and `reproduce` commands. Heavy imports wait until one is run."""
