"""A plant's certificate authorities, and the certificates that they issue."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache

from asyncua.crypto import cert_gen
from cryptography import x509
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.oid import ExtendedKeyUsageOID

SERVER_URI = "urn:test:dcs"
BOTH_USES = ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH


@cache
def key_named(_name):
    """Keys are slow to make, so tests share them."""
    return cert_gen.generate_private_key()


def in_days(days):
    return datetime.now(UTC) + timedelta(days=days)


@dataclass
class Issued:
    certificate: x509.Certificate
    key: object
    uri: str | None

    @property
    def pem(self):
        return self.certificate.public_bytes(Encoding.PEM)

    def save(self, certificate, key, encoding=Encoding.PEM):
        certificate.parent.mkdir(parents=True, exist_ok=True)
        certificate.write_bytes(self.certificate.public_bytes(encoding))
        key.write_bytes(cert_gen.dump_private_key_as_pem(self.key))

    def revocations(self, *revoked, due=30, encoding=Encoding.PEM):
        """This CA's revocation list, to be replaced in `due` days."""
        entries = [x509.RevokedCertificateBuilder(each.certificate.serial_number, in_days(-1)) for each in revoked]
        builder = x509.CertificateRevocationListBuilder(
            self.certificate.subject, in_days(due - 60), in_days(due), [], [each.build() for each in entries]
        )
        return builder.sign(self.key, SHA256()).public_bytes(encoding)


def issue(name, by=None, *, ca=False, uri=SERVER_URI, days=(-30, 365), uses=BOTH_USES, key=None):
    """Make a certificate. Without `by`, it is self-signed."""
    key, subject, serial = (
        key_named(key or name),
        x509.Name.from_rfc4514_string(f"CN={name}"),
        x509.random_serial_number(),
    )
    issuer, signer = (by.certificate.subject, by.key) if by else (subject, key)
    extensions = [
        x509.BasicConstraints(ca, None),
        x509.KeyUsage(True, not ca, not ca, not ca, False, ca or not by, ca, False, False),
        x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()),
    ]
    if not ca:
        names = [x509.UniformResourceIdentifier(uri)] if uri else []
        extensions += [x509.SubjectAlternativeName([*names, x509.DNSName("localhost")]), x509.ExtendedKeyUsage(uses)]
    builder = x509.CertificateBuilder(issuer, subject, key.public_key(), serial, *map(in_days, days))
    for extension in extensions:
        builder = builder.add_extension(extension, critical=False)
    return Issued(builder.sign(signer, SHA256()), key, uri)
