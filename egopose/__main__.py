"""`python -m egopose`."""

from egopose.cli.app import main

main()
