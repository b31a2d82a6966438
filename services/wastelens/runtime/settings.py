"""Settings, from arguments or from WASTELENS_* environment variables."""

from pathlib import Path

import loky
import platformdirs
from pydantic import Field, PositiveInt
from pydantic_settings import BaseSettings, SettingsConfigDict

from wastelens.vision.bundles import SHIPPED_CLASSIFIER, SHIPPED_DETECTOR
from wastelens.vision.rules import DEFAULT_RULE_SET


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="WASTELENS_", env_ignore_empty=True, frozen=True)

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
    # loky's count heeds the container's CPU quota and the process's affinity.
    cores: PositiveInt = Field(default_factory=loky.cpu_count)
    # For detection and for classification; further calls are refused at once.
    max_waiting_calls: PositiveInt = 128
    # Where the services in other processes are. Unset means this process's own gRPC address.
    detection_address: str | None = None
    classification_address: str | None = None
    storage_address: str | None = None
    analytics_address: str | None = None
