"""Queries on sites and models, inside the caller's transaction."""

import hashlib
import uuid

import grpc
from sqlalchemy import Connection, Row, func, insert, select, update

from wastelens.client import WastelensError
from wastelens.client.limits import DEFAULT_WRONG_BIN_RATE
from wastelens.storage.tables import models, sites
from wastelens.v1.storage_pb2 import Model, Site

_SITES_WITH_MODELS = select(sites, models.c.record).outerjoin(
    models, models.c.version == sites.c.model_version
)


def _site(row: Row[*tuple[object, ...]]) -> Site:
    return Site(
        site_id=row.site_id,
        rule_set_toml=row.rule_set_toml,
        wrong_bin_rate=row.wrong_bin_rate,
        model=Model.FromString(row.record) if row.record else None,
    )


def find_site(connection: Connection, site_id: str) -> Site | None:
    row = connection.execute(_SITES_WITH_MODELS.where(sites.c.site_id == site_id)).first()
    return _site(row) if row else None


def list_sites(connection: Connection, after: str, limit: int) -> list[Site]:
    page = _SITES_WITH_MODELS.where(sites.c.site_id > after).order_by(sites.c.site_id).limit(limit)
    return [_site(row) for row in connection.execute(page)]


def sites_etag(connection: Connection) -> str:
    etags = connection.scalars(select(sites.c.etag).order_by(sites.c.site_id))
    return hashlib.sha256("".join(etags).encode()).hexdigest()[:16]


def change_site(connection: Connection, site_id: str, **changes: str | float) -> Site:
    """Makes the site if it is new."""
    changes["etag"] = uuid.uuid4().hex
    if not connection.execute(update(sites).where(sites.c.site_id == site_id), changes).rowcount:
        new = {"rule_set_toml": "", "wrong_bin_rate": DEFAULT_WRONG_BIN_RATE, "model_version": ""}
        connection.execute(insert(sites), new | changes | {"site_id": site_id})
    return _site(connection.execute(_SITES_WITH_MODELS.where(sites.c.site_id == site_id)).one())


def get_model(connection: Connection, version: str) -> Model:
    record = connection.scalar(select(models.c.record).where(models.c.version == version))
    if record is None:
        raise WastelensError(grpc.StatusCode.NOT_FOUND, f"no model version {version[:80]!r}")
    return Model.FromString(record)


def list_models(connection: Connection, site_id: str, skip: int, limit: int) -> list[Model]:
    page = select(models.c.record).where(models.c.site_id == site_id, models.c.number > skip)
    return list(
        map(Model.FromString, connection.scalars(page.order_by(models.c.number).limit(limit)))
    )


def add_model(connection: Connection, model: Model) -> None:
    """Gives `model` its version."""
    count = select(func.count()).where(models.c.site_id == model.site_id)
    number = connection.execute(count).scalar_one() + 1
    model.version = f"{model.site_id}-{number}"
    model.create_time.GetCurrentTime()
    row = {"version": model.version, "site_id": model.site_id, "number": number}
    connection.execute(insert(models), row | {"record": model.SerializeToString()})
