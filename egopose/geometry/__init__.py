"""Cameras, skeletons and voxels as pure tensor functions. docs/conventions.md fixes the axes."""
