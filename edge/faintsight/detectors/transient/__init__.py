"""Movers too faint for any one frame: track-before-detect adds their evidence along time.

The range of speeds is split into tiers, each three times slower than the last. A tier sums as many frames into a step
as its fastest mover needs to cross about 2 pixels, and searches its last 32 steps. The default method, `bank`, goes so:

1. Registration averages frames into views, and fits an affine map to up to 48 patches. It needs six that stand out.
2. `spot` filters with a Gaussian, whose taps also carry the sub-pixel shift.
3. `background` takes off the scenery and any broad glow, and divides by each pixel's noise.
4. `peaks` and `paths` follow the strongest few hundred peaks back along a bank of velocities, or pair them if they are
   faster than 2 pixels a step. The best paths are lengthened, and may bend. A mover must show in four steps.
5. `second_stage` discounts what paths beside it, a fixed place on it, or the same path elsewhere in the frame also
   gather: edges, flashes, plants, lamps, drift, and specks that a codec drags along.
6. `deduplication` keeps one detection for a mover and a moment, over all tiers.

Only the first three, and the search for peaks, touch every pixel. In a very large frame the tiers keep every second row
and column of the filter's result and fewer steps, and follow more peaks to make up for that.

The steps of a tier's warm-up are searched afterwards. Flat and repeated frames are passed over like dropped ones. After
registration is lost, the scenery is learned anew.

The design and its constants were developed on simulation, on backgrounds from IRSTD-1k's training frames, and on these
clips: Halmstad's IR_BIRD_003, 006, 014 and 026 and IR_DRONE_151, Lepton's noise_01 and skyline, and the Pi clip.
"""
