"""A test stand: the real detection and classification services, serving models on trial.

They run in a process of their own, which yields the cores to live traffic, counts in no metric,
and gives all its memory back.
"""

import logging
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from wastelens.client.channels import BASE_OPTIONS, open_channel
from wastelens.client.errors import unavailable
from wastelens.evaluation.service import Stand
from wastelens.runtime.children import join_parent, started
from wastelens.runtime.keys import new_key
from wastelens.runtime.logs import configure_logging
from wastelens.runtime.settings import Settings
from wastelens.runtime.sites import SiteMirror
from wastelens.v1.storage_pb2 import ListSitesResponse, Site
from wastelens.v1.storage_pb2_grpc import StorageServiceStub
from wastelens.vision.rules import load_rule_set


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
        own["fast_runtime"] = "openvino" if settings.uses_openvino else "onnxruntime"
        with started(__name__, own, {}) as child:
            if not (address := next(child.news, None)):
                raise unavailable("the models on trial did not load: the server's log says why")
            with closing(open_channel(address, BASE_OPTIONS, key)) as channel:
                yield Stand(channel, settings.cores, detectors, classifiers)


def _serve_until_the_parent_ends() -> None:
    from wastelens.host.services import running

    configure_logging(logging.WARNING)
    settings, send = join_parent()
    with running(Settings(**settings), ["detection", "classification"], one_off=True) as process:
        send(process.server.address)
        threading.Event().wait()


if __name__ == "__main__":
    _serve_until_the_parent_ends()
