"""Certificates, CAs and security modes. The node-opcua servers' clock is two minutes behind."""

import asyncio
from datetime import timedelta

import pytest
from asyncua import Server, ua
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.oid import ExtendedKeyUsageOID

from issuing import SERVER_URI, issue
from plantrig import NODE, VariedServers, trust
from softassay.common import certificates
from softassay.common.authorities import Authorities
from softassay.common.certificates import PinnedCertificate, ensure_identity, thumbprint
from softassay.common.errors import UserError
from softassay.config.sources import OpcUaSource
from softassay.sources.opcua.security import explain
from softassay.sources.opcua.session import connect
from support import cli, free_port

BY_CA = f'server_uri = "{SERVER_URI}"\nca_certificates = ["ca.pem"]\nrevocation_lists = ["ca.crl"]\n'
SIGN = 'security_mode = "Sign"\n'
GOOD = "all 1 are good"


@pytest.fixture(scope="module")
def ca():
    return issue("Plant CA", ca=True)


@pytest.fixture(scope="module")
def issued(ca):
    return {name: issue("dcs", ca, key=name) for name in ("signing", "strict", "hidden")}


@pytest.fixture(scope="module")
def ports(tmp_path_factory, ca, issued):
    """One server only signs, one takes only clients of the CA, and one has no unencrypted discovery."""
    folder = tmp_path_factory.mktemp("servers")
    for name in issued:
        for path, content in {"certs/ca.pem": ca.pem, "crl/ca.crl": ca.revocations()}.items():
            (file := folder / name / "trusted" / path).parent.mkdir(parents=True)
            file.write_bytes(content)
    options = {"signing": {"modes": ["Sign"]}, "strict": {"accepting": False}, "hidden": {"discovery": False}}
    servers = VariedServers(behind=120_000)
    try:
        yield {name: servers.listen(issued[name], folder / name, **options[name]) for name in issued}
    finally:
        servers.kill()


@pytest.fixture
def check(tmp_path, ports, ca):
    """Configures a home for one of the servers, and returns what `opcua check` says."""
    (tmp_path / "ca.pem").write_bytes(ca.pem)
    (tmp_path / "ca.crl").write_bytes(ca.revocations(encoding=Encoding.DER))

    def run(server, settings=""):
        source = f'[sources.dcs]\nkind = "opcua"\nurl = "opc.tcp://127.0.0.1:{ports[server]}"\n{settings}'
        (tmp_path / "plant.toml").write_text(f'{source}\n[vessels.F1]\nsource = "dcs"\ntags.a.node = "{NODE}Loop"')
        return cli("opcua", "check", "--home", tmp_path).err

    return run


def use_as_ours(home, issued):
    issued.save(home / "pki" / "client.der", home / "pki" / "client.key.pem", Encoding.DER)


def test_a_server_that_is_behind_takes_our_new_certificate_only_because_it_is_backdated(check, tmp_path, monkeypatch):
    def once_trusted():
        """The server trusts a certificate when it first sees it, and looks at its dates from then on."""
        check("signing", BY_CA + SIGN)
        return check("signing", BY_CA + SIGN)

    assert GOOD in once_trusted()
    (tmp_path / "pki" / "client.der").unlink()
    monkeypatch.setattr(certificates, "BACKDATED_BY", timedelta())
    said = once_trusted()
    assert GOOD not in said and "our certificate" in said and "the server's clock" in said


def test_each_home_has_its_own_uri_and_a_released_home_keeps_its_certificate(check, tmp_path):
    assert ensure_identity(tmp_path / "one", "client").uri != ensure_identity(tmp_path / "two", "client").uri
    use_as_ours(tmp_path, issue("softassay client", uri="urn:softassay:client", key="client"))
    before = (tmp_path / "pki" / "client.der").read_bytes()
    assert GOOD in check("signing", BY_CA + SIGN)
    assert (tmp_path / "pki" / "client.der").read_bytes() == before


