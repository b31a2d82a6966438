"""Queries on sites and models, inside the caller's transaction."""

import hashlib
import uuid

from sqlalchemy import Connection, Row, delete, func, insert, select, update

from wastelens.client.errors import not_found
from wastelens.client.limits import DEFAULT_WRONG_BIN_RATE
from wastelens.storage.tables import models, promotions, sites
from wastelens.v1.storage_pb2 import (
    MODEL_KIND_CLASSIFIER,
    MODEL_KIND_DETECTOR,
    MODEL_KIND_GAN,
    MODEL_KIND_TAUGHT,
    Model,
    ModelKind,
    Site,
)

KIND_NAMES = {
    MODEL_KIND_TAUGHT: "taught",
    MODEL_KIND_DETECTOR: "detector",
    MODEL_KIND_CLASSIFIER: "classifier",
    MODEL_KIND_GAN: "gan",
}
# The site id under which bundles for all sites are promoted.
ALL_SITES = ""
SITES_WITH_MODELS = select(sites, models.c.record).outerjoin(
    models, models.c.version == sites.c.model_version
)


def as_sites(connection: Connection, rows: list[Row[*tuple[object, ...]]]) -> list[Site]:
    found = [
        Site(
            site_id=row.site_id,
            rule_set_toml=row.rule_set_toml,
            wrong_bin_rate=row.wrong_bin_rate,
            model=Model.FromString(row.record) if row.record else None,
        )
        for row in rows
    ]
    return _with_bundles(connection, found)


def _with_bundles(connection: Connection, found: list[Site]) -> list[Site]:
    by_id = {site.site_id: site for site in found}
    stacks = select(promotions.c.site_id, models.c.record).join_from(promotions, models)
    for site_id, record in connection.execute(
        stacks.where(promotions.c.site_id.in_(by_id)).order_by(promotions.c.height)
    ):
        bundle = Model.FromString(record)
        getattr(by_id[site_id], KIND_NAMES[bundle.kind]).CopyFrom(bundle)
    return found


def get_site(connection: Connection, site_id: str) -> Site:
    """One that has not been made is blank."""
    rows = list(connection.execute(SITES_WITH_MODELS.where(sites.c.site_id == site_id)))
    return (as_sites(connection, rows) or _with_bundles(connection, [Site(site_id=site_id)]))[0]


def check_site_exists(connection: Connection, site_id: str) -> None:
    known = connection.scalar(select(sites.c.site_id).where(sites.c.site_id == site_id))
    if not known and site_id not in (ALL_SITES, "default"):
        raise not_found(f"no site {site_id!r}: make it with `wastelens site set {site_id}`")


def sites_etag(connection: Connection) -> str:
    etags = connection.scalars(select(sites.c.etag).order_by(sites.c.site_id))
    everywhere = get_site(connection, ALL_SITES)
    bundles = everywhere.detector.content_sha256, everywhere.classifier.content_sha256
    versions = everywhere.detector.version, everywhere.classifier.version
    return hashlib.sha256(" ".join([*etags, *bundles, *versions]).encode()).hexdigest()[:16]


def change_site(connection: Connection, site_id: str, **changes: str | float) -> Site:
    """Makes the site if it is new."""
    changes["etag"] = uuid.uuid4().hex
    change = update(sites).where(sites.c.site_id == site_id)
    if site_id != ALL_SITES and not connection.execute(change, changes).rowcount:
        new = {"rule_set_toml": "", "wrong_bin_rate": DEFAULT_WRONG_BIN_RATE, "model_version": ""}
        connection.execute(insert(sites), new | changes | {"site_id": site_id})
    return get_site(connection, site_id)


def get_model(connection: Connection, version: str) -> Model:
    known = select(models.c.record).where(models.c.version == version)
    if not version.isprintable() or (record := connection.scalar(known)) is None:
        raise not_found(f"no model version {version[:80]!r}: see `wastelens model list`")
    return Model.FromString(record)


def add_model(connection: Connection, model: Model) -> None:
    """Gives `model` its version."""
    count = select(func.count()).select_from(models)
    alike = count.where(models.c.kind == model.kind)
    if model.kind == MODEL_KIND_TAUGHT:
        prefix, alike = f"{model.site_id}-", alike.where(models.c.site_id == model.site_id)
    else:
        prefix = f"{KIND_NAMES[model.kind]}."
    model.version = f"{prefix}{connection.execute(alike).scalar_one() + 1}"
    model.create_time.GetCurrentTime()
    position = connection.execute(count).scalar_one() + 1
    row = {"version": model.version, "site_id": model.site_id, "kind": model.kind}
    connection.execute(insert(models), row | {"position": position} | _content(model))


def replace_content(connection: Connection, model: Model, sha256: str) -> None:
    model.content_sha256 = sha256
    connection.execute(update(models).where(models.c.version == model.version), _content(model))
    change_site(connection, model.site_id)


def _content(model: Model) -> dict[str, str | bytes]:
    return {"sha256": model.content_sha256, "record": model.SerializeToString()}


def promote(connection: Connection, model: Model, site_id: str) -> Site:
    if model.kind == MODEL_KIND_TAUGHT:
        return change_site(connection, site_id, model_version=model.version)
    if getattr(get_site(connection, site_id), KIND_NAMES[model.kind]).version != model.version:
        height = _height(connection, site_id, model.kind) + 1
        row = {"site_id": site_id, "kind": model.kind, "height": height, "version": model.version}
        connection.execute(insert(promotions), row)
    return change_site(connection, site_id)


def roll_back(connection: Connection, serving: Model, site_id: str) -> Site:
    if serving.kind == MODEL_KIND_TAUGHT:
        return change_site(connection, site_id, model_version=serving.parent_version)
    height = _height(connection, site_id, serving.kind)
    connection.execute(
        delete(promotions).filter_by(site_id=site_id, kind=serving.kind, height=height)
    )
    return change_site(connection, site_id)


def _height(connection: Connection, site_id: str, kind: "ModelKind.ValueType") -> int:
    stack = select(func.max(promotions.c.height)).filter_by(site_id=site_id, kind=kind)
    return connection.scalar(stack) or 0
