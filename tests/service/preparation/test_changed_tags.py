"""A tag's held state is carried through a change of its unit, kind or range in plant.toml."""

import numpy as np
import pytest

from softassay.config.vessels import Tag
from softassay.live.held_values import BAD, GOOD, HeldValue


def frames(held, readings, first=1):
    """The value and status of one frame for each reading. None stands for a frame without a reading."""
    closed = []
    for time, value in enumerate(readings, first):
        if value is not None:
            held.set(time - 1, value, GOOD, time - 1)
        closed.append(held.close(time - 1, time))
    return np.array(closed)


def restarted(held, **changes):
    new = HeldValue(held.tag.model_copy(update=changes))
    new.load_state(held.save_state())
    return new


@pytest.mark.parametrize("stop", range(1, 16))
@pytest.mark.parametrize(
    ("kind", "old", "new", "scale", "offset"),
    [("total", "mL", "L", 0.001, 0), ("rate", "L/h", "mL/h", 1000, 0), ("level", "degC", "K", 1, 273.15)],
)
def test_a_new_unit_changes_only_the_unit(kind, old, new, scale, offset, stop):
    readings = [50, 51, None, 53, 54, 0, None, 57, 900, None, 60, 1, None, 3, 4, 5]
    expected = frames(HeldValue(Tag(kind=kind, unit=old)), readings)[stop:]
    frames(held := HeldValue(Tag(kind=kind, unit=old)), readings[:stop])
    later = [None if value is None else value * scale + offset for value in readings[stop:]]
    np.testing.assert_allclose(frames(restarted(held, unit=new), later, stop + 1), expected * [scale, 1] + [offset, 0])


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [("level", "total", [20, 21]), ("total", "level", [20, 1]), ("level", "rate", [20, 1]), ("rate", "level", [20, 1])],
)
def test_a_tag_of_a_new_kind_goes_on_from_its_last_reading(old, new, expected):
    frames(held := HeldValue(Tag(kind=old)), [100, 101, 19, 20])
    assert frames(restarted(held, kind=new), [None, 1], 5)[:, 0].tolist() == expected


@pytest.mark.parametrize("change", [{"unit": "kg"}, {"range": (0, 10)}])
def test_a_held_value_that_no_longer_fits_is_missing(change):
    frames(held := HeldValue(Tag(unit="L")), [20])
    np.testing.assert_equal(frames(restarted(held, **change), [None, 5], 2), [[np.nan, BAD], [5, GOOD]])