def test_our_certificate_may_come_from_the_plants_ca_and_its_faults_are_named(check, tmp_path, ca):
    assert "does not trust our certificate" in check("strict", BY_CA)
    use_as_ours(tmp_path, issue("client", ca, uri="urn:plant:soft-sensors"))
    assert GOOD in check("strict", BY_CA)
    use_as_ours(tmp_path, issue("client", ca, uri="urn:plant:soft-sensors", days=(-30, -1)))
    assert "refuses our certificate, which expired on" in check("strict", BY_CA)
    use_as_ours(tmp_path, issue("client", ca, uri=None))
    assert "has no application URI" in check("strict", BY_CA)
    ca.save(tmp_path / "unused.pem", tmp_path / "pki" / "client.key.pem")
    assert "is not the RSA key of our certificate" in check("strict", BY_CA)


def test_a_ca_covers_a_renewal_but_not_a_revoked_certificate_even_if_it_is_pinned(check, tmp_path, ca, issued):
    use_as_ours(tmp_path, issue("client", ca, uri="urn:plant:soft-sensors"))
    trust(tmp_path, check("strict"))
    assert "has changed" in check("signing", SIGN)
    assert GOOD in check("signing", BY_CA + SIGN) and GOOD in check("strict", BY_CA)
    assert f"is for the application '{SERVER_URI}'" in check("strict", BY_CA.replace(SERVER_URI, "urn:test:other"))
    (tmp_path / "ca.crl").write_bytes(ca.revocations(issued["strict"], due=-2))
    assert "the server's certificate was revoked" in check("strict", BY_CA)
    said = check("signing", BY_CA + SIGN)
    assert GOOD in said and "revocation list of the CA 'CN=Plant CA' has been out of date since" in said
    (tmp_path / "ca.crl").write_text("<html>")
    assert "ca.crl is not a revocation list" in check("strict", BY_CA)
    (tmp_path / "ca.crl").unlink()
    assert "cannot read the revocation list" in check("strict", BY_CA)


def test_only_a_sound_chain_with_a_list_for_each_ca_passes(tmp_path, ca):
    middle = issue("Site CA", ca, ca=True)
    server, lists = issue("dcs", middle), ca.revocations() + middle.revocations()

    def verify(*presented, cas=(ca, middle), lists=lists):
        (tmp_path / "cas").write_bytes(b"".join(each.pem for each in cas))
        (tmp_path / "lists").write_bytes(lists)
        try:
            Authorities.read([tmp_path / "cas"], [tmp_path / "lists"]).verify(
                [each.certificate for each in presented], SERVER_URI
            )
        except UserError as error:
            return str(error)
        return "trusted"

    assert verify(server) == verify(server, middle, cas=[ca]) == "trusted"
    assert "no valid chain" in verify(server, cas=[ca])
    assert "holds no root CA" in verify(server, cas=[middle])
    assert "the server's certificate expired on" in verify(issue("dcs", middle, days=(-30, -1)))
    assert "is not valid before" in verify(issue("dcs", middle, days=(1, 30)))
    assert "for the application 'urn:test:historian'" in verify(issue("dcs", middle, uri="urn:test:historian"))
    assert "not meant for a server" in verify(issue("dcs", middle, uses=[ExtendedKeyUsageOID.CLIENT_AUTH]))
    assert "no valid chain" in verify(issue("dcs"))
    # Neither a CA that only has the same name, nor another application of the plant, can issue the certificate.
    namesake, historian = issue("Plant CA", ca=True, key="other"), issue("historian", ca, key="other")
    assert "no valid chain" in verify(issue("dcs", namesake), namesake)
    assert "no valid chain" in verify(issue("dcs", historian), historian)
    assert "Site CA' expired on" in verify(server, cas=[ca, issue("Site CA", ca, ca=True, days=(-30, -1))])
    assert "Site CA' was revoked" in verify(server, lists=ca.revocations(middle) + middle.revocations())
    assert "signed by the CA 'CN=Site CA'" in verify(server, lists=ca.revocations())
    assert "signed by the CA 'CN=Plant CA'" in verify(server, lists=namesake.revocations() + middle.revocations())


