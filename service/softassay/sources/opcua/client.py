"""asyncua's client, set up for a source and made strict about the log-in."""

from asyncua import Client, ua
from asyncua.crypto import security_policies
from asyncua.ua.uaerrors import BadIdentityTokenRejected, BadSecurityChecksFailed, UaStatusCodeError
from cryptography import x509

from softassay.common.errors import UserError
from softassay.sources.opcua.statuses import is_about_a_certificate

REQUEST_TIMEOUT_S = 5
SESSION_TIMEOUT_MS = 30_000
POLICIES: dict[str, type[security_policies.SecurityPolicy]] = {
    "Basic256Sha256": security_policies.SecurityPolicyBasic256Sha256,
    "Aes128_Sha256_RsaOaep": security_policies.SecurityPolicyAes128Sha256RsaOaep,
    "Aes256_Sha256_RsaPss": security_policies.SecurityPolicyAes256Sha256RsaPss,
}


class SourceClient(Client):
    """A client for one connection."""

    def __init__(self, url: str) -> None:
        # asyncua's own reconnection keeps old namespace indexes, and so can mix up tags.
        super().__init__(url, timeout=REQUEST_TIMEOUT_S, watchdog_intervall=REQUEST_TIMEOUT_S, auto_reconnect=False)
        self.name = self.description = "softassay"
        self.session_timeout = SESSION_TIMEOUT_MS
        self.channel_refused = False

    async def open_secure_channel(self, renew: bool = False) -> None:
        try:
            await super().open_secure_channel(renew)
        except AssertionError:  # asyncua's reaction to a ServiceFault, whose status it drops.
            self.channel_refused = True
            raise BadSecurityChecksFailed from None
        except (UaStatusCodeError, ConnectionError):
            self.channel_refused = True
            raise

    async def activate_session(
        self, username: str | None = None, password: str | None = None, certificate: x509.Certificate | None = None
    ) -> ua.ActivateSessionResult:
        try:
            return await super().activate_session(username, password, certificate)
        except UaStatusCodeError as error:
            # The application's certificate has been accepted by now, so it is the user's that is refused.
            if certificate and is_about_a_certificate(error.code):
                raise BadIdentityTokenRejected from None
            raise

    def server_policy(self, token_type: ua.UserTokenType) -> ua.UserTokenPolicy:
        """Choose how to send the log-in. On a channel that is not encrypted, the password itself must be.

        This goes by the session's own, signed list of policies, since an answer to discovery can be forged.
        """
        is_encrypted = self.security_policy.Mode == ua.MessageSecurityMode.SignAndEncrypt
        if token_type == ua.UserTokenType.UserName and not is_encrypted:
            unencrypted = security_policies.SecurityPolicyNone.URI
            self._policy_ids = [each for each in self._policy_ids if each.SecurityPolicyUri != unencrypted]
            if not any(each.TokenType == token_type for each in self._policy_ids):
                raise UserError(
                    "the server takes no encrypted password on a connection that is only signed, and a password is "
                    "never sent in clear; turn on encryption in the server, or log in with a user certificate"
                )
        return super().server_policy(token_type)
