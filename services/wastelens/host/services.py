"""Starting the gRPC services of one process, and stopping them in an order that loses nothing."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager

import structlog

from wastelens.client.channels import is_loopback
from wastelens.host.parts import PARTS
from wastelens.host.process import Process
from wastelens.runtime.settings import Settings

_POLL_SECONDS = 2
_HEALTH_SECONDS = 1


@contextmanager
def running(
    settings: Settings, names: Collection[str], one_off: bool = False, force_rules: bool = False
) -> Iterator[Process]:
    """With `one_off`, answers are not recorded and nothing runs in the background.

    With `force_rules`, the settings' rules replace those that sites have chosen.
    """
    parts = {name: add for name, add in PARTS.items() if name in names}
    with ExitStack() as stack:
        keyless = _may_be_keyless(settings, names)
        process = Process(settings, parts.keys(), stack, one_off, force_rules, keyless)
        if parts:
            checks = {name: add(process) for name, add in parts.items()}
            process.server.start(checks, process.cores.check)
            stack.callback(process.server.stop)
        if not one_off:
            _keep_running(process)
        elif "storage" in parts and process.sites.followers:
            process.try_to_refresh()
            stack.callback(process.sites.retire, after_seconds=0)
        yield process


def _may_be_keyless(settings: Settings, names: Collection[str]) -> bool:
    all_in_one = {*PARTS, "gateway"} <= set(names) and not any(map(settings.address_of, PARTS))
    return all_in_one and is_loopback(settings.host) and not settings.behind_proxy


def _keep_running(process: Process) -> None:
    names, settings = process.names, process.settings
    needed = ["storage", *(["analytics", "classification"] if "detection" in names else [])]
    for name in (n for n in needed if names and n not in names and not settings.address_of(n)):
        structlog.get_logger().warning(f"{name} is nowhere: set WASTELENS_{name.upper()}_ADDRESS")
    process.try_to_refresh()
    process.repeat("keys from storage", process.refresh_keys, _POLL_SECONDS)
    if process.sites.followers:
        process.repeat("sites from storage", process.sites.refresh, _POLL_SECONDS)
        process.repeat("removing old models", process.sites.retire, _POLL_SECONDS)
    if process.names:
        process.repeat("health checks", process.server.check_health, _HEALTH_SECONDS).once()
    for work in process.background:
        process.stack.enter_context(work)
    for drain in process.drains:
        process.stack.callback(drain)
    if process.names:
        process.stack.callback(process.server.stop_taking_work)
