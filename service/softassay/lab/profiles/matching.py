"""Finding the profile for a file by its headings."""

from collections.abc import Sequence
from dataclasses import dataclass

from softassay.common.errors import Conflict, NotFound
from softassay.importer.uploads import Shapes
from softassay.lab.profiles.queries import Profile
from softassay.lab.profiles.settings import Settings, Usual

# An analyser's columns vary with its modules. A short sheet with other columns is as likely to be someone else's.
MIN_SHARED_HEADINGS, MIN_SHARE = 8, 2 / 3


@dataclass(frozen=True)
class Match:
    """A profile that a file may be read with."""

    profile: Profile
    exact: bool
    """Whether the file has just the profile's headings."""

    @property
    def settings(self) -> Settings:
        """Other columns may mean another instrument of the same make, whose dates and numbers are set differently."""
        answers = self.profile.answers
        return answers if self.exact else answers.model_copy(update={"usual": Usual(encoding=answers.usual.encoding)})


def encodings_of(profiles: Sequence[Profile]) -> set[str]:
    return {encoding for each in profiles if (encoding := each.answers.usual.encoding)}


def matches(profiles: Sequence[Profile], shapes: Shapes, name: str | None = None) -> list[Match]:
    """The profile with this name; or else those with the file's headings or, if there is none, with most of them."""
    exact, similar = [], []
    for profile in profiles:
        own, known = set(shapes.in_encoding(profile.answers.usual.encoding)), set(profile.headings)
        if name is not None and profile.name.casefold() == name.casefold():
            return [Match(profile, exact=True)]
        if own and own == known:
            exact.append(Match(profile, exact=True))
        elif len(own & known) >= max(MIN_SHARED_HEADINGS, MIN_SHARE * len(own | known)):
            similar.append(Match(profile, exact=False))
    if name is not None:
        names = ", ".join(each.name for each in profiles) or "none"
        raise NotFound(f"there is no profile {name!r} (profiles: {names})")
    return exact or similar


def only_match(file: str, found: Sequence[Match], cure: str) -> Match | None:
    """The one profile that fits, if any. A guess among several could give another analyser's units."""
    if len(found) > 1:
        raise Conflict(f"{file} fits several profiles: {', '.join(each.profile.name for each in found)}; {cure}")
    return found[0] if found else None
