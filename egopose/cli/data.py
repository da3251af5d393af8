"""`egopose data check`."""

from pathlib import Path
from typing import Annotated

import typer

from egopose.cli import options

app = typer.Typer(help="Work with data sets.", no_args_is_help=True, rich_markup_mode=None)


@app.command()
def check(
    name: Annotated[str, typer.Argument(help="synthetic, sceneego, egogta, egopw, egobody, you2me…")],
    root: options.DataRoot = None,
    option: options.DataOptions = None,
    out: Annotated[
        Path | None, typer.Option(help="Where the contact sheet and report go. [default: outputs/check-NAME]")
    ] = None,
) -> None:
    """Count a data set's frames, look for faults in it, and draw a contact sheet. Faults give exit status 1."""
    from egopose.datasets import check as checking
    from egopose.io.files import unused_name
    from egopose.io.images import write_image
    from egopose.io.records import write_json
    from egopose.terminal import show, table

    reader = options.open_data(name, root, option)
    findings = checking.check(reader)
    columns = [column for column in next(iter(findings.splits.values())) if column not in ("skipped", "missing")]
    print(f"{reader.name} at {reader.root}")
    show(table(["split", *columns], [[s, *(f"{c[key]:,}" for key in columns)] for s, c in findings.splits.items()]))
    for split, counts in findings.splits.items():
        for cause, count in counts["skipped"].items():
            print(f"{split}: skipped {count:,} with {cause}")
        for what, count in counts["missing"].items():
            print(f"{split}: missing {what}: {count:,}")
    print(
        *(f"Problem: {problem}" for problem in findings.problems) if findings.problems else ["No problems found."],
        sep="\n",
    )

    folder = out or Path("outputs", f"check-{reader.name}")
    write_json(
        unused_name(folder / "report.json"),
        {"format_version": 1, "splits": findings.splits, "problems": findings.problems},
    )
    if (sheet := findings.contact_sheet()) is not None:
        write_image(picture := unused_name(folder / "contact-sheet.jpg"), sheet)
        print(f"The contact sheet is {picture}")
    raise typer.Exit(1 if findings.problems else 0)
