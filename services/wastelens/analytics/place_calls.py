"""The RPCs for places and unit masses."""

from collections.abc import Sequence

import grpc
from sqlalchemy import select, tuple_

from wastelens.analytics import backlog, masses, places, weighing
from wastelens.analytics.calls import Calls
from wastelens.analytics.counting import COUNTING
from wastelens.analytics.place_files import read_places
from wastelens.analytics.selection import Selection
from wastelens.analytics.tables import places as table
from wastelens.client.errors import invalid
from wastelens.client.limits import LONG_TIMEOUT_SECONDS
from wastelens.runtime.callers import ADMINS, READERS, caller, checked_id
from wastelens.runtime.pages import next_token, page_size
from wastelens.runtime.rpc import rpc
from wastelens.v1 import places_pb2 as messages
from wastelens.v1.storage_pb2 import CreateSitesRequest

_MAX_SCALE_DAYS = 366


class PlaceCalls(Calls):
    @rpc(ADMINS)
    def UpdatePlace(
        self, request: messages.UpdatePlaceRequest, context: grpc.ServicerContext
    ) -> messages.Place:
        self._sites.refresh()
        request.place.site_id = caller().site(request.place.site_id)
        places.check(request.place, self._rules_of(request.place.site_id))
        return self._save([request.place])[0]

    @rpc(ADMINS)
    def ImportPlaces(
        self, request: messages.ImportPlacesRequest, context: grpc.ServicerContext
    ) -> messages.ListPlacesResponse:
        self._sites.refresh()
        changes = read_places(request.content, self._rules_of)
        return messages.ListPlacesResponse(places=self._save(changes))

    def _save(self, changes: Sequence[messages.Place]) -> list[messages.Place]:
        if new := {one.site_id for one in changes if not self._sites.find(one.site_id)}:
            self._storage.CreateSites(CreateSitesRequest(site_ids=new), LONG_TIMEOUT_SECONDS)
        with self.database.writing(COUNTING) as connection:
            saved, stale = places.save(self.database, connection, changes)
            backlog.add(self.database, connection, stale)
        self._catch_up()
        return [place.as_message() for place in saved]

    @rpc(READERS)
    def ListPlaces(
        self, request: messages.ListPlacesRequest, context: grpc.ServicerContext
    ) -> messages.ListPlacesResponse:
        size, order = page_size(request.page_size, 1000, 10_000), table.primary_key.columns
        site_id, _, device_id = request.page_token.partition(" ")
        after = checked_id("page_token", site_id), checked_id("page_token", device_id)
        chosen = Selection.of_places(request.site_id).among(table.c)
        chosen += [] if request.with_devices else [table.c.device_id == ""]
        page = select(table).where(tuple_(*order) > after, *chosen).order_by(*order).limit(size + 1)
        with self.database.reading() as connection:
            rows = connection.execute(page).all()
        return messages.ListPlacesResponse(
            places=[places.Place(**row._asdict()).as_message() for row in rows[:size]],
            next_page_token=next_token(rows, size, lambda row: f"{row.site_id} {row.device_id}"),
        )

    @rpc(READERS)
    def ListUnitMasses(
        self, request: messages.ListUnitMassesRequest, context: grpc.ServicerContext
    ) -> messages.UnitMasses:
        return self._masses(request.site_id and caller().site(request.site_id))

    def _masses(self, site_id: str) -> messages.UnitMasses:
        with self.database.reading() as connection:
            return messages.UnitMasses(masses=masses.Masses(connection, [site_id]).table(site_id))

    @rpc(ADMINS)
    def UpdateUnitMasses(
        self, request: messages.UpdateUnitMassesRequest, context: grpc.ServicerContext
    ) -> messages.UnitMasses:
        self._sites.refresh()
        site_id, change, notes = (
            caller().site_or_all(request.site_id),
            request.WhichOneof("change"),
            [],
        )
        rules = self._sites.get(site_id).rules
        if change == "samples":
            new = weighing.from_samples(request.samples, site_id, rules)
        elif change == "scale_days":
            if not 0 < request.scale_days <= _MAX_SCALE_DAYS:
                raise invalid(f"days: expected 1 to {_MAX_SCALE_DAYS}, got {request.scale_days}")
            site_id = caller().site(site_id)
            with self._counts() as (connection, _):
                new, note = weighing.from_scales(connection, site_id, request.scale_days)
            notes.append(note)
        else:
            new = [
                masses.checked(request.mass.category, request.mass.grade, request.mass.grams, "set")
            ]
            if new[0].grams and not rules.names(new[0].category):
                notes.append(f"The rules {rules.name} have no category {new[0].category}.")
        with self.database.writing(COUNTING) as connection:
            masses.save(connection, site_id, new)
            backlog.add(self.database, connection, [site_id] if site_id else None)
        self._catch_up()
        return messages.UnitMasses(masses=self._masses(site_id).masses, notes=notes)
