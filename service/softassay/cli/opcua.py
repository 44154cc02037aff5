"""The commands opcua browse, check, endpoints and trust, for commissioning a source."""

import logging
from collections.abc import Awaitable, Callable, Coroutine
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from softassay.cli.common import HERE, HomeOption, print_table, say
from softassay.common.errors import NotFound, UserError

if TYPE_CHECKING:
    from softassay.config.sources import OpcUaSource
    from softassay.sources.opcua.session import Session
    from softassay.store.home import Home

T = TypeVar("T")

opcua = typer.Typer(help="Commission OPC UA sources.", no_args_is_help=True)


def _sources(home: "Home", name: str | None) -> "dict[str, OpcUaSource]":
    """Return the OPC UA source of this name or, without a name, all of them."""
    known = home.plant.opcua_sources
    if not known or (name and name not in known):
        raise NotFound(
            f"plant.toml has no OPC UA source{f' {name!r}' if name else ''} (it has: {', '.join(known) or 'none'}); "
            'add [sources.NAME] with kind = "opcua" and url = "opc.tcp://host:port"'
        )
    return {name: known[name]} if name else known


def in_session(home: "Home", name: str, source: "OpcUaSource", work: "Callable[[Session], Awaitable[T]]") -> T:
    from softassay.sources.opcua.session import connect

    async def run() -> T:
        async with connect(name, source, home.pki) as session:
            return await work(session)

    return _run_explained(home, name, source, run())


def _run_explained(home: "Home", name: str, source: "OpcUaSource", work: Coroutine[None, None, T]) -> T:
    """Run work with a source's server, and put a failure into plain words."""
    import asyncio

    from asyncua.ua.uaerrors import UaError

    from softassay.sources.opcua.security import explain

    logging.getLogger("asyncua").setLevel(logging.CRITICAL)
    try:
        return asyncio.run(work)
    except BrokenPipeError:
        raise
    except (UaError, OSError, UserError) as error:
        raise UserError(f"source {name}: {explain(error, source, home.pki)}") from None


@opcua.command()
def browse(
    source: str,
    node: Annotated[str | None, typer.Argument(help="Where to start. Default: all objects.")] = None,
    depth: Annotated[int, typer.Option(min=1, max=50)] = 6,
    folder: HomeOption = HERE,
) -> None:
    """Show a server's tree, as lines for plant.toml."""
    from softassay.sources.opcua.browsing import Browser
    from softassay.sources.opcua.tree_listing import tree_lines
    from softassay.store.home import Home

    async def show(session: "Session") -> None:
        async for line in tree_lines(Browser(session), source, node, depth):
            print(line)

    home = Home(folder)
    in_session(home, source, _sources(home, source)[source], show)


@opcua.command()
def check(
    source: Annotated[str | None, typer.Argument(help="Default: all.")] = None, folder: HomeOption = HERE
) -> None:
    """Try every configured tag and write target, and say what is wrong. Nothing is written."""
    from functools import partial

    from softassay.sources.opcua import checking
    from softassay.store.home import Home

    home, failures = Home(folder), []
    for name, config in _sources(home, source).items():
        try:
            report = in_session(home, name, config, partial(checking.check, plant=home.plant, name=name, source=config))
        except UserError as error:
            failures.append(str(error))
            continue
        if not report.rows:
            say(f"source {name}: connected. No vessel uses it yet; see its tags with: softassay opcua browse {name}")
            continue
        print_table(["vessel", "use", "node", "value", "result"], report.rows)
        for note in report.notes:
            say(f"note: {note}")
        if report.wrong:
            failures.append(f"source {name}: {report.wrong} of {len(report.rows)} are wrong")
        else:
            say(f"source {name}: all {len(report.rows)} are good")
    if failures:
        raise UserError("\n".join(failures))


@opcua.command()
def endpoints(source: str, folder: HomeOption = HERE) -> None:
    """List the security policies, modes and kinds of log-in that a source's server offers."""
    from softassay.sources.opcua.endpoints import discover, mode_name, policy_name
    from softassay.store.home import Home

    home = Home(folder)
    config = _sources(home, source)[source]
    offered = _run_explained(home, source, config, discover(config)) or in_session(
        home, source, config, lambda session: session.client.get_endpoints()
    )
    rows = {
        (
            policy_name(each),
            mode_name(each),
            ", ".join(sorted({token.TokenType.name for token in each.UserIdentityTokens or []})),
            each.Server.ApplicationUri or "",
        )
        for each in offered
    }
    print_table(["security", "security_mode", "log-in", "server_uri"], sorted(rows))


@opcua.command()
def trust(
    source: str,
    thumbprint: str,
    certificate: Annotated[Path | None, typer.Option(help="The server's certificate, if it does not offer it.")] = None,
    folder: HomeOption = HERE,
) -> None:
    """Trust the certificate that a source's server offered."""
    from softassay.common.certificates import PinnedCertificate
    from softassay.store.home import Home

    home = Home(folder)
    _sources(home, source)
    PinnedCertificate(home.pki, source).trust(thumbprint, certificate)
    say(f"Trusted. The server must trust ours in turn: {home.pki / 'client.der'}")
