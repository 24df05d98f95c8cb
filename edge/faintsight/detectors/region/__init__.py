"""Objects with a shape: one network proposes boxes over the whole frame, and a second rescores each.

1. The frame's median and spread are taken out, leaving aside what is far hotter than the rest, such as a fire. Stuck
   pixels and columns are repaired.
2. A feature pyramid network gives a score and a box for every 4x4 pixels, on overlapping tiles. A bundle for large
   objects also searches at a quarter of the resolution, and then a sixteenth.
3. A second network sees each proposal with its surroundings as a chip, together with the first one's features there.
   It names the object and corrects the box.
4. The score joins both networks' logits. Boxes that overlap by over half become their mean, weighted by score.

A thermal bundle also chooses its scale (`zoom`), its polarity (`polarity`) and its turn (`turning`), sharpens a soft
picture (`focus`), and reports each warm body once (`bodies`).
"""
