"""The same as `egopose train`."""

import sys

from egopose.cli.app import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
