"""Security, log-in and sessions, against node-opcua. It advertises a host name that does not exist."""

import datetime
import shutil
import time

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import serialization

from plantrig import NODE, plant_toml, trust
from softassay.common import certificates
from support import cli, wait_for

SECRET = "pa55 wörd;x"


def test_each_policy_connects_and_another_is_named(rig):
    plant = rig()
    for policy in ("Basic256Sha256", "Aes128_Sha256_RsaOaep", "Aes256_Sha256_RsaPss"):
        plant.configure(source=f'security = "{policy}"')
        assert "all 6 are good" in plant.check().err
    assert plant.peer("state")["sessions"] == []
    plant.peer.close()
    plant.peer.start(policies=["Basic256Sha256"])
    assert "does not encrypt with Aes256_Sha256_RsaPss; it offers Basic256Sha256" in plant.check().err


def test_a_changed_certificate_is_refused_until_one_command_trusts_it(rig):
    plant = rig()
    plant.start()
    plant.flows()
    plant.peer.kill()
    shutil.rmtree(plant.peer.options["pki"])
    plant.peer.start()
    problem = wait_for(lambda: "has changed" in (text := plant.now()["problem"] or "") and text)
    assert plant.peer("state")["thumbprint"] in problem and plant.peer("state")["sessions"] == []
    trust(plant.home, problem)
    plant.flows()


def test_a_password_comes_from_a_file_or_the_environment_and_is_never_shown(rig, monkeypatch):
    plant = rig(peer={"password": SECRET}, source='user = "soft"\npassword_file = "secret"')
    assert "No such file" in plant.check().err
    (plant.home / "secret").write_text(f"{SECRET}\r\n")
    assert plant.check().code == 0
    plant.configure(source='user = "soft"\npassword_env = "DCS_PASSWORD"')
    assert "is not set" in plant.check().err
    plant.peer.close()
    plant.peer.start()
    service = plant.start(DCS_PASSWORD="wrong-secret")
    wait_for(lambda: "refuses the log-in of soft" in plant.now()["problem"])
    time.sleep(4)
    assert plant.peer("logins") == ["soft"]
    assert "wrong-secret" not in service.log.read_text() + str(service.get("/sources"))
    service.stop()
    plant.start(DCS_PASSWORD=SECRET)
    plant.flows()
    assert plant.peer("state")["sessions"][0]["token"] == "UserNameIdentityToken"


def test_a_user_certificate_logs_in_with_a_locked_key(rig):
    plant = rig(peer={"password": SECRET})
    assert "refuses the log-in of an anonymous user" in plant.check().err
    user = certificates.ensure_identity(plant.home / "login", "user")
    key, locked = (
        serialization.load_pem_private_key(user.key.read_bytes(), None),
        serialization.BestAvailableEncryption(b"k"),
    )
    user.key.write_bytes(key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, locked))
    login = 'user_certificate = "login/user.der"\nuser_key = "login/user.key.pem"\n'
    plant.configure(source=login)
    assert "a locked key needs its password" in plant.check().err
    plant.configure(source=f'{login}password_env = "KEY_PASSWORD"')
    plant.start(KEY_PASSWORD="k")
    plant.flows()
    assert plant.peer("state")["sessions"][0]["token"] == "X509IdentityToken"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ('security = "None"\nuser = "u"\npassword_env = "P"', "not sent unencrypted"),
        ('user = "u"\npassword = "hunter2"', "does not belong in plant.toml"),
        ('user = "u"', "user goes with one of"),
    ],
)
def test_an_unsafe_login_is_refused_before_anything_is_sent(tmp_path, source, message):
    (tmp_path / "plant.toml").write_text(plant_toml(1, source))
    said = cli("opcua", "check", "--home", tmp_path).err
    assert message in said and "hunter2" not in said


def test_our_certificate_is_kept_on_another_host_and_its_end_is_announced(rig, monkeypatch):
    monkeypatch.setattr(certificates, "VALID_DAYS", 20)
    plant = rig(peer={"accepting": False})
    assert "does not trust our certificate" in plant.check().err
    ours = (plant.home / "pki" / "client.der").read_bytes()
    plant.peer.close()
    shutil.rmtree(f"{plant.peer.options['pki']}/server/rejected")
    plant.peer.start(accepting=True)
    monkeypatch.setattr("socket.gethostname", lambda: "another-container")
    end = x509.load_der_x509_certificate(ours).not_valid_after_utc
    assert end - datetime.datetime.now(datetime.UTC) < datetime.timedelta(days=21)
    assert f"our certificate is valid only until {end:%Y-%m-%d}" in plant.check().err
    assert (plant.home / "pki" / "client.der").read_bytes() == ours


def test_one_short_session_samples_a_shared_tag_once_and_no_faster_than_needed(rig):
    shared = f'[vessels.F2]\nsource = "dcs"\ntags.a = {{ node = "{NODE}F1.a", kind = "rate" }}'
    plant = rig(peer={"limit": 2}, head='step = "1min"', quick="", tags=shared)
    service = plant.start()
    wait_for(lambda: plant.now()["problem"] is None)
    state = plant.peer("state")
    assert [session["timeout"] for session in state["sessions"]] == [30_000]
    sampling = {name: interval for name, interval, _ in state["items"]}
    assert len(sampling) == len(state["items"]) == 8
    assert (sampling["F1.a"], sampling["F1.b"]) == (1000, 6000)
    assert service.stop() == 0 and plant.peer("state")["sessions"] == []
