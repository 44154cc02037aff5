"""One session with a server: secured, with its namespaces and limits read afresh."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from asyncua import Client, ua
from asyncua.crypto import security_policies

from softassay.errors import UserError
from softassay.files import write_whole
from softassay.plant import OpcUaSource
from softassay.sources.opcua.addresses import Address
from softassay.sources.opcua.certificates import Pin, ensure_identity

REQUEST_TIMEOUT_S = 5
SESSION_TIMEOUT_MS = 30_000
CLOSE_TIMEOUT_S = 1
ITEMS_A_CALL = 500

POLICIES: dict[str, type[security_policies.SecurityPolicy]] = {
    "Basic256Sha256": security_policies.SecurityPolicyBasic256Sha256,
    "Aes128_Sha256_RsaOaep": security_policies.SecurityPolicyAes128Sha256RsaOaep,
    "Aes256_Sha256_RsaPss": security_policies.SecurityPolicyAes256Sha256RsaPss,
}


@dataclass
class Session:
    client: Client
    bindings: Path
    """Where each configured namespace index is tied to the URI that it had when first seen."""
    namespaces: list[str]
    items_a_call: int

    def resolve(self, node: str) -> ua.NodeId:
        address = Address.parse(node)
        uri = address.namespace if isinstance(address.namespace, str) else self._bound_uri(address.namespace)
        if uri not in self.namespaces:
            raise UserError(f"the server has no namespace {uri}")
        return ua.NodeId.from_string(f"ns={self.namespaces.index(uri)};{address.identifier}")

    @cached_property
    def _bound(self) -> dict[str, str]:
        return dict(json.loads(self.bindings.read_bytes())) if self.bindings.exists() else {}

    def _bound_uri(self, index: int) -> str:
        bound = self._bound
        if str(index) not in bound:
            if index >= len(self.namespaces):
                raise UserError(f"the server has no namespace {index}")
            write_whole(self.bindings, json.dumps(bound | {str(index): self.namespaces[index]}, indent=2).encode())
            bound[str(index)] = self.namespaces[index]
        return bound[str(index)]


async def _secure(client: Client, name: str, source: OpcUaSource, pki: Path) -> None:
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
    Pin(pki, name).check(certificate)
    await client.set_security(policy, identity.certificate, identity.key, server_certificate=certificate)


@asynccontextmanager
async def connect(name: str, source: OpcUaSource, pki: Path) -> AsyncIterator[Session]:
    # A fresh client each time: asyncua's own reconnection keeps old namespace indexes, and so can mix up tags.
    client = Client(source.url, timeout=REQUEST_TIMEOUT_S, watchdog_intervall=REQUEST_TIMEOUT_S, auto_reconnect=False)
    client.name = client.description = "softassay"
    client.session_timeout = SESSION_TIMEOUT_MS
    try:
        if source.security != "None":
            await _secure(client, name, source, pki)
        await client.connect()
        try:
            limit_id = ua.ObjectIds.Server_ServerCapabilities_OperationLimits_MaxMonitoredItemsPerCall
            limit = (await client.get_node(limit_id).read_data_value(raise_on_bad_status=False)).Value
            items_a_call = min((limit and limit.Value) or ITEMS_A_CALL, ITEMS_A_CALL)
            yield Session(client, pki / "namespaces" / f"{name}.json", await client.get_namespace_array(), items_a_call)
        finally:
            with suppress(TimeoutError):
                await asyncio.wait_for(client.disconnect(), CLOSE_TIMEOUT_S)
    finally:
        client.disconnect_socket()
