"""OPC UA node ids as they are written in plant.toml. A server may change a namespace's index, but not its URI."""

import re
from dataclasses import dataclass
from urllib.parse import unquote

from softassay.common.errors import UserError

_NODE_ID = re.compile(
    # The element comes first, because an identifier may end in anything, "[2]" included.
    r"(?:element=(?P<element>\d{1,9});)?"
    r"(?:ns=(?P<index>\d{1,4});|nsu=(?P<uri>[^;]+);)?"
    r"(?P<identifier>i=\d{1,10}|s=.+|g=[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}|b=[\w+/=]+)"
)


@dataclass(frozen=True)
class NodeAddress:
    """A node id, split into its namespace and its identifier."""

    namespace: int | str
    """An index or a URI."""
    identifier: str
    element: int | None = None
    """Which element of an array is meant, counted from 0."""

    @classmethod
    def parse(cls, text: str) -> "NodeAddress":
        match = _NODE_ID.fullmatch(text.strip())
        if match is None:
            raise UserError(f"{text!r} is not a node id; write it like nsu=urn:plant;s=F1.pH or ns=2;i=1001")
        namespace = unquote(match["uri"]) if match["uri"] else int(match["index"] or 0)
        return cls(namespace, match["identifier"], int(match["element"]) if match["element"] else None)
