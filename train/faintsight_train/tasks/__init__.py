"""Runs the tasks of `evaluate` and `compare`: here, on every core or on a Dask cluster, and never twice."""

from faintsight_train.tasks.runner import Runner, open_runner
from faintsight_train.tasks.task import Task

__all__ = ["Runner", "Task", "open_runner"]
