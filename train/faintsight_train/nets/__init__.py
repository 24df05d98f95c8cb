"""What every torch model shares: the training loop, and the way to and from a bundle."""
