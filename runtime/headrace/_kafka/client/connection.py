"""The settings that get a client to the brokers, and what is known when they do not."""

import re
import time

from confluent_kafka import KafkaError

from headrace._errors import CredentialMissingError, HeadraceError
from headrace._kafka.client.errors import KafkaLoginFailedError, KafkaTlsFailedError, KafkaUnreachableError
from headrace.model.credentials import Credential
from headrace.model.kafka import Kafka

# librdkafka repeats an error that persists every 30 s.
_FAULT_LASTS_S = 45
# The broker's name and the timings differ from one attempt to the next, and a condition should not.
_PARTICULARS = re.compile(r"^\S+: | \(after \d+ms.*")


class Connection:
    """Reads its credentials once. Raises CredentialMissingError."""

    def __init__(self, kafka: Kafka) -> None:
        self._kafka = kafka
        self._faults: dict[int, tuple[float, str]] = {}
        self.settings = _settings(kafka)

    @property
    def outdated(self) -> bool:
        """Whether the credentials have been replaced since. One that is gone may still work."""
        try:
            return _settings(self._kafka) != self.settings
        except CredentialMissingError:
            return False

    def note(self, error: KafkaError) -> None:
        # TLS 1.3 refuses a client's certificate after the handshake, so that it looks like a failed read.
        code = KafkaError._SSL if re.search("alert.*(certificate|unknown ca)", error.str()) else error.code()
        self._faults[code] = (time.monotonic(), _PARTICULARS.sub("", error.str()))

    def why_silent(self) -> HeadraceError:
        """A request only times out. The cause comes apart from it, to `note`."""
        brokers = f"Kafka at {self._kafka.bootstrap_servers}"
        since = time.monotonic() - _FAULT_LASTS_S
        faults = {code: text for code, (at, text) in self._faults.items() if at > since}
        if cause := faults.get(KafkaError._AUTHENTICATION):
            return KafkaLoginFailedError(f"cannot log in to {brokers}: check spec.kafka.sasl: {cause}")
        if cause := faults.get(KafkaError._SSL):
            return KafkaTlsFailedError(f"no TLS connection to {brokers}: check spec.kafka.tls: {cause}")
        cause = faults.get(KafkaError._RESOLVE) or faults.get(KafkaError._TRANSPORT)
        hint = "check its address, and whether it needs spec.kafka.tls or sasl"
        return KafkaUnreachableError(f"{brokers} does not answer: {cause or hint}")


def _settings(kafka: Kafka) -> dict[str, str]:
    tls, sasl = kafka.tls, kafka.sasl
    settings: dict[str, str | Credential | None] = {
        "bootstrap.servers": kafka.bootstrap_servers,
        "security.protocol": ("sasl_" if sasl else "") + ("ssl" if tls else "plaintext"),
    }
    if tls:
        settings["ssl.ca.pem"] = tls.ca
        settings["ssl.certificate.pem"] = tls.certificate
        settings["ssl.key.pem"] = tls.private_key
        settings["ssl.key.password"] = tls.private_key_password
    if sasl:
        settings["sasl.mechanism"] = sasl.mechanism
        if login := sasl.read_login():
            settings["sasl.username"], settings["sasl.password"] = login
        if sasl.oauth:
            settings["sasl.oauthbearer.method"] = "oidc"
            settings["sasl.oauthbearer.token.endpoint.url"] = sasl.oauth.token_endpoint
            settings["sasl.oauthbearer.client.id"] = sasl.oauth.client_id
            settings["sasl.oauthbearer.client.secret"] = sasl.oauth.client_secret
            settings["sasl.oauthbearer.scope"] = sasl.oauth.scope
    return {name: it.read() if isinstance(it, Credential) else it for name, it in settings.items() if it}
