"""One lab file on its way in: finding its profile, reading it, and storing it whole or not at all."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sqlalchemy import Connection

from softassay.config.mapping import Mapping
from softassay.config.plant import Plant
from softassay.importer.findings import Decision
from softassay.importer.uploads import Reading
from softassay.lab.profiles import editing
from softassay.lab.profiles import queries as profiles
from softassay.lab.profiles.matching import Match
from softassay.lab.profiles.queries import Profile
from softassay.lab.profiles.settings import Settings, Usual
from softassay.lab.uploads import queries
from softassay.lab.uploads.answers import Answer, Answers
from softassay.lab.uploads.entry import enter_assays
from softassay.lab.uploads.receipt import Question, Receipt

DATE_ORDERS = {Decision("dates", "day first"): "day-first", Decision("dates", "month first"): "month-first"}


@dataclass(frozen=True)
class LabFile:
    """A file with all that is said about it. A given mapping outranks the answers, and they outrank the profile."""

    name: str
    content: bytes
    plant: Plant
    given: Mapping = field(default_factory=Mapping)
    match: Match | None = None
    answered: Sequence[Answer] | None = None
    """None for a caller that answers no questions."""

    @property
    def answers(self) -> Answers:
        saved = Answers(self.match.settings if self.match else Settings(), asking=self.answered is not None)
        return saved.followed_by(self.answered or ())

    @property
    def mapping(self) -> Mapping:
        return self.plant.mapping(self.given.over(self.answers.settings.mapping))

    @property
    def has_lasting_answers(self) -> bool:
        """Whether the answers add something to the profile, or would make one."""
        saved = self.match.settings if self.match else Settings()
        return self.answers.settings.lasting().as_json() != saved.as_json()

    def enter(self, db: Connection, reading: Reading, who: str, reason: str | None, preview: bool) -> Receipt:
        """Store the results with the file itself. A preview does the same, and then rolls the transaction back."""
        upload_id = queries.keep_original(db, self.name, self.content, who)
        receipt = enter_assays(db, self.plant, reading.tables, self.mapping, who, reason, upload_id, self.answers)
        if preview:
            db.rollback()
        receipt.settled += map(Question.of, reading.settled)
        if self.match and self.answered is None:
            receipt.notes.insert(0, f"read with the profile {self.match.profile.name}")
        return receipt if preview else receipt.check()

    def save_profile(self, db: Connection, reading: Reading, name: str, who: str) -> Profile:
        """Keep the answers for the next file. The name is that of the profile that was used, or a new one."""
        known = None
        if self.match and self.match.profile.name.casefold() == name.casefold():
            known = profiles.find(db, self.match.profile.id)
        settings = self.answers.settings
        # The next file may have only dates such as 05/06/2025, which do not show their order.
        orders = {DATE_ORDERS[each] for each in decisions_of(reading) if each in DATE_ORDERS}
        if len(orders) == 1:
            settings = Settings(usual=Usual.model_validate({"dates": orders.pop()})).over(settings)
        return editing.save(db, known, known.name if known else name, reading.headings, settings, who)


def decisions_of(reading: Reading) -> list[Decision]:
    return list(dict.fromkeys(each for table in reading.tables for each in table.findings.decisions))
