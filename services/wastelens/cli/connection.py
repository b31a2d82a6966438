"""A client for a command: of a running server, or of services started just for it."""

import logging
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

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
        problems = (f"{problem['loc'][0]}: {problem['msg']}" for problem in error.errors())
        raise click.ClickException(f"bad setting: {'; '.join(problems)}") from None


@contextmanager
def connect(server: str | None, services: Collection[str], **local: object) -> Iterator["Client"]:
    from wastelens.client import Client

    if server:
        if server.startswith(("http://", "https://")):
            raise click.UsageError(
                f"--server takes a gRPC address like localhost:50051, not {server}"
            )
        for name, value in local.items():
            if value is not None:
                raise click.UsageError(f"--{name.replace('_', '-')} has no effect with --server")
        with Client(server) as client:
            yield client
        return

    from wastelens.host.services import GRPC_SERVICES, Services
    from wastelens.runtime.logs import configure_logging

    configure_logging(logging.WARNING)
    nowhere_else = {f"{name}_address": "" for name in GRPC_SERVICES}
    settings = load_settings(host="127.0.0.1", grpc_port=0, **nowhere_else, **local)
    with (
        Services(settings, services, one_off=True, force_rules=bool(local.get("rules"))) as running,
        Client(running.server.address) as client,
    ):
        yield client
