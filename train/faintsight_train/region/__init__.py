"""Training and scoring of the `region` detector.

Both networks train together, on mosaics of small crops around the objects and the false alarms that still go wrong. The
crops are mirrored, zoomed and turned, and given other tone curves, noise, stuck pixels and fires. The second stage
learns from the first stage's own proposals, and a chip of a rare class counts for more.

A thermal training adds simulated bodies that stand, walk, sit or lie, partly hidden, and warmer or cooler than the
ground. Poles and blobs are pasted in the same way, so that pasting is no clue. Many real crops pass through a simulated
camera. A short last stage has less of both at a low learning rate, which makes the boxes tighter again.
"""
