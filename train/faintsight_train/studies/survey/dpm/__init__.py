"""The deformable part model (Felzenszwalb, Girshick, McAllester and Ramanan, 2010).

For speed it is a cascade: a root that was trained alone picks the windows, the star model scores those, and the two
scores are averaged. Unlike the paper's, it has no box prediction and no mirrored components.
"""
