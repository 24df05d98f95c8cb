"""Joins the detections of a sequence into one track for each thing seen."""
