"""The examples in the docs."""

import re
import shlex
from pathlib import Path

PROJECT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (PROJECT / "docs" / page).read_text(), re.DOTALL)


def commands(page):
    """As arguments of `egopose`."""
    lines = [shlex.split(line, comments=True) for block in blocks(page, "sh") for line in block.splitlines()]
    scripts = {"train.py": "train", "eval.py": "eval"}
    return [[scripts.get(line[1], line[1]), *line[2:]] for line in lines if line[0] == "egopose" or line[1] in scripts]
