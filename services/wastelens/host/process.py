"""What the services of one process share: keys, channels, the gRPC server and background work."""

from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

import grpc

from wastelens.client import WastelensError
from wastelens.client.channels import BASE_OPTIONS, KEEPALIVE_OPTIONS, open_channel
from wastelens.runtime.background import Repeating
from wastelens.runtime.cores import Cores
from wastelens.runtime.gate import Gate
from wastelens.runtime.keys import KeyMirror, new_key, stored_service_key
from wastelens.runtime.rpc import Guard
from wastelens.runtime.server import GrpcServer, host_and_port, reachable
from wastelens.runtime.settings import Settings
from wastelens.runtime.shortcut import Shortcut
from wastelens.runtime.sites import Site, SiteMirror
from wastelens.v1.storage_pb2_grpc import StorageServiceStub
from wastelens.vision.backends import NetworkLoader, OnnxNetwork
from wastelens.vision.openvino_network import OpenVinoNetwork
from wastelens.vision.rules import load_rule_set

# Threads for the calls that waiting Detect and Classify calls must never crowd out.
_SPARE_THREADS = 96
# A thread that waits for Triton uses no core, and Triton needs several requests to make a batch.
_THREADS_FOR_EACH_CORE_WITH_TRITON = 4
_OPTIONS = [*BASE_OPTIONS, *KEEPALIVE_OPTIONS, ("grpc.lb_policy_name", "round_robin")]


class Process:
    def __init__(
        self,
        settings: Settings,
        names: Collection[str],
        stack: ExitStack,
        one_off: bool,
        force_rules: bool,
        may_be_keyless: bool,
    ) -> None:
        """`names` are the gRPC services to come. `stack` unwinds after the server has stopped."""
        self.settings, self.names, self.stack, self.one_off = settings, names, stack, one_off
        self.background: list[Repeating] = []
        # Run in a shutdown, while the server and the background work still do.
        self.drains: list[Callable[[], None]] = []
        self.before_counting: Callable[[], object] = lambda: None
        # For a gateway in this process, to spare each picture a trip through gRPC.
        self.detect: Shortcut | None = None
        if settings.service_key:
            self.service_key = settings.service_key.get_secret_value().strip()
        else:
            self.service_key = new_key() if one_off else stored_service_key(settings.data_dir)
        self.gate = Gate(self.service_key, may_be_keyless)
        self._own_address = host_and_port(reachable(settings.host), settings.grpc_port)
        if names:
            max_calls = 2 * settings.max_waiting_calls + _SPARE_THREADS
            self.server = GrpcServer(settings, max_calls, Guard(self.gate))
            self._own_address = self.server.own_address
        self.storage = StorageServiceStub(self.channel("storage"))
        rules = load_rule_set(settings.rules)
        self.sites = SiteMirror(self._copy_of("sites.binpb"), rules, self.storage, force_rules)
        if "storage" in names or not one_off:
            self.gate.keys = KeyMirror(self._copy_of("keys.sqlite"), self.storage)
            stack.callback(self.gate.keys.close)
        threads = _THREADS_FOR_EACH_CORE_WITH_TRITON if settings.triton_address else 1
        self.cores = Cores(threads * settings.cores)
        stack.callback(self.cores.close)

    def _copy_of(self, name: str) -> Path:
        """Apart for each source, so that a command run on a replica's folder cannot replace it."""
        settings = self.settings
        source = (
            "remote-" if settings.storage_address else "postgresql-" * bool(settings.database_url)
        )
        return settings.data_dir / "replica" / f"{source}{name}"

    def open_channel(self, service: str, key: str | None, flavour: ModuleType = grpc) -> Any:
        address = self.settings.address_of(service)
        tls = self.settings.peer_tls if address or not self.names else False
        return open_channel(address or self._own_address, _OPTIONS, key, tls, flavour)

    def channel(self, service: str) -> grpc.Channel:
        """To a service in this process or elsewhere, as a service."""
        channel: grpc.Channel = self.open_channel(service, self.service_key)
        self.stack.callback(channel.close)
        return channel

    @cached_property
    def load_network(self) -> NetworkLoader:
        if not self.settings.triton_address:
            return OnnxNetwork
        from wastelens.runtime.triton import Triton

        triton = Triton(self.settings)
        self.stack.callback(triton.close)
        return triton.network

    @property
    def load_fast_network(self) -> NetworkLoader | None:
        return OpenVinoNetwork if self.settings.uses_openvino else None

    def repeat(
        self, what: str, work: Callable[[], object], pause_seconds: float, finally_too: bool = False
    ) -> Repeating:
        """From the server's start to its end. Never in a one-off command."""
        self.background.append(Repeating(what, work, pause_seconds, finally_too))
        return self.background[-1]

    def refresh_keys(self) -> None:
        if self.gate.keys:
            self.gate.keys.refresh()

    def refresh_sites(self) -> None:
        if self.sites.followers:
            self.sites.refresh()

    def try_to_refresh(self) -> None:
        """What fails here, the background work reports and tries again."""
        for refresh in (self.refresh_sites, self.refresh_keys):
            with suppress(grpc.RpcError, WastelensError, OSError):
                refresh()


class RulesOnly:
    """Has the sites kept up to date, and needs none of their models."""

    def prepare(self, sites: Sequence[Site]) -> None:
        pass

    def keep_only(self, sites: Sequence[Site]) -> None:
        pass


class ModelCopies(RulesOnly):
    """Keeps every model in service on this disk, for commands that run without storage."""

    def __init__(self, sites: SiteMirror) -> None:
        self._sites = sites
        sites.followers.append(self)

    def prepare(self, sites: Sequence[Site]) -> None:
        for site in sites:
            for model in filter(None, (site.model, site.detector, site.classifier)):
                self._sites.model_file(model)
