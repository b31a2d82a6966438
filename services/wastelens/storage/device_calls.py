"""The RPCs for devices and their keys."""

import secrets

import grpc
from sqlalchemy import Connection, delete, func, insert, select

from wastelens.client import WastelensError
from wastelens.client.errors import invalid, not_found
from wastelens.runtime.callers import ADMINS, READERS, SERVICES, caller, checked_id
from wastelens.runtime.keys import key_hash, new_key
from wastelens.runtime.pages import numbered_page, page_size
from wastelens.runtime.rpc import rpc
from wastelens.storage import registry
from wastelens.storage.calls import Calls
from wastelens.storage.tables import devices, key_changes
from wastelens.v1 import devices_pb2 as messages
from wastelens.v1.devices_pb2 import Device, KeyRecord

_DEVICE_CALLS_PER_MINUTE = 600
_MAX_SITES = 1000
_CHANGES_AT_ONCE = 5000


def _in_reach(device: Device) -> bool:
    """A key that is limited to sites cannot see or change one that reaches further."""
    return all(map(caller().covers, device.site_ids or [""]))


def _find(connection: Connection, device_id: str) -> KeyRecord | None:
    row = connection.execute(select(devices).filter_by(device_id=device_id)).first()
    if row is None:
        return None
    return KeyRecord(key_sha256=row.key_sha256, device=Device.FromString(row.record))


def _save(connection: Connection, key: KeyRecord) -> None:
    device = key.device
    connection.execute(delete(devices).filter_by(device_id=device.device_id))
    row = {"device_id": device.device_id, "key_sha256": key.key_sha256}
    connection.execute(insert(devices), row | {"record": device.SerializeToString()})
    number = (connection.scalar(select(func.max(key_changes.c.number))) or 0) + 1
    change = {"number": number, "tag": secrets.token_hex(8), "record": key.SerializeToString()}
    connection.execute(insert(key_changes), change)


def _checked(given: Device) -> Device:
    if not checked_id("device_id", given.device_id) or given.device_id != given.device_id.strip():
        raise invalid("device_id: expected a name, with no space at either end")
    if given.role not in messages.Role.values():
        raise invalid(f"role: expected device, viewer or admin, got {given.role}")
    if given.calls_per_minute < 0:
        raise invalid(f"calls_per_minute: expected 0 or more, got {given.calls_per_minute}")
    if "" in given.site_ids or len(given.site_ids) > _MAX_SITES:
        raise invalid(f"site_ids: expected up to {_MAX_SITES} names, none of them empty")
    role = given.role or messages.ROLE_DEVICE
    device = Device(
        device_id=given.device_id,
        role=role,
        site_ids=sorted(set(map(caller().site, given.site_ids)) or caller().sites),
        calls_per_minute=given.calls_per_minute
        or (_DEVICE_CALLS_PER_MINUTE if role == messages.ROLE_DEVICE else 0),
    )
    device.create_time.GetCurrentTime()
    return device


class DeviceCalls(Calls):
    @rpc(ADMINS)
    def CreateDevice(
        self, request: messages.CreateDeviceRequest, context: grpc.ServicerContext
    ) -> messages.CreateDeviceResponse:
        device, key = _checked(request.device), new_key()
        with self._changing() as connection:
            for site_id in device.site_ids:
                registry.check_site_exists(connection, site_id)
            earlier = _find(connection, device.device_id)
            if earlier and not (
                earlier.device.HasField("revoke_time") and _in_reach(earlier.device)
            ):
                message = f"{device.device_id!r} has a key already: revoke it to issue a new one"
                raise WastelensError(grpc.StatusCode.ALREADY_EXISTS, message)
            _save(connection, KeyRecord(key_sha256=key_hash(key), device=device))
        return messages.CreateDeviceResponse(device=device, key=key)

    @rpc(ADMINS)
    def RevokeDevice(
        self, request: messages.RevokeDeviceRequest, context: grpc.ServicerContext
    ) -> Device:
        with self._changing() as connection:
            key = _find(connection, checked_id("device_id", request.device_id))
            if key is None or not _in_reach(key.device):
                raise not_found(f"no device {request.device_id!r}: see `wastelens device list`")
            if not key.device.HasField("revoke_time"):
                key.device.revoke_time.GetCurrentTime()
                _save(connection, key)
        return key.device

    @rpc(READERS)
    def ListDevices(
        self, request: messages.ListDevicesRequest, context: grpc.ServicerContext
    ) -> messages.ListDevicesResponse:
        size, after = page_size(request.page_size), checked_id("page_token", request.page_token)
        listing = select(devices.c.record).where(devices.c.device_id > after)
        found: list[Device] = []
        with self.database.reading() as connection:
            records = connection.scalars(
                listing.order_by(devices.c.device_id), execution_options={"yield_per": size + 1}
            )
            with records:
                for device in filter(_in_reach, map(Device.FromString, records)):
                    if len(found) == size:
                        token = found[-1].device_id
                        return messages.ListDevicesResponse(devices=found, next_page_token=token)
                    found.append(device)
        return messages.ListDevicesResponse(devices=found)

    @rpc(SERVICES)
    def ListKeyChanges(
        self, request: messages.ListKeyChangesRequest, context: grpc.ServicerContext
    ) -> messages.ListKeyChangesResponse:
        number, _, tag = request.cursor.partition(":")
        last = numbered_page(number)
        with self.database.reading() as connection:
            lost = last and tag != connection.scalar(
                select(key_changes.c.tag).filter_by(number=last)
            )
            later = select(key_changes).where(key_changes.c.number > (0 if lost else last))
            rows = connection.execute(later.order_by("number").limit(_CHANGES_AT_ONCE)).all()
        return messages.ListKeyChangesResponse(
            keys=[KeyRecord.FromString(row.record) for row in rows],
            cursor=f"{rows[-1].number}:{rows[-1].tag}" if rows else "" if lost else request.cursor,
            more=len(rows) == _CHANGES_AT_ONCE,
            from_start=bool(lost),
        )
