"""The first contact with a server, for init: having its certificate confirmed, and finding its vessels."""

import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from softassay.cli.common import say
from softassay.cli.opcua import in_session
from softassay.common.errors import UserError

if TYPE_CHECKING:
    from softassay.common.certificates import PinnedCertificate
    from softassay.config.sources import OpcUaSource
    from softassay.drafting.server_vessels import Nodes
    from softassay.sources.opcua.browsing import Variable
    from softassay.sources.opcua.session import Session
    from softassay.store.home import Home

MAX_NODES, DEPTH = 50_000, 20


@dataclass(frozen=True)
class ServerOptions:
    """How to connect to a server, and where in its tree to look."""

    thumbprint: Annotated[str | None, typer.Option(help="Trust the server's certificate if it has this one.")] = None
    certificate: Annotated[Path | None, typer.Option(help="The server's, if it does not offer it.")] = None
    user: Annotated[str | None, typer.Option(help="The log-in at the server. Default: anonymous.")] = None
    password_env: Annotated[str | None, typer.Option(help="The variable that holds the user's password.")] = None
    password_file: Annotated[Path | None, typer.Option(help="Or the file that holds it.")] = None
    security: Annotated[str | None, typer.Option(help="As in plant.toml. Default: Basic256Sha256.")] = None
    source_settings: Annotated[Path | None, typer.Option(help="TOML with other keys of the source, as for a CA.")] = (
        None
    )
    security_mode: Annotated[str | None, typer.Option(help="As in plant.toml. Default: SignAndEncrypt.")] = None
    under: Annotated[str | None, typer.Option(help="The node below which to look. Default: all objects.")] = None

    def settings(self, url: str) -> dict[str, Any]:
        """The source's section of plant.toml."""
        # In plant.toml, a relative path would start from the home.
        password_file = str(self.password_file.absolute()) if self.password_file else None
        given = {"security": self.security, "user": self.user, "password_env": self.password_env}
        given |= {"password_file": password_file, "security_mode": self.security_mode}
        try:
            others = tomllib.loads(self.source_settings.read_text("utf-8-sig")) if self.source_settings else {}
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise UserError(f"{self.source_settings} is not valid TOML in UTF-8: {error}") from None
        own = {"kind": "opcua", "url": url} | {key: value for key, value in given.items() if value is not None}
        return own | {key: value for key, value in others.items() if key not in own}


def _confirmed_thumbprint(pinned: "PinnedCertificate") -> str:
    from softassay.common.certificates import thumbprint

    offered = thumbprint(pinned.offered.read_bytes())
    if not sys.stdin.isatty():
        raise UserError(
            f"the server's certificate is not trusted yet. If the server shows the thumbprint {offered}, "
            f"run this again with --thumbprint {offered}"
        )
    say(f"The server's certificate has the thumbprint {offered}.")
    if not typer.confirm("Does the server itself show the same one?", err=True):
        raise UserError("the server's certificate is not trusted, so plant.toml was not written")
    return offered


def survey(home: "Home", name: str, source: "OpcUaSource", options: ServerOptions) -> "dict[str, Nodes]":
    """Return the nodes of each vessel on the server. Nothing is read or sent before its certificate is trusted."""
    from softassay.common.certificates import PinnedCertificate
    from softassay.drafting.server_vessels import find_vessels
    from softassay.sources.opcua.browsing import Browser

    async def read_tree(session: "Session") -> "list[Variable]":
        say(f"Reading the nodes of {source.url}.")
        browser = Browser(session, MAX_NODES)
        variables = [each async for branch in browser.branches(options.under, DEPTH) for each in branch.variables]
        # In part of a vessel, a match could look sure only because its rival was not seen.
        if browser.stopped:
            raise UserError(f"it has more than {MAX_NODES} nodes; give the node of the vessels' folder as --under")
        if not variables:
            raise UserError("it shows no variables; check that this log-in may browse them")
        return variables

    if options.thumbprint and source.security == "None":
        raise UserError("without security, the server's certificate proves nothing; leave out --security None")
    pinned = PinnedCertificate(home.pki, name)
    # What an earlier attempt left must not stand in for this server's offer, or for the thumbprint that is given now.
    pinned.offered.unlink(missing_ok=True)
    if options.certificate:
        if not options.thumbprint:
            raise UserError("--certificate needs the --thumbprint that the server shows")
        pinned.trust(options.thumbprint, options.certificate)
        return find_vessels(in_session(home, name, source, read_tree))
    if options.thumbprint:
        if source.server_uri:
            raise UserError("a server that is trusted by its CA is not pinned; leave out --thumbprint")
        pinned.trusted.unlink(missing_ok=True)
    try:
        return find_vessels(in_session(home, name, source, read_tree))
    except UserError:
        if not pinned.offered.exists():
            raise
    pinned.trust(options.thumbprint or _confirmed_thumbprint(pinned))
    return find_vessels(in_session(home, name, source, read_tree))
