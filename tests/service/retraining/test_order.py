import pytest

from softassay.retraining.order import Order
from softassay_models.errors import NewerFormatError

RELEASED = {
    "name": "t",
    "method": None,
    "analytes": ["a"],
    "inputs": None,
    "recipe": "r",
    "leave_out": {"B1": "spoilt"},
}


def test_a_released_order_is_read_and_stored_again_under_the_same_keys():
    order = Order.from_stored(RELEASED)
    assert order == Order("t", None, ["a"], None, "r", {"B1": "spoilt"})
    added = {"keep_suspect_assays": False, "new": False, "batches": None, "batch_ids": None}
    added |= {"use_spectra": None, "probe": None, "spectral_range": None}
    assert order.to_stored() == RELEASED | {"format": 2} | added


def test_an_order_from_a_later_release_is_refused():
    with pytest.raises(NewerFormatError, match="upgrade softassay"):
        Order.from_stored(RELEASED | {"format": 3})
