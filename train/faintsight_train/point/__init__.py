"""Fits and scores the `point` detector.

Scenes are drawn from the user's frames: zoomed, turned, and given another tone curve, sharpness, noise and compression.
Objects are set into them, singly, in pairs and in crowds: Gaussian spots at sub-pixel phases, invented shapes, and the
labelled objects lifted off their own backgrounds. So are things that are no objects: lamps, masts, lit facades, and
sensor defects, which pass through the camera like the rest of the picture.

The templates are fitted first, and a cascade's lose their smallest taps, for speed. The verifier then trains on the
filter's own proposals, and sees most often those that it gets wrong. It sees each in two orientations, and is penalised
where their scores differ.
"""
