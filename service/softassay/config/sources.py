"""The [sources] section of plant.toml."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from softassay.common.times import HOUR, MINUTE, SECOND
from softassay.config.fields import Duration, Section
from softassay.config.node_ids import NodeAddress
from softassay.config.vessels import BatchNodes, Vessel


def _opc_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme != "opc.tcp" or not parts.hostname or not parts.port or parts.username:
        raise ValueError("expected opc.tcp://host:port, without a user name or password")
    return url


class BaseSource(Section):
    """The settings of any source, and what the rest of the service needs to know about its kind."""

    is_pushed: ClassVar[bool]
    """Whether each vessel sends its own readings, which are journalled. Otherwise we hold one link for all of them."""
    grace: Annotated[Duration, Field(le=HOUR)] = 2 * SECOND
    """How long a frame stays open after its end, for readings still on their way."""
    trust_clock: bool = False
    """Take the source's clock as true even where it differs from ours, as a simulator's does."""

    def connection(self) -> dict[str, str]:
        """Return the settings of the connection that any user may see."""
        return {}

    def check_vessel(self, name: str, vessel: Vessel) -> None:
        """Raise ValueError if the vessel asks for something that this kind of source cannot do."""
        raise NotImplementedError


class PushSource(BaseSource):
    """A source whose readings arrive over REST, or from a replayed file."""

    is_pushed = True

    kind: Literal["push"]
    timeout: Annotated[Duration, Field(ge=SECOND)] | None = None
    """A silence longer than this is an outage. If it is not set, it is learnt for each vessel from its pushes."""

    def check_vessel(self, name: str, vessel: Vessel) -> None:
        if vessel.batch != BatchNodes():
            raise ValueError(f"vessels.{name}.batch: a push source has no nodes; push batch and time_h instead")
        for tag_name, tag in vessel.tags.items():
            if tag.node or tag.axis_node:
                raise ValueError(f"vessels.{name}.tags.{tag_name}: a tag of source {vessel.source!r} takes no node")
        for condition_name, condition in vessel.conditions.items():
            if condition.node is not None:
                raise ValueError(f"vessels.{name}.conditions.{condition_name}: a pushed condition takes no node")
        if vessel.written_nodes:
            raise ValueError(f"vessels.{name}.write: a push source has no nodes to write to")


class OpcUaSource(BaseSource):
    """An OPC UA server to which the service subscribes."""

    is_pushed = False

    kind: Literal["opcua"]
    url: Annotated[str, AfterValidator(_opc_url)]
    security: Literal["Basic256Sha256", "Aes128_Sha256_RsaOaep", "Aes256_Sha256_RsaPss", "None"] = "Basic256Sha256"
    security_mode: Literal["SignAndEncrypt", "Sign"] = "SignAndEncrypt"
    server_uri: Annotated[str, Field(min_length=1)] | None = None
    ca_certificates: tuple[Path, ...] = ()
    revocation_lists: tuple[Path, ...] = ()
    """With these three, the server is trusted through a CA, as the application `server_uri`, and not by a pin."""
    user: Annotated[str, Field(min_length=1)] | None = None
    password_env: str | None = None
    password_file: Path | None = None
    """The user's password, or that of `user_key`. Paths start from the home."""
    user_certificate: Path | None = None
    user_key: Path | None = None
    write_back: bool = False
    history: Annotated[Duration, Field(le=10 * MINUTE)] = 5 * SECOND
    """How long the server's history may be read before live frames resume."""
    sampling: Annotated[Duration, Field(gt=0, le=MINUTE)] | None = None
    queue: Annotated[int, Field(ge=1, le=100_000)] = 20
    """Samples of one tag that the server keeps between two messages."""

    def connection(self) -> dict[str, str]:
        security = f"{self.security}, signed but not encrypted" if self.security_mode == "Sign" else self.security
        return {"url": self.url, "security": security}

    def check_vessel(self, name: str, vessel: Vessel) -> None:
        for tag_name, tag in vessel.tags.items():
            if tag.node is None:
                raise ValueError(f"vessels.{name}.tags.{tag_name}: a tag of source {vessel.source!r} needs a node")
        for tag_name, tag in vessel.probes.items():
            if any(NodeAddress.parse(node).element is not None for node in (tag.node, tag.axis_node) if node):
                raise ValueError(f"vessels.{name}.tags.{tag_name}: a probe reads whole arrays; take out element=")
        for condition_name, condition in vessel.conditions.items():
            if condition.node is None:
                raise ValueError(f"vessels.{name}.conditions.{condition_name}: give it a node, or leave it out")
        for node in vessel.written_nodes:
            if NodeAddress.parse(node).element is not None:
                raise ValueError(f"vessels.{name}.write: {node} is an element of an array, which cannot be written")

    @model_validator(mode="before")
    @classmethod
    def _holds_no_secret(cls, given: Any) -> Any:
        if isinstance(given, dict) and "password" in given:
            raise ValueError("a password does not belong in plant.toml; use password_env or password_file")
        return given

    @model_validator(mode="after")
    def _trust_fits(self) -> Self:
        given = [bool(each) for each in (self.server_uri, self.ca_certificates, self.revocation_lists)]
        if any(given) and not all(given):
            raise ValueError("to trust a CA, give all of ca_certificates, revocation_lists and server_uri")
        if self.security == "None" and (any(given) or self.security_mode == "Sign"):
            raise ValueError('security = "None" neither signs nor checks the server; choose another security')
        return self

    @model_validator(mode="after")
    def _login_fits(self) -> Self:
        passwords = bool(self.password_env) + bool(self.password_file)
        if (self.user or self.user_certificate) and self.security == "None":
            raise ValueError('a log-in is not sent unencrypted; choose a security other than "None"')
        if bool(self.user_certificate) != bool(self.user_key) or (self.user and self.user_key):
            raise ValueError("log in with user, or with both user_certificate and user_key")
        if passwords > 1 or (not self.user_key and passwords != bool(self.user)):
            raise ValueError("user goes with one of password_env and password_file")
        return self
