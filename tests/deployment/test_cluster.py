import pytest
from distributed import Client, LocalCluster

from support import cli


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    cli("simulate", "--out", folder := tmp_path_factory.mktemp("cluster"), "--batches", 3)
    return "--online", folder / "online.csv", "--assays", folder / "assays.csv", "--target", "penicillin", "biomass"


def results(files, model, *where):
    assert cli("train", *files, "--out", model, *where).code == 0
    scores = cli("evaluate", *files, "--method", "kta-lssvr", "--json", *where)
    assert scores.code == 0
    return model.read_bytes(), scores.out


def test_models_and_scores_are_the_same_on_a_dask_cluster_and_on_several_cores(files, tmp_path):
    alone = results(files, tmp_path / "alone")
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        assert results(files, tmp_path / "dask", "--dask", cluster.scheduler_address) == alone
        with Client(cluster) as client:
            assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) >= 5
    assert results(files, tmp_path / "cores", "--jobs", 2) == alone
