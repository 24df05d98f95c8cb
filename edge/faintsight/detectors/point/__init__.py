"""Finds small objects in one frame: a filter bank proposes, and a small network is the second stage.

1. The frame's median and spread are taken out, so pixel type, gain and pedestal make no difference.
2. A learned template runs over each of four levels of a pyramid, up to the frame's edge.
3. CFAR: a local maximum must exceed `point.threshold` standard deviations of the response around it.
4. A logistic regression on a few contrasts ranks the peaks. The best always go on, and the rest must pass a gate that
   rises with their rank. More go on for as long as the next step keeps finding objects.
5. The verifier network sees a near and a wide view of each. It gives the centre, the size and two scores: one for a
   sensor that may have defects, and one for a sensor that has none. Close calls are scored in four orientations.
6. A candidate loses score if doubtful look-alikes lie around it, as among rocks. In a flock or a star field it gains.
7. The centroid refines the centre, and `scnr` is measured with the object's own pixels left out.

The method `matched-filter` skips 5 and 6. With both polarities, the frame is filtered once and the rest is done twice.
"""
