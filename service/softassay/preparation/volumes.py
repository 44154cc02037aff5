"""The volumes of an addition, in litres."""

from softassay.common.errors import UserError


def broth_before(volume: float, stated: float | None, after_last: float | None) -> float:
    """The broth's volume before an addition: as stated, or else as the addition before left it."""
    broth = after_last if stated is None else stated
    if broth is None:
        raise UserError("a batch's first addition needs broth_volume, the volume of the broth before it")
    if broth <= 0 or broth + volume <= 0:
        raise UserError(f"{volume:g} L into a broth of {broth:g} L leaves no broth; check both volumes")
    return broth


def share(volume: float, broth: float) -> float:
    """The addition's share of the mixture. A withdrawal changes no concentration."""
    return max(volume, 0) / (broth + volume)
