"""A plant whose analytes have no aliases or molar masses, for tests of lab files that need no edit on the server."""

import json

from support import cli, migrated_home

UNITS = {
    "glucose": "g/L",
    "lactate": "g/L",
    "glutamine": "mmol/L",
    "titer": "g/L",
    "vcd": "1e6 cells/mL",
    "biomass": "g/L",
}


def lab_plant(folder, periods):
    """`periods` has the first and last time of each batch."""
    analytes = "".join(f'{name} = {{ unit = "{unit}" }}\n' for name, unit in UNITS.items())
    vessels = "".join(f'[vessels.{name}]\nsource = "push"\ntags.ph = {{ unit = "pH" }}\n' for name in ("R1", "R2"))
    home = migrated_home(folder / "home")
    (home / "plant.toml").write_text(f'step = "1h"\n[analytes]\n{analytes}[sources.push]\nkind = "push"\n{vessels}')
    rows = "".join(f"{batch},{time},7\n" for batch, times in periods.items() for time in times)
    (folder / "online.csv").write_text(f"batch,time,ph\n{rows}")
    imported = cli("import", "--online", folder / "online.csv", "--home", home)
    assert imported.code == 0, imported.err
    return home


def upload(service, text, answers=None, preview=False, **form):
    if answers is not None:
        form["answers"] = json.dumps(answers)
    files = {"file": ("lab.csv", text)}
    return service.http.post("/assays/uploads", files=files, data=form, params={"preview": preview})


def standing(service, batch):
    """The results that count, as (analyte, age, value)."""
    found = service.get("/assays", batch=batch)["items"]
    current = (each for each in found if each["status"] in ("valid", "undecided"))
    return sorted((each["analyte"], round(each["time_h"], 2), round(each["value"], 4)) for each in current)
