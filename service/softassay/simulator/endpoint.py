"""An OPC UA endpoint that is encrypted, anonymous and read-only. asyncua's defaults are none of these."""

import socket
from urllib.parse import urlparse

from asyncua import ua
from asyncua.crypto.permission_rules import SimpleRoleRuleset, User, UserRole
from asyncua.server.internal_server import InternalServer
from asyncua.server.server import Server
from asyncua.server.user_managers import UserManager
from asyncua.ua.object_ids import ObjectIds

from softassay.common.certificates import Identity
from softassay.common.errors import UserError


class _EncryptedOnly(UserManager):
    """Refuses sessions without a client certificate.

    asyncua keeps an unencrypted channel for discovery, and would otherwise open sessions on it.
    """

    def get_user(
        self,
        iserver: InternalServer,
        username: str | None = None,
        password: str | None = None,
        certificate: bytes | None = None,
    ) -> User | None:
        return User(role=UserRole.User) if certificate else None


class _ReadOnly(SimpleRoleRuleset):
    """Refuses the Write service altogether, because some of the standard nodes are writable."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        write = ua.NodeId(ua.Int32(ObjectIds.WriteRequest_Encoding_DefaultBinary))
        self._permission_dict[UserRole.User].remove(write)


async def make_server(url: str, identity: Identity) -> Server:
    """Create a server that is not yet listening. The caller adds its nodes and writes its CurrentTime."""
    _check_address(url)
    server = Server(user_manager=_EncryptedOnly())
    server.set_server_name("softassay simulator")
    await server.init()
    await server.set_application_uri(identity.uri)
    server.set_endpoint(url)
    server.set_security_policy([ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt], _ReadOnly())
    server.set_identity_tokens([ua.AnonymousIdentityToken])
    server.disable_clock()
    await server.load_certificate(identity.certificate)
    await server.load_private_key(identity.key)
    return server


def _check_address(url: str) -> None:
    """Check that the server can listen at this address.

    asyncua logs a traceback if it cannot bind, and listens on every interface if the address has no host.
    """
    try:
        parts = urlparse(url)
        host, port = (parts.hostname, parts.port) if parts.scheme == "opc.tcp" else (None, None)
    except ValueError:
        host, port = None, None
    if not host or not port:
        raise UserError(f"{url!r} is not an OPC UA address. Write it like opc.tcp://127.0.0.1:4840.")
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        raise UserError(
            f"The simulator cannot listen on {host} port {port}: {error.strerror}."
            " Stop the program that uses the port, or choose another."
        ) from None
