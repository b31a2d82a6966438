"""A test stand: the real detection and classification services, serving models on trial.

They run in a process of their own, which yields the cores to live traffic, counts in no metric,
and gives all its memory back.
"""

import json
import logging
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from wastelens.client.channels import BASE_OPTIONS, open_channel
from wastelens.client.errors import unavailable
from wastelens.evaluation.service import Stand
from wastelens.runtime.keys import new_key
from wastelens.runtime.logs import configure_logging
from wastelens.runtime.settings import Settings, environment_without_settings
from wastelens.runtime.sites import SiteMirror
from wastelens.v1.storage_pb2 import ListSitesResponse, Site
from wastelens.v1.storage_pb2_grpc import StorageServiceStub
from wastelens.vision.rules import load_rule_set

_NICENESS = 10


@contextmanager
def open_stand(
    settings: Settings, storage: StorageServiceStub, sites: Sequence[Site]
) -> Iterator[Stand]:
    with tempfile.TemporaryDirectory(prefix="wastelens-") as scratch:
        # The stand is a replica that never hears from storage, and answers from this copy.
        listing = Path(scratch, "replica", "sites.binpb")
        listing.parent.mkdir()
        listing.write_bytes(ListSitesResponse(sites=sites, etag="trial").SerializeToString())
        mirror = SiteMirror(listing, load_rule_set(settings.rules), storage)
        detectors, classifiers = {}, {}
        for site in map(mirror.get, (site.site_id for site in sites)):
            if site.model:
                mirror.model_file(site.model)
            detector, classifier = (
                m and mirror.bundle_folder(m) for m in (site.detector, site.classifier)
            )
            detectors[site.site_id] = detector or settings.detector
            classifiers[site.site_id] = classifier or settings.classifier
        key = new_key()
        own = settings.model_dump(mode="json", include={"detector", "classifier", "cores"})
        own |= {"data_dir": scratch, "grpc_port": 0, "service_key": key}
        with _started(own) as address, closing(open_channel(address, BASE_OPTIONS, key)) as channel:
            yield Stand(channel, settings.cores, detectors, classifiers)


@contextmanager
def _started(settings: dict[str, object]) -> Iterator[str]:
    with subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=environment_without_settings(),
        text=True,
        start_new_session=True,  # Ctrl-C is for the parent
    ) as process:
        assert process.stdin
        assert process.stdout
        try:
            print(json.dumps(settings), file=process.stdin, flush=True)
            if not (address := process.stdout.readline().strip()):
                raise unavailable("the models on trial did not load: the server's log says why")
            yield address
        finally:
            process.kill()


def _serve_until_the_parent_ends() -> None:
    from wastelens.host.services import running

    configure_logging(logging.WARNING)
    settings = Settings(**json.loads(sys.stdin.readline()))
    if sys.platform != "win32":
        os.nice(_NICENESS)
    with running(settings, ["detection", "classification"], one_off=True) as process:
        print(process.server.address, flush=True)
        sys.stdin.read()


if __name__ == "__main__":
    _serve_until_the_parent_ends()