def test_a_server_without_unencrypted_discovery_is_reached_by_its_exported_certificate(check, tmp_path, issued):
    def pin(name, shown):
        (tmp_path / "exported.pem").write_bytes(issued[name].pem)
        wanted = thumbprint(issued[shown].certificate.public_bytes(Encoding.DER))
        return cli("opcua", "trust", "dcs", wanted, "--certificate", tmp_path / "exported.pem", "--home", tmp_path)

    assert "does not show its certificate" in check("hidden")
    assert "exported.pem has the thumbprint" in pin("strict", shown="hidden").err
    assert pin("strict", shown="strict").code == 0 and "that its own is still" in check("hidden")
    assert pin("hidden", shown="hidden").code == 0 and GOOD in check("hidden") and GOOD in check("hidden", BY_CA)
    assert "SignAndEncrypt" in cli("opcua", "endpoints", "dcs", "--home", tmp_path).out


def test_a_server_that_only_signs_needs_the_setting_and_says_what_it_offers(check, tmp_path):
    said = check("signing", BY_CA)
    assert "it offers Basic256Sha256 (Sign)" in said and 'security_mode = "Sign"' in said
    listed = cli("opcua", "endpoints", "dcs", "--home", tmp_path).out
    assert "UserName" in listed and SERVER_URI in listed and "SignAndEncrypt" not in listed
    assert "does not allow a connection without security" in check("signing", 'security = "None"')
    (tmp_path / "secret").write_text("open sesame")
    assert GOOD in check("signing", f'{BY_CA}{SIGN}user = "soft"\npassword_file = "secret"')


def test_a_password_is_not_sent_to_a_server_that_signs_and_wants_it_in_clear(tmp_path):
    url, own, logins = f"opc.tcp://127.0.0.1:{free_port()}", ensure_identity(tmp_path, "server"), []
    (tmp_path / "secret").write_text("open sesame")
    source = OpcUaSource(kind="opcua", url=url, security_mode="Sign", user="soft", password_file="secret")
    PinnedCertificate(tmp_path / "pki", "dcs").trust(thumbprint(own.certificate.read_bytes()), own.certificate)

    async def log_in():
        server = Server()
        await server.init()
        server.set_endpoint(url)
        server.set_security_policy([ua.SecurityPolicyType.Basic256Sha256_Sign])
        await server.load_certificate(own.certificate)
        await server.load_private_key(own.key)
        server.iserver.decrypt_user_token = lambda *given: logins.append(given)
        async with server:
            for token in server.iserver.endpoints[0].UserIdentityTokens:
                token.SecurityPolicyUri = "http://opcfoundation.org/UA/SecurityPolicy#None"
            async with connect("dcs", source, tmp_path / "pki"):
                pass

    with pytest.raises(UserError, match="never sent in clear"):
        asyncio.run(log_in())
    assert logins == []


def test_a_status_about_a_certificate_is_said_to_be_about_ours(tmp_path):
    source = OpcUaSource(kind="opcua", url="opc.tcp://127.0.0.1:1")
    said = explain(ua.UaStatusCodeError(ua.StatusCodes.BadCertificateTimeInvalid), source, tmp_path)
    assert "refuses our certificate (BadCertificateTimeInvalid): the server's clock is outside" in said


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"ca_certificates": ["ca.pem"]}, "give all of"),
        ({"security": "None", "security_mode": "Sign"}, "neither signs"),
    ],
)
def test_settings_that_would_protect_less_than_they_seem_to_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        OpcUaSource(kind="opcua", url="opc.tcp://127.0.0.1:1", **settings)
