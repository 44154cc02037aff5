from softassay.cluster.reports import SourceReport
from softassay.live.status import SourceStatus

RELEASED = {
    "link": {"nodes": {"ns=2;i=1": "bad"}, "notices": {"our": "renew it"}, "readings": 7, "overflows": 1, "skew": -3},
    "problems": {"F1": "silent"},
    "waiting": ["F2"],
}


def test_a_released_report_is_read_and_stored_again_under_the_same_keys():
    report = SourceReport.from_stored(RELEASED)
    source = SourceStatus({"ns=2;i=1": "bad"}, {"our": "renew it"}, readings=7, overflows=1, skew=-3)
    assert report == SourceReport(source, link_problems={"F1": "silent"}, awaiting_frame=["F2"])
    assert report.to_stored() == RELEASED | {"format": 1, "link": RELEASED["link"] | {"offsets": {}}}


def test_the_other_instances_learn_the_offsets_of_the_nodes():
    report = SourceReport(SourceStatus(offsets={"ns=2;i=1": -15_000}), link_problems={}, awaiting_frame=[])
    assert SourceReport.from_stored(report.to_stored()) == report
