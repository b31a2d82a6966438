"""A client for a command: of a running server, or of services started just for it."""

import logging
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from wastelens.client import Client
    from wastelens.runtime.settings import Settings


def load_settings(**given: object) -> "Settings":
    """Options that were left out keep their value from the environment."""
    from pydantic import ValidationError

    from wastelens.runtime.settings import Settings

    try:
        return Settings(**{k: v for k, v in given.items() if v is not None})  # type: ignore[arg-type]
    except ValidationError as error:
        problems = (
            ": ".join([*map(str, problem["loc"][:1]), problem["msg"].removeprefix("Value error, ")])
            for problem in error.errors()
        )
        raise click.ClickException(f"bad setting: {'; '.join(problems)}") from None


def _remote(server: str, access: dict[str, Any]) -> "Client":
    from wastelens.client import Client, Tls

    if server.startswith(("http://", "https://")):
        raise click.UsageError(f"--server takes a gRPC address like localhost:50051, not {server}")
    files = access["tls_ca"], access["tls_cert"], access["tls_key"]
    tls = Tls(*files) if any(files) else False if access["private_network"] else None
    return Client(server, key=access["key"], tls=tls)


@contextmanager
def connect(server: str | None, services: Collection[str], **local: object) -> Iterator["Client"]:
    if server:
        for name, value in local.items():
            if value is not None:
                raise click.UsageError(f"--{name.replace('_', '-')} has no effect with --server")
        with _remote(server, click.get_current_context().meta) as client:
            yield client
        return

    from wastelens.client import Client
    from wastelens.host.parts import PARTS
    from wastelens.host.services import running
    from wastelens.runtime.logs import configure_logging

    configure_logging(logging.WARNING)
    alone = dict.fromkeys([*(f"{name}_address" for name in PARTS), "tls_cert", "service_key"])
    settings = load_settings(host="127.0.0.1", grpc_port=0, **local).model_copy(update=alone)
    with (
        running(settings, services, one_off=True, force_rules=bool(local.get("rules"))) as process,
        Client(process.server.address, key=process.service_key) as client,
    ):
        yield client
