from collections import Counter
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.city import answer, labels, new_site, record
from wastelens.analytics import periods

ZONES = ["UTC", "Europe/Berlin", "America/Havana", "Asia/Kathmandu", "Australia/Lord_Howe"]
# Around changes of the clocks in those zones, and a month's end.
CHANGES = [(3, 8, 5), (3, 29, 1), (4, 4, 15), (10, 3, 15), (10, 25, 1), (11, 1, 5), (6, 30, 22)]
times = st.builds(
    lambda change, minutes: datetime(2026, *change, tzinfo=UTC) + timedelta(minutes=minutes),
    st.sampled_from(CHANGES),
    st.integers(-12, 12).map(lambda n: 15 * n) | st.integers(-3000, 3000),
)
sure = st.sampled_from(["glass", "plastic/film", "plastic", "organic"])
contents = st.lists(sure | st.just("paper?"), max_size=3)
steps = st.one_of(
    st.tuples(
        st.just("upload"), st.lists(st.tuples(times, st.sampled_from("ab"), contents), max_size=6)
    ),
    st.tuples(st.just("review"), st.integers(0), st.lists(sure, max_size=2)),
    st.tuples(st.just("move"), st.sampled_from(ZONES)),
    st.tuples(st.just("weigh"), st.integers(1, 500)),
)


@settings(max_examples=400)
@given(st.sampled_from(ZONES), times, times, st.lists(times, min_size=10, max_size=10))
def test_spans_cover_a_range_exactly_once(zone, start, end, moments):
    start, end = sorted(map(periods.instant, (start, end)))
    spans = periods.cover(zone, start, end, ["month", "day", "hour"])
    for at in (
        *map(periods.instant, moments),
        *range(start - 1, start + 3 * periods.HOUR, periods.HOUR // 4),
        end,
        end - 1,
    ):
        keys = periods.keys_at(zone, at)._asdict() | {None: at}
        assert sum(s.start <= keys[s.grain] < s.end for s in spans) == (start <= at < end)


def label_of(moment, zone, period):
    local = moment.astimezone(ZoneInfo(zone))
    day = local.date()
    if period == "hour":
        start = (moment - timedelta(minutes=local.minute)).astimezone(ZoneInfo(zone))
        return start.isoformat(timespec="minutes")
    return str(
        {"day": day, "week": day - timedelta(day.weekday()), "month": day.replace(day=1), None: ""}[
            period
        ]
    )


@settings(max_examples=25)
@given(st.sampled_from(ZONES), st.lists(steps, min_size=3, max_size=8), times, times)
def test_rollups_equal_the_raw_rows(office, zone, steps, start, end):
    client, (start, end), raw, glass_grams = office.client, sorted((start, end)), [], 280
    site_id = new_site(office, time_zone=zone, intended_stream="recyclable")
    client.update_place(site_id, district=site_id)
    for step, *given_ in steps:
        if step == "upload":
            batch = [
                answer(site_id, *kinds, at=at, device=d, kept="unsure")
                for at, d, kinds in given_[0]
            ]
            record(office, batch + batch[:1])
            raw += [[one.key, *row] for one, row in zip(batch, given_[0], strict=True)]
        elif step == "review" and raw:
            row = raw[given_[0] % len(raw)]
            row[3] = given_[1]
            client.submit_review(row[0], labels(*row[3]))
        elif step == "move":
            client.update_place(site_id, time_zone=(zone := given_[0]))
        elif step == "weigh":
            client.set_unit_mass("glass", (glass_grams := given_[0]), site_id)

    for period, group, where, span in (
        (None, None, {"site_id": site_id}, (start, end)),
        ("hour", None, {"site_id": site_id}, (start, end)),
        ("day", "device", {"site_id": site_id}, (None, None)),
        ("week", None, {"district": site_id}, (start, None)),
        ("month", "site", {"district": site_id}, (None, end)),
    ):
        chosen = [
            row
            for row in raw
            if (span[0] or row[1]) <= row[1] and not (span[1] and row[1] >= span[1])
        ]
        expected = Counter(
            (label_of(at, zone, period), device * (group == "device"), "" if "?" in kind else kind)
            for _, at, device, kinds in chosen
            for kind in kinds
        )
        rows = client.report(
            period=period, group=group, breakdown="grade", start=span[0], end=span[1], **where
        ).rows
        slices = {(r.period, r.device_id, s.name): s for r in rows for s in r.slices}
        assert {key: one.item_count for key, one in slices.items()} == expected
        assert sum(row.picture_count for row in rows) == len(chosen)
        for one in (one for one in slices.values() if one.name == "glass"):
            assert one.estimated_grams == glass_grams * one.item_count

    asked = {"site_id": site_id, "start": start, "uncorrected": True}
    brief, full = (client.report(breakdown=by, **asked).rows[0] for by in ("none", "category"))
    assert (brief.item_count, brief.contamination) == (full.item_count, full.contamination)

    whole, parts = (
        client.report(start=start, end=end).rows[0],
        client.report(start=start, end=end, group="site").rows,
    )
    assert whole.item_count == sum(row.item_count for row in parts)


def test_the_hour_that_comes_twice_and_days_in_the_sites_zone(office):
    site_id = new_site(office, time_zone="europe/berlin")
    midnight = datetime(2026, 10, 24, 22, tzinfo=UTC)
    record(
        office, [answer(site_id, "glass", at=midnight + timedelta(hours=n)) for n in range(-1, 26)]
    )
    day = {"site_id": site_id, "start": date(2026, 10, 25), "end": date(2026, 10, 25)}
    hours = office.client.report(period="hour", **day).rows
    assert [row.item_count for row in hours] == [1] * 25
    assert [row.period[11:] for row in hours[2:4]] == ["02:00+02:00", "02:00+01:00"]
    assert [(r.period, r.item_count) for r in office.client.report(period="day", **day).rows] == [
        ("2026-10-25", 25)
    ]
