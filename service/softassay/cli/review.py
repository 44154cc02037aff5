"""review: what training would use of some files, and what looks wrong in them."""

from pathlib import Path
from typing import Annotated

import typer

from softassay.cli.common import print_table, say, with_option_group
from softassay.cli.learn import TrainingOptions
from softassay.common.errors import UserError
from softassay.common.files import write_atomically


@with_option_group
def review(
    options: TrainingOptions,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not text.")] = False,
    report: Annotated[Path | None, typer.Option(help="Also write one self-contained HTML page with plots.")] = None,
) -> None:
    """Show what training would use, and what looks wrong."""
    from pydantic import TypeAdapter

    from softassay.preparation.assembly import Analytes
    from softassay.review import text
    from softassay.review.lab_results import before_arrays
    from softassay_models.review import reviewing
    from softassay_models.review.result import Review

    data = options.load()
    if not data.recorded:
        raise UserError("review looks at batches, and standards have none; add --online or --spectra, and --assays")
    records, names = data.dataset.assay_records(data.analytes), set(data.dataset.names)
    without_readings = {name: "it has assays but no online data" for name in records if name not in names}
    earlier = before_arrays(records, Analytes(data.analytes, data.dataset.mapping.molar_masses), without_readings)
    found = reviewing.review(data.batches, data.recorded, data.tags, data.analytes, data.options, earlier)
    if as_json:
        without_curves = {"batches": {"__all__": {"curves"}}}
        print(TypeAdapter(Review).dump_json(found, indent=2, exclude=without_curves).decode())
    else:
        print("\n".join(text.lines(found)))
        if found.worst_residuals:
            print("\nWorst residuals of a quick model, each batch left out")
            rows = [
                (each.analyte, each.batch, each.time_h, each.value, each.estimate) for each in found.worst_residuals
            ]
            print_table(["analyte", "batch", "time_h", "assay", "estimate"], rows)
    if report:
        from softassay.review.page import render

        write_atomically(report, render(found).encode())
        say(f"Wrote {report}.")
