"""The commands user and token."""

from typing import Annotated

import typer

from softassay.auth.roles import Role
from softassay.cli.common import HERE, HomeOption, ReasonOption, print_table, say, who
from softassay.cli.manage import opened

user = typer.Typer(help="Add and change the people who sign in.", no_args_is_help=True)
token = typer.Typer(help="Make and revoke API tokens.", no_args_is_help=True)

Address = Annotated[str, typer.Option(help="Where the user reaches the console.")]
LOCAL = "http://127.0.0.1:8000"


def _print_link(name: str, address: str, link: str) -> None:
    say(f"With this link {name} sets a password, once, within three days:")
    print(f"{address.rstrip('/')}/{link}")


@user.command()
def add(name: str, role: Role = Role.VIEWER, address: Address = LOCAL, folder: HomeOption = HERE) -> None:
    """Add a user, and print the link that sets their password."""
    from softassay.auth.queries import links, users

    with opened(folder) as (db, _):
        link = links.invite(db, users.add(db, name, role, who()), who())
    _print_link(name, address, link)


@user.command()
def reset(name: str, address: Address = LOCAL, folder: HomeOption = HERE) -> None:
    """Print a link that sets a new password."""
    from softassay.auth.queries import links, users

    with opened(folder) as (db, _):
        link = links.invite(db, users.find(db, name), who())
    _print_link(name, address, link)


@user.command()
def change(
    name: str,
    role: Role | None = None,
    disabled: Annotated[bool | None, typer.Option("--disable/--enable")] = None,
    reason: ReasonOption = None,
    folder: HomeOption = HERE,
) -> None:
    """Change a user's role, or disable them."""
    from softassay.auth.queries import users

    with opened(folder) as (db, _):
        changed = users.change(db, users.find(db, name), who(), role, disabled, reason)
    say(f"{changed.name}: {changed.role}{', disabled' if changed.disabled else ''}.")


@user.command("list")
def list_users(folder: HomeOption = HERE) -> None:
    """Show the users."""
    from softassay.auth.queries import users

    with opened(folder) as (db, _):
        rows = users.list_users(db)
    states = ("disabled" if row.disabled else "active" if row.password_hash else "no password yet" for row in rows)
    print_table(
        ["name", "role", "state"], [[row.name, row.role, state] for row, state in zip(rows, states, strict=True)]
    )


@token.command("create")
def create_token(name: str, role: Role = Role.VIEWER, folder: HomeOption = HERE) -> None:
    """Print a new token. It cannot be shown again."""
    from softassay.auth.queries import tokens

    with opened(folder) as (db, _):
        secret = tokens.create(db, name, role, who())
    print(secret)


@token.command("list")
def list_tokens(folder: HomeOption = HERE) -> None:
    """Show the tokens' names and roles."""
    from softassay.auth.queries import tokens

    with opened(folder) as (db, _):
        rows = tokens.list_tokens(db)
    print_table(["name", "role"], [[row.name, row.role] for row in rows])


@token.command()
def revoke(name: str, folder: HomeOption = HERE) -> None:
    """Stop a token from working."""
    from softassay.auth.queries import tokens

    with opened(folder) as (db, _):
        tokens.revoke(db, name, who())
    say(f"Revoked {name}.")
