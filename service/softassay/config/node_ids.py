"""Node ids as people write them. A namespace's index changes with the server; only its URI lasts."""

import re
from dataclasses import dataclass
from urllib.parse import unquote

from softassay.common.errors import UserError

_NODE_ID = re.compile(
    r"(?:ns=(?P<index>\d{1,4});|nsu=(?P<uri>[^;]+);)?"
    r"(?P<identifier>i=\d{1,10}|s=.+|g=[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}|b=[\w+/=]+)"
)


@dataclass(frozen=True)
class Address:
    namespace: int | str
    """An index or a URI."""
    identifier: str

    @classmethod
    def parse(cls, text: str) -> "Address":
        match = _NODE_ID.fullmatch(text.strip())
        if match is None:
            raise UserError(f"{text!r} is not a node id; expected the like of nsu=urn:plant;s=F1.pH or ns=2;i=1001")
        return cls(unquote(match["uri"] or "") or int(match["index"] or 0), match["identifier"])
