"""The commands demo and simulate."""

import sys
import threading
from pathlib import Path
from typing import Annotated

import typer

from softassay.cli.common import Port, Seed, progress_bar, say
from softassay.common import times
from softassay.common.errors import UserError
from softassay.common.logs import start_logging

Speed = Annotated[float, typer.Option(min=0.001, max=100_000, help="Simulated seconds in each real one.")]


def demo(
    folder: Annotated[Path, typer.Option("--home", help="Where the demo keeps its work.")] = Path("softassay-demo"),
    port: Port = 8000,
    speed: Speed = 720,
    browser: Annotated[bool, typer.Option(help="From a terminal, open the console.")] = True,
) -> None:
    """Run a simulated plant and the service, live."""
    import webbrowser

    from softassay.api.server import Listener, listen, run_loop
    from softassay.demo import Demo

    start_logging()
    with listen("127.0.0.1", port) as bound, Demo.opened(folder) as plant:
        if not plant.prepared:
            say("Simulating past batches and training on them; a later start reuses this work.")
            with progress_bar("Preparing"):
                plant.prepare()
        listener = Listener(bound)
        address, (link, token) = listener.address, plant.new_credentials()

        def announce() -> None:
            say(f"\nThe demo plant is live at {address}, {speed:g} times faster than real time. Ctrl-C ends it.\n")
            say(f"  Console (this link signs you in): {address}/{link}\n")
            say(f"  API token: {token}\n")
            for path in ("vessels", f"batches/{plant.first_batch}/comparison"):
                say(f"  curl -H 'Authorization: Bearer {token}' {address}/api/v1/{path}")
            say(f"\n  A batch's report, once signed in: {address}/api/v1/batches/{plant.first_batch}/report")
            if browser and sys.stderr.isatty():
                threading.Thread(target=webbrowser.open, args=[f"{address}/{link}"], daemon=True).start()

        run_loop(plant.run(listener, speed, announce))


def simulate(
    out: Annotated[Path | None, typer.Option(help="The folder for the tidy files.")] = None,
    batches: Annotated[int, typer.Option(min=1, max=10_000)] = 10,
    seed: Seed = 0,
    hours: float = 400,
    step: Annotated[str, typer.Option(help="The time between rows.")] = "1h",
    alike: Annotated[bool, typer.Option("--alike", help="Give every batch the default set points and start.")] = False,
    same_materials: Annotated[
        bool, typer.Option("--same-materials", help="Give every batch the same strain, inoculum and feed strength.")
    ] = False,
    hold: Annotated[str, typer.Option(help="With --out: how long a disturbance holds each level.")] = "6min",
    scale: Annotated[float, typer.Option(help="With --out: the vessel's size, in multiples of 100 L.")] = 1,
    spectra: Annotated[bool, typer.Option("--spectra", help="Add a Raman probe.")] = False,
    fault: Annotated[list[str] | None, typer.Option(help="Such as feed:step:-20@100-150 or ph:off@80.")] = None,
    serve: Annotated[bool, typer.Option("--serve", help="Run an OPC UA server with four vessels instead.")] = False,
    host: str = "127.0.0.1",
    port: Port = 4840,
    speed: Speed = 1,
    folder: Annotated[Path, typer.Option("--home", help="With --serve: the home to set up for it.")] = Path(
        "softassay-simulator"
    ),
) -> None:
    """Simulate penicillin batches into tidy files, or as an OPC UA server."""
    from softassay.simulator import lab, pensim
    from softassay.simulator.faults import Fault
    from softassay.simulator.tidy import write_tidy

    faults = [Fault.parse(text) for text in fault or ()]
    varied_materials = not (alike or same_materials)
    if serve:
        import asyncio

        from softassay.simulator import standalone

        start_logging()
        url = f"opc.tcp://{host}:{port}"
        words = f"Serving at {url} until Ctrl-C. Watch it with: softassay serve --home {folder}"
        asyncio.run(
            standalone.serve(folder, url, speed, seed, tuple(faults), varied_materials, spectra, lambda: say(words))
        )
    elif out is None:
        raise UserError("give --out DIR for files, or --serve for an OPC UA server")
    else:
        step_h, hold_h = (times.parse_duration(each) / times.HOUR for each in (step, hold))
        runs = pensim.simulate(
            batches,
            seed=seed,
            hours=hours,
            step_h=step_h,
            varied=not alike,
            faults=faults,
            varied_materials=varied_materials,
            hold_h=hold_h,
            scale=scale,
            spectra=spectra,
        )
        write_tidy(out, runs, [lab.sample(run, seed=seed * 10_000 + index) for index, run in enumerate(runs)])
        say(f"Wrote {batches} {'batch' if batches == 1 else 'batches'} to {out}.")
