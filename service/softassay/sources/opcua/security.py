"""Encryption and log-in, and plain messages for the errors of a connection."""

import asyncio
import os
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from asyncua import Client, ua
from asyncua.ua.uaerrors import UaStatusCodeError
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from softassay.common.authorities import Authorities, ca_name
from softassay.common.certificates import PinnedCertificate, date_problem, ensure_identity, read_certificates
from softassay.common.errors import UserError
from softassay.config.sources import OpcUaSource
from softassay.sources.opcua.client import POLICIES, SourceClient
from softassay.sources.opcua.endpoints import certificates_of, configured_endpoint, discover
from softassay.sources.opcua.statuses import CODE_BITS, is_about_a_certificate, status_name

WARN_BEFORE = timedelta(days=60)
CODES = ua.StatusCodes
BAD_LOGIN = CODES.BadUserAccessDenied, CODES.BadIdentityTokenRejected, CODES.BadIdentityTokenInvalid
CA_UNKNOWN = "give the server the certificate and a current revocation list of each CA above {}"
# What to do when the server refuses our certificate for one of these reasons.
CURES = {
    CODES.BadCertificateTimeInvalid: "the server's clock is outside the dates of {}; correct the clock",
    CODES.BadCertificateRevoked: "replace {}, which has been revoked",
    CODES.BadCertificateUseNotAllowed: "replace {} with one that allows client authentication and data encipherment",
    CODES.BadCertificateUriInvalid: "replace {} with one that has a single application URI",
    CODES.BadCertificatePolicyCheckFailed: "replace {} with one whose key and signature fit the security policy",
    CODES.BadCertificateChainIncomplete: CA_UNKNOWN,
    CODES.BadCertificateRevocationUnknown: CA_UNKNOWN,
    CODES.BadCertificateIssuerRevocationUnknown: CA_UNKNOWN,
    CODES.BadCertificateIssuerTimeInvalid: CA_UNKNOWN,
    CODES.BadCertificateIssuerRevoked: "replace {}, whose CA has been revoked",
}
# Extra waits before the next attempt. Retrying a bad log-in too soon could lock the account. If there are too many
# sessions, one of them may be our own last one, which times out within half a minute.
WAIT_S: dict[int | None, float] = {**dict.fromkeys(BAD_LOGIN, 60.0), CODES.BadTooManySessions: 5.0}


def status_code_of(error: Exception) -> int | None:
    """Return the OPC UA status code of an error, if it has one."""
    return error.code & CODE_BITS if isinstance(error, UaStatusCodeError) else None


def explain(error: Exception, source: OpcUaSource, pki: Path) -> str:
    """Say why a connection failed and, where it is known, what to do."""
    if (code := status_code_of(error)) in BAD_LOGIN:
        who = source.user or ("the user certificate" if source.user_certificate else "an anonymous user")
        return f"the server refuses the log-in of {who}; check the source's user and password, or its certificate"
    if code and (code == CODES.BadSecurityChecksFailed or is_about_a_certificate(code)):
        return _explain_our_certificate(code, pki / "client.der")
    if code == CODES.BadTooManySessions:
        return "the server allows no more sessions; close another client"
    if isinstance(error, OSError) and not error.filename:
        return f"cannot reach {source.url}"
    return str(error) or type(error).__name__


def _explain_our_certificate(code: int, path: Path) -> str:
    """A status about a certificate comes from the server, and so is about ours. We judge the server's ourselves."""
    with suppress(UserError):
        if problem := date_problem(read_certificates(path)[0]):
            return f"the server refuses our certificate, which {problem}; renew {path}, or correct the clocks"
    if code in CURES:
        name = status_name(ua.StatusCode(ua.UInt32(code)))
        return f"the server refuses our certificate ({name}): {CURES[code].format(path)}"
    return (
        f"the server does not trust our certificate; have its administrator trust {path}. "
        "If it is trusted already, check the server's clock"
    )


