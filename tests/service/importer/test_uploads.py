"""No uploaded file stops a running service."""

import io
import os
import signal
import sys
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from pathlib import Path

import pytest
from xlsxwriter import Workbook

from support import push_plant, pushed_rows, refusal


@pytest.mark.skipif(sys.platform != "linux", reason="it finds the worker in /proc")
def test_a_bad_file_or_a_dead_worker_costs_only_that_upload(tmp_path, serve, past):
    service = serve(push_plant(tmp_path / "home"))
    service.post("/vessels/R1/readings", {"rows": pushed_rows(past[0], slice(12))})

    def upload(content, **params):
        return service.http.post("/assays/uploads", files={"file": ("lab", content)}, params=params)

    with Workbook(buffer := io.BytesIO()) as made:
        sheet = made.add_worksheet()
        sheet.write_row("A1", ["batch", "time_h", "biomass"])
        sheet.write("XFD1048576", "x")
    assert "cell XFD1048576" in refusal(upload(buffer.getvalue(), preview=True), 422)
    wide = "batch,time_h,biomass" + "," * 1897 + "\nlive,2,0.2\n" + "\n" * 10**6
    assert upload(wide.encode()).json()["added"] == 1

    children = Path(f"/proc/{service.process.pid}/task/{service.process.pid}/children").read_text().split()
    (worker,) = (int(pid) for pid in children if b"anyio" in Path(f"/proc/{pid}/cmdline").read_bytes())
    os.kill(worker, signal.SIGSTOP)
    with ThreadPoolExecutor() as pool:
        uploads = [pool.submit(upload, f"batch,time_h,biomass\nlive,{age},0.3\n".encode()) for age in (4, 6)]
        try:
            # One upload has the stopped worker, and the other does not wait for it.
            (done,), (stuck,) = wait(uploads, return_when=FIRST_COMPLETED)
        finally:
            os.kill(worker, signal.SIGKILL)
    assert done.result().json()["added"] == 1
    assert "it crashed" in refusal(stuck.result(), 422)
    assert len(service.get("/assays")["items"]) == 2
    assert upload(b"batch,time_h,biomass\nlive,8,0.4\n").json()["added"] == 1
