"""Parametric bodies: SMPL, SMPL-X and anny behind one interface."""