def _password(source: OpcUaSource, home: Path) -> str | None:
    """Read the password. This is done at each attempt, so that a corrected file needs no restart."""
    if source.password_file:
        return (home / source.password_file).read_text("utf-8-sig").rstrip("\r\n")
    if source.password_env and not os.environ.get(source.password_env):
        raise UserError("the environment variable that password_env names is not set")
    return source.password_env and os.environ[source.password_env]


async def _log_in(client: Client, source: OpcUaSource, home: Path) -> None:
    password = _password(source, home)
    if source.user:
        client.set_user(source.user)
        client.set_password(password or "")
    if source.user_certificate and source.user_key:
        try:
            await client.load_client_certificate(home / source.user_certificate)
            await client.load_private_key(home / source.user_key, password)
        except (ValueError, TypeError):
            raise UserError(
                "cannot read user_certificate or user_key; each is .pem or .der, and a locked key needs its password"
            ) from None


def _expiring(which: str, certificate: x509.Certificate | None) -> dict[str, str]:
    if certificate is None or (end := certificate.not_valid_after_utc) - datetime.now(UTC) > WARN_BEFORE:
        return {}
    return {which: f"{which} is valid only until {end:%Y-%m-%d}; renew it"}


def _check_server(presented: list[x509.Certificate], pin: PinnedCertificate, source: OpcUaSource) -> dict[str, str]:
    """Raise UserError unless the server's certificate is trusted. Return notices about it and its CAs."""
    notices = _expiring("the server's certificate", presented[0])
    if not source.server_uri:
        pin.check(presented[0].public_bytes(Encoding.DER))
        return notices
    home = pin.pki.parent
    authorities = Authorities.read(
        [home / path for path in source.ca_certificates], [home / path for path in source.revocation_lists]
    )
    for issuer in authorities.verify(presented, source.server_uri):
        notices |= _expiring(f"the certificate of {ca_name(issuer)}", issuer)
        if due := authorities.list_overdue_since(issuer):
            notices[f"list of {ca_name(issuer)}"] = (
                f"the revocation list of {ca_name(issuer)} has been out of date since {due:%Y-%m-%d}, "
                "so a later revocation is not noticed; replace it"
            )
    return notices


async def connect_securely(client: SourceClient, name: str, source: OpcUaSource, pki: Path) -> dict[str, str]:
    """Check the server's certificate, connect and log in. Returns notices about certificates and revocation lists."""
    endpoints = await discover(source)
    endpoint = configured_endpoint(endpoints, source) if endpoints else None
    if source.security == "None":
        if not endpoint:
            raise UserError('the server does not allow a connection without security; leave out security = "None"')
        await client.connect()
        return {}
    identity = await asyncio.to_thread(ensure_identity, pki, "client")
    ours, pin = read_certificates(identity.certificate)[0], PinnedCertificate(pki, name)
    shown = certificates_of(endpoint) if endpoint else []
    if not shown and not pin.trusted.exists():
        raise UserError(
            "the server does not show its certificate on an unencrypted connection; "
            "export it from the server, and give the file to softassay opcua trust"
        )
    presented = shown or read_certificates(pin.trusted)
    notices = await asyncio.to_thread(_check_server, presented, pin, source)
    client.application_uri = identity.uri
    await client.set_security(
        POLICIES[source.security],
        ours.public_bytes(Encoding.DER),
        identity.key,
        server_certificate=presented[0].public_bytes(Encoding.DER),
        mode=ua.MessageSecurityMode[source.security_mode],
    )
    await _log_in(client, source, pki.parent)
    try:
        await client.connect()
    except (UaStatusCodeError, ConnectionError) as error:
        if shown or not client.channel_refused or status_code_of(error) in CURES:
            raise
        raise UserError(
            "the server refuses the connection, and does not show its certificate or its settings. Check that it "
            f"trusts our certificate {identity.certificate}, that its own is still {pin.trusted}, "
            f"and that it offers {source.security} ({source.security_mode})"
        ) from None
    return notices | _expiring("our certificate", ours) | _expiring("the user's certificate", client.user_certificate)
