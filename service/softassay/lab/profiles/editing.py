"""Saving, correcting and removing profiles. Each change is audited."""

from sqlalchemy import Connection

from softassay.audit import queries as audit
from softassay.common.errors import Conflict
from softassay.lab.profiles import queries
from softassay.lab.profiles.queries import Profile
from softassay.lab.profiles.settings import ColumnAnswer, Settings


def save(
    db: Connection,
    known: Profile | None,
    name: str,
    headings: list[str],
    answers: Settings,
    who: str,
    reason: str | None = None,
) -> Profile:
    """Correct the `known` profile, or add one. Answers that concern only one file are not kept."""
    for other in queries.list_profiles(db):
        if other.name.casefold() == name.casefold() and (known is None or other.id != known.id):
            raise Conflict(f"there is already a profile {other.name!r}; choose another name")
    answers = answers.lasting()
    old, new = _for_audit(known.name, known.answers) if known else None, _for_audit(name, answers)
    if known and (old, known.headings) == (new, headings):
        return known
    profile_id = queries.save(db, known.id if known else None, name, headings, answers, who)
    audit.record(db, who, "profile corrected" if known else "profile saved", f"profile {name}", old, new, reason)
    return queries.find(db, profile_id)


def remove(db: Connection, profile: Profile, who: str, reason: str) -> None:
    queries.remove(db, profile.id)
    old = _for_audit(profile.name, profile.answers)
    audit.record(db, who, "profile removed", f"profile {profile.name}", old, None, reason)


def naming(db: Connection, analyte: str) -> list[Profile]:
    """The profiles that take a column for this analyte."""
    return [each for each in queries.list_profiles(db) if _renamed(each.answers, analyte, "") != each.answers]


def rename_analyte(db: Connection, old: str, new: str, who: str, reason: str | None) -> None:
    for profile in naming(db, old):
        save(db, profile, profile.name, profile.headings, _renamed(profile.answers, old, new), who, reason)


def _renamed(answers: Settings, old: str, new: str) -> Settings:
    columns = {
        heading: column.model_copy(update={"analyte": new}) if column.analyte == old else column
        for heading, column in answers.columns.items()
    }
    mapping = answers.mapping
    if headings := [heading for heading, name in mapping.columns.items() if name == old]:
        mapping = mapping.with_answer({"columns": dict.fromkeys(headings, new)})
    return answers.model_copy(update={"columns": columns, "mapping": mapping})


def _for_audit(name: str, answers: Settings) -> dict[str, object]:
    """The profile as flat values, so that the audit trail shows which of them changed."""
    settings = answers.as_json()
    settings.pop("columns", None)
    mapping, usual = settings.pop("mapping", {}), settings.pop("usual", {})
    for key in ("columns", "units"):
        mapping |= {f"{key}: {heading}": value or "left out" for heading, value in mapping.pop(key, {}).items()}
    columns = {f"column {heading}": _describe(column) for heading, column in answers.columns.items()}
    return {"name": name, **columns, **mapping, **{f"usual {key}": each for key, each in usual.items()}, **settings}


def _describe(column: ColumnAnswer) -> str:
    units = [f"{written} means {unit}" if written else f"in {unit}" for written, unit in column.units.items()]
    molar_mass = [f"{column.molar_mass:g} g/mol"] if column.molar_mass else []
    return ", ".join([column.analyte or "left out", *units, *molar_mass])
