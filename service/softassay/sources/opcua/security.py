"""Encryption and log-in, and plain messages for the errors of a connection."""

import asyncio
import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

from asyncua import Client, ua
from asyncua.crypto import security_policies
from asyncua.ua.uaerrors import UaStatusCodeError
from cryptography import x509

from softassay.common.certificates import PinnedCertificate, ensure_identity
from softassay.common.errors import UserError
from softassay.config.sources import OpcUaSource

WARN_BEFORE = timedelta(days=60)
POLICIES: dict[str, type[security_policies.SecurityPolicy]] = {
    "Basic256Sha256": security_policies.SecurityPolicyBasic256Sha256,
    "Aes128_Sha256_RsaOaep": security_policies.SecurityPolicyAes128Sha256RsaOaep,
    "Aes256_Sha256_RsaPss": security_policies.SecurityPolicyAes256Sha256RsaPss,
}
CODES = ua.StatusCodes
BAD_LOGIN = CODES.BadUserAccessDenied, CODES.BadIdentityTokenRejected, CODES.BadIdentityTokenInvalid
NOT_TRUSTED = CODES.BadSecurityChecksFailed, CODES.BadCertificateUntrusted, CODES.BadCertificateInvalid
# Extra waits before the next attempt. Retrying a bad log-in too soon could lock the account. If there are too many
# sessions, one of them may be our own last one, which times out within half a minute.
WAIT_S: dict[int | None, float] = {**dict.fromkeys(BAD_LOGIN, 60.0), CODES.BadTooManySessions: 5.0}


def status_code_of(error: Exception) -> int | None:
    """Return the OPC UA status code of an error, if it has one."""
    return error.code if isinstance(error, UaStatusCodeError) else None


def explain(error: Exception, source: OpcUaSource, pki: Path) -> str:
    """Say why a connection failed and, where it is known, what to do."""
    if (code := status_code_of(error)) in BAD_LOGIN:
        who = source.user or ("the user certificate" if source.user_certificate else "an anonymous user")
        return f"the server refuses the log-in of {who}; check the source's user and password, or its certificate"
    if code in NOT_TRUSTED:
        return f"the server does not trust our certificate; have its administrator trust {pki / 'client.der'}"
    if code == CODES.BadTooManySessions:
        return "the server allows no more sessions; close another client"
    if isinstance(error, OSError) and not error.filename:
        return f"cannot reach {source.url}"
    return str(error) or type(error).__name__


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


def _expiring(whose: str, certificate: x509.Certificate | None) -> dict[str, str]:
    if certificate is None or (end := certificate.not_valid_after_utc) - datetime.now(UTC) > WARN_BEFORE:
        return {}
    return {whose: f"{whose} certificate is valid only until {end:%Y-%m-%d}; renew it"}


async def prepare(client: Client, name: str, source: OpcUaSource, pki: Path) -> dict[str, str]:
    """Set up a client that has not connected yet. Returns notices about certificates that expire soon."""
    if source.security == "None":
        return {}
    identity = await asyncio.to_thread(ensure_identity, pki, "client")
    client.application_uri = identity.uri
    policy = POLICIES[source.security]
    endpoints = await client.connect_and_get_server_endpoints()
    encrypted = [each for each in endpoints if each.SecurityMode == ua.MessageSecurityMode.SignAndEncrypt]
    chain = next((each.ServerCertificate for each in encrypted if each.SecurityPolicyUri == policy.URI), None)
    if not chain:
        offered = sorted({str(each.SecurityPolicyUri).rpartition("#")[2] for each in encrypted})
        raise UserError(f"the server does not encrypt with {source.security}; it offers {', '.join(offered) or 'none'}")
    # The server's own certificate is the first DER value of its chain: a tag, a two-byte length, the content.
    certificate = chain[: 4 + int.from_bytes(chain[2:4])]
    PinnedCertificate(pki, name).check(certificate)
    await client.set_security(policy, identity.certificate, identity.key, server_certificate=certificate)
    await _log_in(client, source, pki.parent)
    return (
        _expiring("our", x509.load_der_x509_certificate(identity.certificate.read_bytes()))
        | _expiring("the server's", x509.load_der_x509_certificate(certificate))
        | _expiring("the user's", client.user_certificate)
    )
