"""Our own OPC UA identity, and the server certificates that we have been told to trust."""

import hashlib
import re
import shlex
import socket
from dataclasses import dataclass
from pathlib import Path

from asyncua.crypto import cert_gen
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.oid import ExtendedKeyUsageOID
from filelock import FileLock

from softassay.common.errors import UserError
from softassay.common.files import write_atomically

VALID_DAYS = 3650


@dataclass(frozen=True)
class Identity:
    """An OPC UA application's certificate file, private key file and application URI."""

    certificate: Path
    key: Path
    uri: str


def ensure_identity(folder: Path, name: str) -> Identity:
    """Return the self-signed certificate `name` in `folder`, creating it if it does not exist.

    It is never replaced, because every server would have to trust the new one.
    """
    identity = Identity(folder / f"{name}.der", folder / f"{name}.key.pem", f"urn:softassay:{name}")
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        if identity.certificate.exists():
            return identity
        key = cert_gen.generate_private_key()
        certificate = cert_gen.generate_self_signed_app_certificate(
            key,
            f"softassay {name}",
            {},
            [x509.UniformResourceIdentifier(identity.uri), x509.DNSName(socket.gethostname())],
            [ExtendedKeyUsageOID.CLIENT_AUTH, ExtendedKeyUsageOID.SERVER_AUTH],
            days=VALID_DAYS,
        )
        write_atomically(identity.key, cert_gen.dump_private_key_as_pem(key), private=True)
        write_atomically(identity.certificate, certificate.public_bytes(Encoding.DER))
    return identity


def thumbprint(certificate: bytes) -> str:
    """Return the SHA-1 of a DER certificate. OPC UA defines the thumbprint so, and a server's own tools show it."""
    return hashlib.sha1(certificate).hexdigest().upper()


@dataclass(frozen=True)
class PinnedCertificate:
    """The one certificate that a source's server may present."""

    pki: Path
    source: str

    @property
    def trusted(self) -> Path:
        return self.pki / "trusted" / f"{self.source}.der"

    @property
    def offered(self) -> Path:
        return self.pki / "offered" / f"{self.source}.der"

    def check(self, certificate: bytes) -> None:
        """Raise UserError unless this is the trusted certificate. Another is saved, so that a person can trust it."""
        known = self.trusted.exists()
        if known and self.trusted.read_bytes() == certificate:
            return
        if not self.offered.exists() or self.offered.read_bytes() != certificate:
            write_atomically(self.offered, certificate)
        command = ["softassay", "opcua", "trust", self.source, thumbprint(certificate), "--home", str(self.pki.parent)]
        raise UserError(
            f"the server's certificate {'has changed' if known else 'is not trusted yet'}. "
            f"If the server shows the same thumbprint, run: {shlex.join(command)}"
        )

    def trust(self, wanted: str) -> None:
        """Trust the certificate that the server last offered, if it has the thumbprint `wanted`."""
        if not self.offered.exists():
            raise UserError(
                f"source {self.source} has offered no certificate yet; connect first with: softassay opcua check"
            )
        certificate = self.offered.read_bytes()
        if thumbprint(certificate) != re.sub(r"[\s:]", "", wanted).upper():
            raise UserError(f"source {self.source} offered the thumbprint {thumbprint(certificate)}, not {wanted}")
        write_atomically(self.trusted, certificate)
