import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta, timezone

from hypothesis import given
from hypothesis import strategies as st

from wastelens.client.channels import BASE_OPTIONS, open_channel
from wastelens.v1.analytics_pb2 import Observation, RecordObservationsRequest
from wastelens.v1.analytics_pb2_grpc import AnalyticsServiceStub
from wastelens.v1.types_pb2 import Item

NOON = datetime(2026, 6, 1, 12, tzinfo=UTC)
items = st.lists(st.tuples(st.sampled_from(["glass", "metal", "'; --"]), st.booleans()), max_size=3)


@given(st.lists(st.lists(st.tuples(st.integers(0, 5), items), max_size=5), max_size=4))
def test_each_key_counts_once_however_it_is_delivered(office, batches):
    site_id, first = uuid.uuid4().hex, {}
    with closing(open_channel(office.address, BASE_OPTIONS, office.key)) as channel:
        for batch in batches:
            request = RecordObservationsRequest()
            for key, rows in batch:
                first.setdefault(key, rows)
                found = [Item(category=name, unsure=unsure, stream="any") for name, unsure in rows]
                request.observations.append(
                    Observation(key=f"{site_id}{key}", site_id=site_id, items=found)
                )
            AnalyticsServiceStub(channel).RecordObservations(request)
    counts, rows = (
        office.client.composition(site_id=site_id),
        [r for rs in first.values() for r in rs],
    )
    assert counts.picture_count == len(first)
    assert counts.categories == Counter(name for name, unsure in rows if not unsure)
    assert counts.item_count == len(rows) == sum(counts.streams.values())
    assert counts.item_count == counts.unsure_count + sum(counts.categories.values())


def test_the_key_is_device_request_id_and_image(server, site, battery):
    def count_after(image=battery, **options):
        server.client.detect(image, site_id=site, profile="fast", **options)
        return server.client.composition(site_id=site).item_count

    assert count_after(device_id="a", request_id="1") == 1
    assert count_after(device_id="a", request_id="1") == 1
    assert count_after(device_id="b", request_id="1") == 2
    assert count_after(battery + b"\0", device_id="a", request_id="1") == 3
    assert count_after(device_id="a") == 4
    assert count_after(device_id="a") == 5
    assert count_after(record=False) == 5


def test_simultaneous_retries_count_once(server, site, battery):
    def send(number):
        server.client.detect(battery, site_id=site, profile="fast", request_id=f"r{number % 5}")

    with ThreadPoolExecutor(10) as pool:
        list(pool.map(send, range(30)))
    assert server.client.composition(site_id=site).picture_count == 5


def test_ranges_go_by_capture_time_and_leave_out_their_end(server, site, battery):
    in_seoul = NOON.astimezone(timezone(timedelta(hours=9)))
    server.client.detect(battery, site_id=site, profile="fast", captured_at=in_seoul)
    hour = timedelta(hours=1)
    ranges = [(NOON, NOON + hour), (NOON - hour, NOON), (NOON + hour, None), (None, NOON + hour)]
    assert [server.client.composition(*span, site).item_count for span in ranges] == [1, 0, 0, 1]


def test_times_at_the_calendars_ends_and_overlapping_batches(office):
    times = [datetime.min.replace(tzinfo=UTC), NOON, datetime.max.replace(tzinfo=UTC)]
    batch = [
        Observation(key=f"ends{number}", site_id="ends", captured_at=times[number % 3])
        for number in range(300)
    ]
    record = office.stub(AnalyticsServiceStub).RecordObservations
    with ThreadPoolExecutor(4) as pool:
        requests = [RecordObservationsRequest(observations=batch[::step]) for step in (1, -1) * 4]
        assert sum(reply.new_count for reply in pool.map(record, requests)) == 300
    ranges = [(None, NOON), (NOON, NOON + timedelta(microseconds=1)), (NOON, None)]
    counts = [office.client.composition(*span, "ends").picture_count for span in ranges]
    assert counts == [100, 100, 200]
