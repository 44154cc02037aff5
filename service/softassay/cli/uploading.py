"""The command upload, which stores a lab file as the console does."""

from pathlib import Path
from typing import Annotated

from softassay.cli.common import (
    HERE,
    HomeOption,
    MappingFile,
    NoProfile,
    ProfileName,
    reason_option,
    say,
    say_notes,
    who,
)
from softassay.common.wording import counted


def upload(
    file: Path,
    profile: ProfileName = None,
    no_profile: NoProfile = False,
    reason: Annotated[str | None, reason_option("Lets the file correct stored results.")] = None,
    mapping: MappingFile = None,
    folder: HomeOption = HERE,
) -> None:
    """Store the results in a lab file, all of them or none. A running service picks them up by itself."""
    from softassay.config.loading import load_mapping
    from softassay.lab.bulk_entry import basis_of_checks
    from softassay.lab.profiles.queries import list_profiles
    from softassay.offline import uploading
    from softassay.plant_changes.check import require_fit
    from softassay.store.database import LAB
    from softassay.store.home import Home

    home = Home(folder)
    require_fit(home)
    with home.database.reading() as db:
        profiles = [] if no_profile else list_profiles(db)
    lab_file = uploading.with_profile(file, home.plant, load_mapping(mapping), profiles, profile)
    reading = uploading.read(file, lab_file)
    receipt = home.database.write_after_checks(
        lambda db: lab_file.enter(db, reading, who(), reason, preview=False), basis_of_checks, only=[LAB]
    )
    say_notes(receipt.notes)
    outcomes = receipt.outcomes
    added = counted(outcomes["added"], "new result")
    say(f"Stored {added} ({outcomes['corrected']} corrected, {outcomes['unchanged']} known).")
