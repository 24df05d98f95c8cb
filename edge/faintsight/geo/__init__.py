"""From a pixel and the camera's pose to a place on the ground."""
