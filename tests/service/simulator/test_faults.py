import pytest

from softassay.common.errors import UserError
from softassay.simulator.pensim import Fault


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("feed:step:-20@100-150", Fault("feed", "step", -20, 100, 150)),
        ("power:ramp:+7.5%@0.5h-30h", Fault("power", "ramp", 7.5, 0.5, 30)),
        (" pH:off@80", Fault("ph", "off", start_h=80)),
    ],
)
def test_a_fault_is_read_from_text(text: str, fault: Fault) -> None:
    assert Fault.parse(text) == fault


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("feed", "TARGET:KIND"),
        ("foam:step:5@1-2", "'foam'. Choose from aeration"),
        ("ph:step:5@1-2", "Use off"),
        ("feed:off@1-2", "Use step or ramp"),
        ("temp:off:5@1-2", "takes no percentage"),
        ("feed:step@1-2", "needs a percentage"),
        ("feed:step:-101@1-2", "from -100"),
        ("feed:step:5@20-10", "from 20 h to 10 h"),
        ("feed:ramp:5@20", "needs an end"),
    ],
)
def test_a_wrong_fault_gets_cause_and_cure(text: str, message: str) -> None:
    with pytest.raises(UserError, match=message):
        Fault.parse(text)
