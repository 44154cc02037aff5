"""What a server offers: its security policies and modes, its kinds of log-in, and its certificate."""

from collections.abc import Sequence

from asyncua import ua
from asyncua.ua.uaerrors import UaError
from cryptography import x509

from softassay.common.errors import UserError
from softassay.config.sources import OpcUaSource
from softassay.sources.opcua.client import POLICIES, SourceClient

Endpoints = Sequence[ua.EndpointDescription]


async def discover(source: OpcUaSource) -> Endpoints | None:
    """Ask for the server's endpoints without encryption. Return None if it is there, but does not allow that."""
    client = SourceClient(source.url)
    try:
        await client.connect_socket()
        await client.send_hello()
        try:
            await client.open_secure_channel()
            endpoints = await client.get_endpoints()
        except (UaError, ConnectionError, TimeoutError):
            return None
        await client.close_secure_channel()
        return endpoints or None
    finally:
        client.disconnect_socket()


def policy_name(endpoint: ua.EndpointDescription) -> str:
    return str(endpoint.SecurityPolicyUri).rpartition("#")[2]


def mode_name(endpoint: ua.EndpointDescription) -> str:
    # asyncua calls the mode None "None_".
    return str(endpoint.SecurityMode.name).rstrip("_")


def configured_endpoint(endpoints: Endpoints, source: OpcUaSource) -> ua.EndpointDescription:
    """Return the endpoint with the source's policy and mode. If there is none, the UserError lists the others."""
    offers = {(policy_name(each), mode_name(each)): each for each in endpoints}
    wanted = source.security, "None" if source.security == "None" else source.security_mode
    if wanted in offers:
        return offers[wanted]
    listed = ", ".join(policy if policy == "None" else f"{policy} ({mode})" for policy, mode in sorted(offers))
    usable_modes = {mode for policy, mode in offers if policy in POLICIES}
    if "SignAndEncrypt" in usable_modes:
        cure = "Set the source's security and security_mode to one of these"
    elif "Sign" in usable_modes:
        cure = 'Turn on encryption in the server, or set security_mode = "Sign" if others may read the values'
    else:
        cure = f"Turn on one of {', '.join(POLICIES)} in the server"
    refused = {
        "None": "allow a connection without security",
        "Sign": f"sign with {source.security} without encrypting",
        "SignAndEncrypt": f"encrypt with {source.security}",
    }[wanted[1]]
    raise UserError(f"the server does not {refused}; it offers {listed}. {cure}")


def certificates_of(endpoint: ua.EndpointDescription) -> list[x509.Certificate]:
    """Return the server's certificate, if it shows one, followed by those of its CAs that it sends."""
    rest, certificates = endpoint.ServerCertificate or b"", []
    while rest:
        # They are DER values, one after the other: a tag, a two-byte length with its marker, and the content.
        size = 4 + int.from_bytes(rest[2:4])
        try:
            certificates.append(x509.load_der_x509_certificate(rest[:size]))
        except ValueError:
            raise UserError("the server's certificate cannot be read; have its administrator make a new one") from None
        rest = rest[size:]
    return certificates
