"""Telling the user which assays a training left out."""

from collections.abc import Sequence
from typing import Annotated

import typer

from softassay.cli.common import say
from softassay.common.wording import counted, first_few
from softassay_models.data.card import SuspectAssay

KeepSuspects = Annotated[
    bool, typer.Option("--keep-suspect-assays", help="Use even the assays that look like typing errors.")
]
MAX_NAMED = 50


def say_suspects(suspects: Sequence[SuspectAssay]) -> None:
    if suspects:
        say(
            f"warning: left out {counted(len(suspects), 'suspect assay')}, unlike the results before and after: "
            f"{first_few(suspects, MAX_NAMED)}. Correct what is wrong; if all is right, give --keep-suspect-assays"
        )
