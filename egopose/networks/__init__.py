"""Plain modules, which know neither Lightning nor files."""
