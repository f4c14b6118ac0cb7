"""How an app reaches its brokers and its schema registry."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from headrace.model.base import Model
from headrace.model.client_config import ClientConfig, InternalTopicConfig, TopicConfig
from headrace.model.credentials import Credential, usual_key

# No user:password@ before the host, since a manifest must hold no secret.
Url = Annotated[str, Field(pattern=r"^https?://[^@/\s]+(/[^@\s]*)?$", max_length=2048)]


class Tls(Model):
    ca: Annotated[Credential, usual_key("ca.crt")] | None = None
    """The PEM certificates to trust, usually under the key ca.crt. The default is the system's."""
    certificate: Annotated[Credential, usual_key("user.crt")] | None = None
    """For mutual TLS: the app's PEM certificate, usually under the key user.crt."""
    private_key: Annotated[Credential, usual_key("user.key")] | None = None
    """For mutual TLS: its PEM private key, usually under the key user.key."""
    private_key_password: Annotated[Credential, usual_key("password")] | None = None
    """The password of an encrypted private key, usually under the key password."""

    @model_validator(mode="after")
    def _whole_identity(self) -> Self:
        if (self.certificate is None) != (self.private_key is None):
            raise ValueError("give both certificate and privateKey, or neither")
        if self.private_key_password and not self.private_key:
            raise ValueError("privateKeyPassword goes only with privateKey")
        return self


class Login(Model):
    username: str | None = Field(None, min_length=1, max_length=1000)
    """Who the app logs in as."""
    username_from: Annotated[Credential, usual_key("username")] | None = None
    """Where to read the username, in place of username. In a Secret it is usually under the key username."""
    password: Annotated[Credential, usual_key("password")] | None = None
    """That user's password, usually under the key password."""

    @model_validator(mode="after")
    def _whole_login(self) -> Self:
        if bool(self.username) + bool(self.username_from) != bool(self.password):
            raise ValueError("give password together with either username or usernameFrom")
        return self

    def read_login(self) -> tuple[str, str] | None:
        if self.password is None:
            return None
        return self.username_from.read() if self.username_from else self.username or "", self.password.read()


class OAuth(Model):
    token_endpoint: Url
    """Where to ask for a token, with the client credentials grant."""
    client_id: str = Field(min_length=1, max_length=1000)
    """The app's id at that endpoint."""
    client_secret: Annotated[Credential, usual_key("clientSecret")]
    """Its secret, usually under the key clientSecret."""
    scope: str | None = Field(None, max_length=1000)
    """The scope to ask for."""


class Sasl(Login):
    mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"]
    """OAUTHBEARER takes oauth, and the others a username and a password."""
    oauth: OAuth | None = None
    """How to get tokens for OAUTHBEARER."""

    @model_validator(mode="after")
    def _fits_mechanism(self) -> Self:
        if self.mechanism == "OAUTHBEARER":
            if self.oauth is None or self.password:
                raise ValueError("OAUTHBEARER takes oauth, and no username or password")
        elif self.password is None or self.oauth:
            raise ValueError(f"{self.mechanism} takes a username and a password, and no oauth")
        return self


class Kafka(Model):
    bootstrap_servers: str | None = Field(None, min_length=1, max_length=4096)
    """The brokers to contact first, as comma-separated host:port pairs. Required, unless a default gives
    them."""
    replication_factor: int | None = Field(None, ge=1, le=100)
    """Replicas of each internal topic. The default is the highest among the input topics."""
    tls: Tls | None = None
    """Encrypts connections. Write {} for brokers whose certificates the system trusts."""
    sasl: Sasl | None = None
    """How the app logs in."""
    config: ClientConfig | None = None
    """Further librdkafka settings for every client. Secrets, and settings that would break a guarantee,
    are refused."""
    consumer_config: ClientConfig | None = None
    """Further librdkafka settings for consumers only, with the same rules as config."""
    producer_config: ClientConfig | None = None
    """Further librdkafka settings for producers only, with the same rules as config."""
    internal_topic_config: InternalTopicConfig | None = None
    """Kafka's topic settings for the app's internal topics, such as min.insync.replicas. Topics that exist
    are changed too. Settings that could delete state are refused."""
    output_topic_config: TopicConfig | None = None
    """Kafka's topic settings for the output topics that Headrace creates, such as retention.bytes. Topics
    that exist are left as they are."""


class SchemaRegistry(Login):
    url: Url
    """The registry's address. It must speak Confluent's API."""
    tls: Tls | None = None
    """For an https address: whom to trust, and the app's certificate."""
    auto_register: bool = True
    """Whether a step that writes may register the schema that it gives. If false, the schema must already be
    registered."""

    @model_validator(mode="after")
    def _tls_in_files(self) -> Self:
        if self.tls and not self.url.startswith("https:"):
            raise ValueError("tls needs an https url")
        if self.tls and any(
            it and it.env for it in (self.tls.ca, self.tls.certificate, self.tls.private_key)
        ):
            raise ValueError("a registry's certificates and key must come from secret or file, not env")
        return self
