"""The synthetic data set: bodies, motion, rooms and the fisheye renderer. The world has z up."""
