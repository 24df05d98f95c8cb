"""Watches the sky with `point` and `transient` at once, and joins their evidence along each path.

1. The camera's motion is followed once, for both detectors and the tracker.
2. `point`'s candidates, down to very weak ones, are linked into paths against the scenery. `point` also scores the best
   peak wherever a good path or a mover is expected, and sees an object that has grown large at a smaller scale.
3. A place of `transient` adds its evidence to the path that it lies on, if their velocities agree. Any other is
   reported by itself.
4. Each path has one logit, made of its appearance, its motion, `transient`'s evidence and its age (`evidence`).

Motion only ever adds, so an object that `point` reports is reported while it hovers. The weights are not learned. They
were chosen on the clips of the benchmark, on which no network was trained.
"""
