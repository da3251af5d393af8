"""`python -m egopose`."""

from egopose.cli.app import run

run()
