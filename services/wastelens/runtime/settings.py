"""Settings, from arguments or from WASTELENS_* environment variables."""

import base64
import difflib
import os
import platform
from pathlib import Path
from typing import Annotated, Literal, Self

import loky
import platformdirs
from pydantic import (
    AnyUrl,
    Field,
    FilePath,
    HttpUrl,
    PositiveInt,
    Secret,
    SecretStr,
    UrlConstraints,
    model_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

from wastelens.client.channels import Tls
from wastelens.vision.bundles import SHIPPED_CLASSIFIER, SHIPPED_DETECTOR
from wastelens.vision.rules import DEFAULT_RULE_SET

_IS_X86 = platform.machine() in ("x86_64", "AMD64") and platform.system() != "Darwin"
_MISSPELT = 0.92
_LEAST_WEBHOOK_KEY_BYTES = 24


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="WASTELENS_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    data_dir: Path = Field(default_factory=lambda: platformdirs.user_data_path("wastelens"))
    host: str = "127.0.0.1"
    grpc_port: int = Field(50051, ge=0, le=65535)
    http_port: int = Field(8080, ge=0, le=65535)
    # More names under which the gateway may be reached, with commas between.
    allowed_hosts: str = ""
    # For sites that have chosen no rules: a shipped rule set's name, or a file.
    rules: str = DEFAULT_RULE_SET
    detector: Path = SHIPPED_DETECTOR
    classifier: Path = SHIPPED_CLASSIFIER
    # Runs the detector for the `fast` profile's pictures.
    fast_runtime: Literal["openvino", "onnxruntime"] = "openvino" if _IS_X86 else "onnxruntime"
    # loky's count heeds the container's CPU quota and the process's affinity.
    cores: PositiveInt = Field(default_factory=loky.cpu_count)
    # For detection and for classification; further calls are refused at once.
    max_waiting_calls: PositiveInt = 128
    outbox_megabytes: float = Field(1024, gt=0, allow_inf_nan=False)
    keep_pictures: Literal["none", "review", "all"] = "review"
    audit_share: float = Field(0.01, ge=0, le=1)
    picture_days: float = Field(30, gt=0, le=36500)
    # For jobs' photos and checkpoints. Workers that share it go on from each other's.
    jobs_dir: Path | None = None
    # A job whose worker is silent for this long goes to another.
    job_lease_seconds: float = Field(15, ge=2, le=3600)
    alert_seconds: float = Field(30, ge=0.1, le=3600)
    alert_full_percent: float = Field(90, gt=0, le=100)
    alert_silent_hours: float = Field(24, gt=0, le=8760)
    alert_contamination_percent: float = Field(25, gt=0, le=100)
    # Both URLs may hold a password.
    webhook_url: Secret[HttpUrl] | None = None
    webhook_secret: SecretStr | None = None
    mqtt_url: Secret[Annotated[AnyUrl, UrlConstraints(None, ["mqtt", "mqtts"], True)]] | None = None
    # Marks the pages as showing simulated data.
    demo: bool = False

    # Where the services in other processes are. Unset means in this process.
    detection_address: str | None = None
    classification_address: str | None = None
    storage_address: str | None = None
    analytics_address: str | None = None
    training_address: str | None = None
    augmentation_address: str | None = None
    evaluation_address: str | None = None

    # What services show each other. Unset means one that is kept in the data folder.
    service_key: SecretStr | None = Field(None, min_length=32)
    tls_cert: FilePath | None = None
    tls_key: FilePath | None = None
    # Vouches for the other services' certificates.
    tls_ca: FilePath | None = None
    # Turns on mutual TLS: callers must show a certificate from this authority.
    tls_client_ca: FilePath | None = None
    behind_proxy: bool = False
    private_network: bool = False

    database_url: SecretStr | None = None
    s3_url: HttpUrl | None = None
    s3_bucket: str = "wastelens"
    s3_access_key: str | None = None
    s3_secret_key: SecretStr | None = None
    s3_region: str | None = None
    triton_address: str | None = None
    triton_gpu: bool = False
    triton_tls: bool = False

    @model_validator(mode="after")
    def _complete(self) -> Self:
        known = [f"WASTELENS_{name.upper()}" for name in type(self).model_fields]
        for name in (name for name in os.environ if name.startswith("WASTELENS_")):
            # Ignored, a misspelt DATABASE_URL would start a fleet's storage on an empty SQLite.
            like = difflib.get_close_matches(name.upper(), known, 1, _MISSPELT)
            if like and like != [name.upper()]:
                raise ValueError(f"{name} is no setting: did you mean {like[0]}?")
        if bool(self.tls_cert) != bool(self.tls_key):
            raise ValueError("TLS needs both --tls-cert and --tls-key")
        if self.tls_client_ca and not self.tls_cert:
            raise ValueError("mutual TLS also needs --tls-cert and --tls-key")
        if self.s3_url and self.s3_url.path != "/":
            raise ValueError("s3_url takes no path: give the bucket as WASTELENS_S3_BUCKET")
        if self.webhook_url and not self.webhook_key:
            raise ValueError(
                "a webhook needs WASTELENS_WEBHOOK_SECRET: the output of `openssl rand -base64 32`"
            )
        return self

    @property
    def webhook_key(self) -> bytes:
        """Empty unless the secret is as Standard Webhooks asks: 24 bytes or more, in base64."""
        secret = self.webhook_secret.get_secret_value() if self.webhook_secret else ""
        try:
            key = base64.b64decode(secret.strip().removeprefix("whsec_"), validate=True)
        except ValueError:
            return b""
        return key if len(key) >= _LEAST_WEBHOOK_KEY_BYTES else b""

    @property
    def uses_openvino(self) -> bool:
        return self.fast_runtime == "openvino" and not self.triton_address

    @property
    def has_database(self) -> bool:
        return bool(self.database_url) or any(self.data_dir.glob("*.sqlite"))

    def address_of(self, service: str) -> str | None:
        address: str | None = getattr(self, f"{service}_address")
        return address

    @property
    def own_tls(self) -> Tls:
        return Tls(self.tls_ca, self.tls_cert, self.tls_key)

    @property
    def peer_tls(self) -> Tls | bool | None:
        """How to reach other services. None leaves it to the address, as in the SDK."""
        if self.tls_cert or self.tls_ca:
            return self.own_tls
        return False if self.private_network or self.behind_proxy else None


def environment_without_settings() -> dict[str, str]:
    """For a child process, which must not inherit this one's keys and addresses."""
    return {k: v for k, v in os.environ.items() if not k.upper().startswith("WASTELENS_")}
