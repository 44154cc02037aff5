from sqlalchemy import func, select

from softassay.store.tables import tiles
from softassay.trends.tiles import TILE_FRAMES
from support import cli, connected, push_plant


def test_a_replay_without_a_service_leaves_its_trends_thinned(tmp_path):
    rows = "".join(f"B1,{age},{30 + age % 3}\n" for age in range(2 * TILE_FRAMES + 10))
    (tmp_path / "online.csv").write_text(f"batch,time_h,temp [degC]\n{rows}")
    home = push_plant(tmp_path / "home", {"temp": "degC"})
    ran = cli("replay", tmp_path / "online.csv", "--vessel", "R1", "--batch", "b1", "--home", home)
    assert "Replayed B1 on R1" in ran.err
    with connected(home) as db:
        assert db.scalar(select(func.count()).select_from(tiles)) == 2
