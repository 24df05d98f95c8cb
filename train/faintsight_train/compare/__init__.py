"""Two bundles on the same unlabelled footage: the tracks that only one of them finds."""
