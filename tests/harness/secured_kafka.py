"""One broker that checks ACLs, with a listener for each way to log in. The harness's own stays open."""

from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from tests.harness.certificates import Authority
from tests.harness.kafka import KafkaCluster, free_addresses

PLAIN_USER, PLAIN_PASSWORD = "plain", "plain-s3cret"
_PROTOCOLS = {"TLS": "SSL", "MTLS": "SSL", "SASL": "SASL_SSL"}
_MODULES = "org.apache.kafka.common.security"


class SecuredKafka(KafkaCluster):
    def __init__(self) -> None:
        super().__init__()
        # Two authorities, as Strimzi has.
        self.cluster_ca, self.clients_ca = Authority("cluster"), Authority("clients")
        self.listeners = dict(zip(_PROTOCOLS, free_addresses("127.0.0.1", len(_PROTOCOLS)), strict=True))

    def set_scram_password(self, user: str, password: str) -> None:
        mechanism = ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096)
        change = UserScramCredentialUpsertion(user, mechanism, password.encode())
        self.admin.alter_user_scram_credentials([change])[user].result()

    def allow(self, user: str, resource: str, name: str, pattern: str, operations: list[str]) -> None:
        """Takes the names of confluent-kafka's enumerations."""
        where = (ResourceType[resource], name, ResourcePatternType[pattern], f"User:{user}", "*")
        acls = [AclBinding(*where, AclOperation[each], AclPermissionType.ALLOW) for each in operations]
        for created in self.admin.create_acls(acls).values():
            created.result()

    def _broker_settings(self, broker: int) -> dict[str, object]:
        identity, trusted = self.directory / "broker.pem", self.directory / "clients.pem"
        identity.write_text("".join(self.cluster_ca.issue("broker")))
        trusted.write_text(self.clients_ca.certificate)
        settings = super()._broker_settings(broker)
        protocols = _PROTOCOLS | {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT"}
        listeners = (f"{name}://{address}" for name, address in self.listeners.items())
        return settings | {
            "listeners": ",".join([str(settings["listeners"]), *listeners]),
            "listener.security.protocol.map": ",".join(map(":".join, protocols.items())),
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": identity,
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": trusted,
            "listener.name.mtls.ssl.client.auth": "required",
            "listener.name.sasl.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512,OAUTHBEARER",
            "listener.name.sasl.plain.sasl.jaas.config": (
                f'{_MODULES}.plain.PlainLoginModule required user_{PLAIN_USER}="{PLAIN_PASSWORD}";'
            ),
            "listener.name.sasl.scram-sha-512.sasl.jaas.config": (
                f"{_MODULES}.scram.ScramLoginModule required;"
            ),
            # With no handler of its own, the broker takes unsigned tokens.
            "listener.name.sasl.oauthbearer.sasl.jaas.config": (
                f"{_MODULES}.oauthbearer.OAuthBearerLoginModule required "
                'unsecuredLoginStringClaim_sub="broker";'
            ),
        }
