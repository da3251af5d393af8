"""Metrics, the protocol that applies them, and reports."""
