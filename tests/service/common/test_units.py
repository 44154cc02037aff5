import pytest

from softassay.common.errors import UserError
from softassay.common.units import conversion


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        ("degC", "K", (1, 273.15)),
        ("°C", "K", (1, 273.15)),
        ("mg/L", "g/L", (1e-3, 0)),
        ("%", "percent", (1, 0)),
        ("1e6 cells/mL", "cells/L", (1e9, 0)),
    ],
)
def test_units_convert(source, target, expected):
    assert conversion(source, target) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("source", "target"), [("L/h", "K"), ("pH", "percent"), ("pH", "H"), ("wibble", "K"), ("(", "K")]
)
def test_units_that_do_not_fit_are_refused(source, target):
    with pytest.raises(UserError):
        conversion(source, target)
