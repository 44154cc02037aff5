"""Trust in a server's certificate through a certificate authority (CA), as OPC UA Part 4, 6.1.3 describes it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path
from typing import Self, cast

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.types import CertificateIssuerPublicKeyTypes
from cryptography.x509.oid import ExtendedKeyUsageOID, ExtensionOID
from cryptography.x509.verification import (
    Criticality,
    ExtensionPolicy,
    Policy,
    PolicyBuilder,
    Store,
    VerificationError,
)

from softassay.common.certificates import application_uri, date_problem, read_certificates, read_revocation_lists
from softassay.common.errors import UserError


def _is_ca(_policy: Policy, _certificate: x509.Certificate, constraints: x509.BasicConstraints) -> None:
    if not constraints.ca:
        raise ValueError("its issuer is not a CA")


def _signs_certificates(_policy: Policy, _certificate: x509.Certificate, usage: x509.KeyUsage | None) -> None:
    if usage is not None and not usage.key_cert_sign:
        raise ValueError("its issuer may not sign certificates")


def _is_for_a_server(_policy: Policy, _certificate: x509.Certificate, uses: x509.ExtendedKeyUsage | None) -> None:
    if uses is not None and ExtendedKeyUsageOID.SERVER_AUTH not in uses:
        raise ValueError("it is not meant for a server")


# The library's default rules are those of the web, which OPC UA certificates need not follow.
CA_RULES = (
    ExtensionPolicy.permit_all()
    .require_present(x509.BasicConstraints, Criticality.AGNOSTIC, _is_ca)
    .may_be_present(x509.KeyUsage, Criticality.AGNOSTIC, _signs_certificates)
)
SERVER_RULES = ExtensionPolicy.permit_all().may_be_present(
    x509.ExtendedKeyUsage, Criticality.AGNOSTIC, _is_for_a_server
)


def ca_name(certificate: x509.Certificate) -> str:
    return f"the CA {certificate.subject.rfc4514_string()!r:.100}"


@dataclass(frozen=True)
class Authorities:
    """The CAs that may vouch for a server, with their revocation lists."""

    certificates: list[x509.Certificate]
    lists: list[x509.CertificateRevocationList]

    @classmethod
    def read(cls, certificates: Sequence[Path], lists: Sequence[Path]) -> Self:
        return cls(
            [each for path in certificates for each in read_certificates(path)],
            [each for path in lists for each in read_revocation_lists(path)],
        )

    def verify(self, presented: Sequence[x509.Certificate], uri: str) -> list[x509.Certificate]:
        """Return the CAs that vouch for the first of the `presented` certificates as that of the application `uri`.

        Raises UserError if they do not.
        """
        chain = self._chain(presented)
        if (named := application_uri(chain[0])) != uri:
            raise UserError(
                f"the server's certificate is for the application {named!r:.200}, but server_uri is {uri!r}; "
                "check the source's url and server_uri"
            )
        for certificate, issuer in pairwise(chain):
            for revocations in self._lists_of(issuer):
                if entry := revocations.get_revoked_certificate_by_serial_number(certificate.serial_number):
                    whose = "the server's certificate" if certificate == chain[0] else ca_name(certificate)
                    day = f"{entry.revocation_date_utc:%Y-%m-%d}"
                    raise UserError(f"{whose} was revoked on {day}; the server needs a new certificate")
        return chain[1:]

    def list_overdue_since(self, issuer: x509.Certificate) -> datetime | None:
        """Return when the CA's newest revocation list was to be replaced, if that time has passed."""
        due = max(self._lists_of(issuer), key=lambda each: each.last_update_utc).next_update_utc
        return due if due and due < datetime.now(UTC) else None

    def _chain(self, presented: Sequence[x509.Certificate]) -> list[x509.Certificate]:
        """Return the verified chain from the server's certificate up to a root CA."""
        server = presented[0]
        # Only a root ends a chain, so that every CA below it is checked for revocation.
        roots = [each for each in self.certificates if each.subject == each.issuer]
        if not roots:
            raise UserError("ca_certificates holds no root CA; add the certificate of the CA at the top of the chain")
        if problem := date_problem(server):
            raise UserError(f"the server's certificate {problem}; renew it on the server, or correct the clocks")
        builder = PolicyBuilder().store(Store(roots)).extension_policies(ca_policy=CA_RULES, ee_policy=SERVER_RULES)
        try:
            # The verifier for clients is the one that asks for no host name. SERVER_RULES sets the use.
            return builder.build_client_verifier().verify(server, [*self.certificates, *presented[1:]]).chain
        except VerificationError as error:
            dates = [f"{ca_name(each)} {problem}" for each in self.certificates if (problem := date_problem(each))]
            raise UserError(
                f"the server's certificate, issued by {server.issuer.rfc4514_string()!r:.100}, has no valid chain to "
                f"a root CA in ca_certificates: {'; '.join(dates) or error}"
            ) from None

    def _lists_of(self, issuer: x509.Certificate) -> list[x509.CertificateRevocationList]:
        """Return the lists that this CA has signed. Raises UserError unless one of them is complete."""
        key = cast(CertificateIssuerPublicKeyTypes, issuer.public_key())
        signed = [each for each in self.lists if each.issuer == issuer.subject and each.is_signature_valid(key)]
        if all(_is_delta(each) for each in signed):
            raise UserError(
                f"the server's certificate cannot be checked: revocation_lists has no full list that is signed by "
                f"{ca_name(issuer)}; add it"
            )
        return signed


def _is_delta(revocations: x509.CertificateRevocationList) -> bool:
    """A delta list holds only the changes since a full one."""
    return any(each.oid == ExtensionOID.DELTA_CRL_INDICATOR for each in revocations.extensions)
