"""Models: what their cards say, how their parts work together, and their folders."""
