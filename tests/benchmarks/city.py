"""The dashboard's queries over a year of a city's answers, and how fast more are recorded.

python -m tests.benchmarks.city [sqlite|postgresql]
"""

import gc
import random
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import psycopg

from infra.local.servers import Postgresql
from tests.benchmarks import city_year
from tests.support.audits import trial
from tests.support.city import record
from tests.support.servers import Server
from wastelens.analytics.tables import MIGRATIONS
from wastelens.runtime.database import Database
from wastelens.runtime.settings import Settings

ITEMS = {"sqlite": 10**6, "postgresql": 10**7}
ROUNDS = 20


def _days_ago(days):
    return str(datetime.now(ZoneInfo(city_year.ZONE)).date() - timedelta(days))


def _between_dates(rng):
    length = rng.randint(2, 360)
    last = rng.randint(0, 360 - length)
    period = "day" if length < 62 else "week" if length < 190 else "month"
    return {"from": _days_ago(last + length), "to": _days_ago(last)}, period


# As the overview asks.
RANGES = {
    "24 hours": lambda _: ({"from": (datetime.now(UTC) - timedelta(1)).isoformat()}, "hour"),
    "30 days": lambda _: ({"from": _days_ago(29)}, "day"),
    "3 months": lambda _: ({"from": _days_ago(90)}, "week"),
    "12 months": lambda _: ({"from": _days_ago(364)}, "month"),
    "two dates": _between_dates,
}
PLACES = {
    "city": lambda _: {},
    "district": lambda device: {"district": f"District {device % city_year.DISTRICTS}"},
    "site": lambda device: {"site_id": city_year.site_of(device)},
    "device": lambda device: {"site_id": city_year.site_of(device), "device_id": f"bin-{device}"},
}
LISTS = ("composition", "places", "sites", "alerts", "devices?page_size=50", "reviews")


def report_questions(rng):
    for range_name, make_range in RANGES.items():
        for place, make_place in PLACES.items():
            span, period = make_range(rng)
            asked = span | make_place(rng.randrange(city_year.DEVICES))
            asked["measure"] = rng.choice(["count", "mass"])
            asked["breakdown"] = rng.choice(["category", "grade", "stream"])
            yield f"totals, {place}, {range_name}", asked
            yield f"trend, {place}, {range_name}", asked | {"period": period}
            ranking = {"group": "device" if place == "site" else "site", "breakdown": "none"}
            if place != "device":
                yield f"ranking, {place}, {range_name}", asked | ranking | {"uncorrected": True}


def query_times(server, rounds=ROUNDS):
    rng, times = random.Random(1), {}
    for _ in range(rounds):
        reports = ((name, "report", asked) for name, asked in report_questions(rng))
        for name, path, asked in (*reports, *((one, one, None) for one in LISTS)):
            started = time.perf_counter()
            server.http.get(f"/v1/{path}", params=asked).raise_for_status()
            times.setdefault(name, []).append(1000 * (time.perf_counter() - started))
    return {name: np.percentile(some, 95) for name, some in times.items()}


def items_a_second(server):
    """In an outbox's batches of 500, from one sender."""
    fresh = list(
        city_year.answers(100_000, datetime.now(UTC), timedelta(seconds=20), random.Random(2))
    )
    started = time.perf_counter()
    for start in range(0, len(fresh), 500):
        record(server, fresh[start : start + 500])
    return sum(len(one.items) for one in fresh) / (time.perf_counter() - started)


def measure(server):
    gc.freeze()  # or the caller's own pauses would count
    print(f"{server.client.composition().item_count:,} items")
    for name, milliseconds in sorted(query_times(server).items(), key=lambda pair: -pair[1]):
        print(f"{milliseconds:6.0f} ms at p95  {name}")
    print(f"{items_a_second(server):,.0f} items a second recorded")


def main(kinds):
    for setting in ({}, {"items_a_picture": 2.5}, {"in_runs_of": 5}):
        held, raw, corrected = trial(4000, seed=7, **setting)
        print(f"audit {setting}: {held:.1%} held, error {raw:.2%} raw, {corrected:.2%} corrected")
    for kind in kinds:
        with ExitStack() as stack:
            folder, settings = Path(stack.enter_context(tempfile.TemporaryDirectory())), {}
            if kind == "postgresql":
                settings = stack.enter_context(Postgresql(folder)).fresh_settings()
            server = stack.enter_context(Server(folder, "storage,analytics,gateway", **settings))
            with closing(Database(Settings(data_dir=folder, **settings), MIGRATIONS)) as database:
                city_year.fill(server, database, ITEMS[kind])
            print(kind)
            measure(server)
            if settings:
                with psycopg.connect(settings["database_url"]) as connection:
                    (size,) = connection.execute(
                        "SELECT pg_database_size(current_database())"
                    ).fetchone()
                print(f"{size / 2**30:.1f} GB")


if __name__ == "__main__":
    main(sys.argv[1:] or ITEMS)
