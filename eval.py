"""The same as `egopose eval`."""

import sys

from egopose.cli.app import main

if __name__ == "__main__":
    main(["eval", *sys.argv[1:]])
