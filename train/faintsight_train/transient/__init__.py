"""Fitting and scoring the `transient` detector.

Movers, or pulses for the kernel, are injected into the middle of the start of each clip. For `bank`, training fits the
spot's width, the scenery's memory and the second stage's discount. For `kernel`, it fits the weights, the widths, the
paper's l and tau, the delays, the passes, the smoothing and the trend. The threshold is then set on whole frames.
"""
