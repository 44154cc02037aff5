"""A fault that lasts is logged once, and so is its end."""

import logging


class Trouble:
    def __init__(self, log: logging.Logger, what: str) -> None:
        self.log, self.what = log, what
        self.problem: str | None = None

    def report(self, problem: object) -> None:
        # A database error's own text repeats the statement and its data.
        text = str(getattr(problem, "orig", problem)) or type(problem).__name__
        if text != self.problem:
            self.log.warning("%s: %s", self.what, text)
        self.problem = text

    def clear(self) -> None:
        if self.problem is not None:
            self.log.info("%s: working again", self.what)
        self.problem = None
