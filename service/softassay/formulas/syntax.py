"""Parsing the text of a formula into a tree."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from softassay.common.errors import UserError

MAX_LENGTH, MAX_DEPTH = 1000, 20
COMPARISONS = ("<", "<=", ">", ">=")

# A unit without brackets ends at a space or an operator, except that a slash or a power belongs to it: 500 g/L.
_TOKEN = re.compile(
    r"""(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
        (?:\s*\[(?P<bracketed>[^\[\]]+)\] | \s*(?P<unit>(?:[%‰°]|[^\W\d_]|(?<=\s)1/)(?:[\w%°/]|\^-?[0-9])*))?
      | (?P<name>[^\W\d][\w.]*) | "(?P<quoted>[^"]+)" | '(?P<single_quoted>[^']+)'
      | (?P<symbol>\*\*|<=|>=|[-+*/^(),<>])""",
    re.VERBOSE,
)
_SPACE = re.compile(r"\s*")
_PLAIN_SIGNS = str.maketrans("−×·÷", "-**/")


class FormulaError(UserError):
    """A formula cannot be calculated as it is written."""


@dataclass(frozen=True)
class Number:
    text: str
    value: float
    unit: str | None


@dataclass(frozen=True)
class Name:
    text: str
    name: str


@dataclass(frozen=True)
class Call:
    """A function with its arguments. A leading minus is the function "negative"."""

    text: str
    function: str
    arguments: tuple["Node", ...]


@dataclass(frozen=True)
class Chain:
    """Operands with operators of one precedence between them, to be applied from left to right."""

    text: str
    first: "Node"
    rest: tuple[tuple[str, "Node"], ...]


Node = Number | Name | Call | Chain
"""Each has the `text` that it was parsed from, for messages."""


class _Token(NamedTuple):
    start: int
    end: int
    symbol: str | None
    operand: Number | Name | None


def _tokens(text: str) -> Iterator[_Token]:
    position = 0
    while (space := _SPACE.match(text, position)) and space.end() < len(text):
        if not (match := _TOKEN.match(text, space.end())):
            raise FormulaError(f"{text[space.end()]!r} at character {space.end() + 1} has no meaning in a formula")
        operand: Number | Name | None = None
        if match["number"]:
            operand = Number(match[0], float(match["number"]), match["bracketed"] or match["unit"])
        elif name := match["name"] or match["quoted"] or match["single_quoted"]:
            operand = Name(match[0], name)
        yield _Token(match.start(), match.end(), "^" if match[0] == "**" else match["symbol"], operand)
        position = match.end()
    yield _Token(len(text), len(text), None, None)


class _Parser:
    """A recursive descent, with one method for each level of precedence."""

    def __init__(self, text: str) -> None:
        self._text, self._tokens = text, list(_tokens(text))
        self._position = self._depth = 0

    def whole(self) -> Node:
        node = self._comparison()
        if self._position < len(self._tokens) - 1:
            raise self._expected("an operator such as + or *")
        return node

    @property
    def _next(self) -> _Token:
        return self._tokens[self._position]

    def _take(self, *symbols: str) -> str | None:
        if (symbol := self._next.symbol) not in symbols:
            return None
        self._position += 1
        return symbol

    def _text_since(self, start: int) -> str:
        return self._text[start : self._tokens[self._position - 1].end]

    def _expected(self, what: str) -> FormulaError:
        start, end = self._next.start, self._next.end
        if start == end:
            return FormulaError(f"the formula ends where {what} is expected")
        return FormulaError(f"expected {what} at character {start + 1}, but found {self._text[start:end]!r}")

    def _nested(self, read: Callable[[], Node]) -> Node:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise FormulaError(f"it is nested more than {MAX_DEPTH} levels deep; make a part of it a calculated tag")
        node = read()
        self._depth -= 1
        return node

    def _chain(self, operators: tuple[str, ...], read: Callable[[], Node]) -> Node:
        start, first, rest = self._next.start, read(), []
        while operator := self._take(*operators):
            rest.append((operator, read()))
        return Chain(self._text_since(start), first, tuple(rest)) if rest else first

    def _comparison(self) -> Node:
        node = self._chain(COMPARISONS, self._sum)
        if isinstance(node, Chain) and len(node.rest) > 1 and node.rest[0][0] in COMPARISONS:
            raise FormulaError(f"{node.text} compares more than two values; write it as (a < b) * (b < c)")
        return node

    def _sum(self) -> Node:
        return self._chain(("+", "-"), self._product)

    def _product(self) -> Node:
        return self._chain(("*", "/"), self._signed)

    def _signed(self) -> Node:
        start = self._next.start
        if not (sign := self._take("-", "+")):
            return self._power()
        operand = self._nested(self._signed)
        if sign == "+":
            return operand
        # The sign belongs to the number, since -5 °C is not the negative of 5 °C.
        if isinstance(operand, Number):
            return Number(self._text_since(start), -operand.value, operand.unit)
        return Call(self._text_since(start), "negative", (operand,))

    def _power(self) -> Node:
        start, base = self._next.start, self._operand()
        if not self._take("^"):
            return base
        exponent = self._nested(self._signed)
        return Chain(self._text_since(start), base, (("^", exponent),))

    def _operand(self) -> Node:
        if self._take("("):
            node = self._nested(self._comparison)
            self._close()
            return node
        start, operand = self._next.start, self._next.operand
        if operand is None:
            raise self._expected("a number or a name")
        self._position += 1
        if isinstance(operand, Number) or not self._take("("):
            return operand
        arguments = [] if self._next.symbol == ")" else [self._nested(self._comparison)]
        while self._take(","):
            arguments.append(self._nested(self._comparison))
        self._close()
        return Call(self._text_since(start), operand.name.casefold(), tuple(arguments))

    def _close(self) -> None:
        if not self._take(")"):
            raise self._expected("a closing bracket")


@lru_cache(maxsize=1024)
def parse(text: str) -> Node:
    """Return the tree of a formula. Raises FormulaError if it is malformed, too long or too deep."""
    if len(text) > MAX_LENGTH:
        raise FormulaError(
            f"it is {len(text):,} characters long, and the limit is {MAX_LENGTH:,}; make a part of it a calculated tag"
        )
    return _Parser(text.translate(_PLAIN_SIGNS)).whole()


def names_in(node: Node) -> list[str]:
    """Return the names of the tags and conditions in a tree, each once, in the order of the text."""
    match node:
        case Name():
            return [node.name]
        case Call():
            children = node.arguments
        case Chain():
            children = (node.first, *(operand for _, operand in node.rest))
        case _:
            return []
    return list(dict.fromkeys(name for child in children for name in names_in(child)))
