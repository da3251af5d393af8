"""Samples, the readers that yield them, and their way into batches."""
