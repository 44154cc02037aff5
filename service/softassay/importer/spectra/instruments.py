"""Instruments' own files: GRAMS SPC and JCAMP-DX."""

import io
import re
import struct
from contextlib import redirect_stdout, suppress
from datetime import datetime, time, timedelta
from pathlib import Path
from typing import Any

import numpy as np

from softassay.common.errors import UserError
from softassay.importer.spectra.channels import Block
from softassay.importer.spectra.named import NamedSpectrum
from softassay_models.data.spectra import MAX_CHANNELS

SUFFIXES = (".spc", ".jdx", ".dx", ".jcamp", ".jcm")
# The seconds in each unit of time that an SPC file's z axis can have, by its code.
SPC_SECONDS = {4: 1, 5: 60, 11: 86_400, 23: 0.001, 30: 3600}
_DAMAGE = (ValueError, TypeError, LookupError, ArithmeticError, struct.error)


def read_instrument_file(path: Path, content: bytes) -> list[NamedSpectrum]:
    """Read the spectra of a file, each with the time that the file records."""
    is_spc = path.suffix.lower() == ".spc"
    try:
        return _from_spc(path, content) if is_spc else _from_jcamp(path, content)
    except UserError:
        raise
    except _DAMAGE as error:
        kind = "GRAMS SPC" if is_spc else "JCAMP-DX"
        raise UserError(f"{path} cannot be read as {kind} ({error}); export it again, or as CSV") from None


def _block(path: Path, axis: Any, intensities: Any) -> Block:
    if len(axis) != len(intensities):
        raise ValueError("its axis and its intensities differ in length")
    return Block.of(str(path), np.asarray(axis, np.float64), np.asarray(intensities, np.float32)[None])


def _from_spc(path: Path, content: bytes) -> list[NamedSpectrum]:
    from spcfile import SPCFile

    # The library would allocate whatever number of points a damaged header gives.
    if int.from_bytes(content[4:8], "big" if content[1:2] == b"\x4c" else "little") > len(content):
        raise ValueError("it is cut short, or is of another format")
    file = SPCFile(path)
    if len(file) == 1:
        return [NamedSpectrum(path.stem, _block(path, file[0].x, file[0].y), file.date)]
    if (seconds := SPC_SECONDS.get(file.header["z_unit_code"])) is None or file.date is None:
        raise UserError(f"{path} has {len(file)} spectra, but not the time of each; export a file for each spectrum")
    offsets = file.z
    if not file.ordered_z and not file.random_z:  # Evenly spaced spectra record only the first time and the step.
        step = file.header["z_increment"] or file.subheaders[0]["z_next"] - offsets[0]
        offsets = offsets[0] + step * np.arange(len(file))
    return [
        NamedSpectrum(path.stem, _block(path, each.x, each.y), file.date + timedelta(seconds=offset * seconds), True)
        for each, offset in zip(file, offsets.tolist(), strict=True)
    ]


def _from_jcamp(path: Path, content: bytes) -> list[NamedSpectrum]:
    import jcamp

    # The library would allocate whatever number of points a damaged header gives.
    if any(int(count) > MAX_CHANNELS for count in re.findall(rb"(?i)##NPOINTS *= *(\d+)", content)):
        raise UserError(f"{path} has more than {MAX_CHANNELS:,} channels; export a part of the axis")
    # It prints the checks that fail, and raises a bare Exception for a wrong character.
    with redirect_stdout(io.StringIO()) as printed:
        try:
            file = jcamp.read(io.BytesIO(content))
        except Exception as error:
            raise ValueError(str(error)) from None
    if "Y-Check failed" in printed.getvalue():
        raise ValueError("its check values do not agree")
    blocks = file.get("children") or [file]
    for block in blocks:
        if not len(block["y"]) or block.get("npoints", len(block["y"])) != len(block["y"]):
            raise ValueError("it does not have the points that its header counts")
    return [
        NamedSpectrum(path.stem, _block(path, each["x"], each["y"]), _jcamp_time(each), len(blocks) > 1)
        for each in blocks
    ]


def _jcamp_time(block: dict[str, Any]) -> datetime | None:
    """Return the time in LONGDATE, or in LONGDATE and TIME. Instruments disagree on the order within the older DATE."""
    written = block.get("longdate")
    if isinstance(written, datetime):
        if written.time() != time():
            return written
        written = f"{written:%Y/%m/%d} {block.get('time', '')}"
    elif not written:
        return None
    text = " ".join(str(written).split())
    with suppress(ValueError):
        return datetime.fromisoformat(re.sub(r" (?=[-+])", "", text).replace("/", "-")) if ":" in text else None
    return None
