"""Objects with a shape: one network proposes boxes over the whole frame, and a second rescores each."""
