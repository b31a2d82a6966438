"""A year of a city's answers, in analytics' database.

Thirty days go through the RPC. SQL then repeats them, which takes minutes and not an hour.
"""

import random
from datetime import UTC, datetime, timedelta

from sqlalchemy import case, func, insert, literal, select

from tests.support.city import answer, labels, record
from wastelens.analytics import periods, rollups, tables
from wastelens.analytics.counting import stored_answers
from wastelens.vision.categories import GRADES

DEVICES, SITES, DISTRICTS, DAYS, REPEATS = 2000, 200, 10, 30, 12
REVIEWS = 3000
# With no change of the clocks, so that repeating the days leaves them whole.
ZONE = "Asia/Seoul"
KINDS = {
    "recyclable": [
        *("plastic", "paper", "cardboard", "glass", "metal", "textile"),
        *(f"{category}/{grade}" for category, grades in GRADES.items() for grade in grades),
    ],
    "kitchen": ["organic"],
    "other": ["other"],
    "hazardous": ["battery", "e_waste", "medical"],
}
MEANT = ["recyclable"] * 5 + ["kitchen"] * 2 + ["other"] * 2 + ["hazardous"]
ANY = [kind for kinds in KINDS.values() for kind in kinds] + ["organic", "other"] * 4


def site_of(device):
    return f"site-{device * SITES // DEVICES}"


def places_file():
    rng, lines = random.Random(0), ["site,device,district,time_zone,lat,lon,stream"]
    for device in range(DEVICES):
        district = f"District {device * DISTRICTS // DEVICES}"
        where = f"{37.4 + 0.2 * rng.random():.4f},{126.8 + 0.3 * rng.random():.4f}"
        lines.append(
            f"{site_of(device)},bin-{device},{district},{ZONE},{where},{MEANT[device % 10]}"
        )
    return "\n".join(lines).encode()


def answers(item_count, start, span, rng):
    """Two items a picture on average, a quarter of them strays, and a new model half way."""
    count = item_count // 2
    for number in range(count):
        device = rng.randrange(DEVICES)
        kinds = [
            rng.choice(ANY if rng.random() < 0.25 else KINDS[MEANT[device % 10]])
            + "?" * (rng.random() < 0.04)
            for _ in range(rng.randrange(5))
        ]
        at = start + span * number / count
        yield answer(
            site_of(device),
            *kinds,
            at=at,
            received_at=at,
            device=f"bin-{device}",
            model=f"detector.{1 + 2 * number // count}",
            kept="audit" if rng.random() < 0.01 else None,
        )


def fill(server, database, item_count):
    rng, batch = random.Random(0), []
    server.client.import_places(places_file())
    start = datetime.now(UTC) - timedelta(DAYS)
    for one in answers(round(1.005 * item_count / REPEATS), start, timedelta(DAYS), rng):
        batch.append(one)
        if len(batch) == 1000:
            batch = record(server, batch) and []
    record(server, batch)
    with database.reading() as connection:
        last_id = connection.scalar(select(func.max(tables.observations.c.id)))
    for repeat in range(1, REPEATS):
        with database.writing() as connection:
            _repeat(database, connection, last_id, repeat)
    with database.writing() as connection:
        first_day = tables.contacts.c.first_day
        connection.execute(
            tables.contacts.update().values(first_day=first_day - DAYS * (REPEATS - 1))
        )
    _review(server, database, rng)
    if database.is_postgresql:  # as autovacuum would have over the year
        with database.engine.connect().execution_options(
            isolation_level="AUTOCOMMIT"
        ) as connection:
            connection.exec_driver_sql("VACUUM ANALYZE")


def _review(server, database, rng):
    with database.reading() as connection:
        drawn = connection.execute(select(tables.reviews.c.observation_id, tables.reviews.c.key))
        keys = dict(rng.sample(sorted(drawn.tuples()), REVIEWS))
        reviewed = stored_answers(connection, list(keys))
    for one in reviewed:
        truth = (rng.choice(ANY) if rng.random() < 0.2 else item.category for item in one.items)
        server.client.submit_review(keys[one.observation_id], labels(*truth))
    assert server.client.report().rows[0].audit_count, "the timed reports would skip the correction"


def _repeat(database, connection, last_id, repeat):
    days, today = DAYS * repeat, periods.keys_at(ZONE, periods.now()).day
    months = sorted({periods.month_of(today - days - back) for back in range(-2, DAYS + 3)})

    def earlier(time):
        if database.is_postgresql:
            return time - timedelta(days)
        return func.strftime("%Y-%m-%d %H:%M:%f", time, f"-{days} days")

    for table in (tables.observations, tables.items, tables.reviews, tables.facts):
        own, number = table.c, next(iter(table.primary_key))
        changes = {
            number.name: lambda c: c + last_id * repeat,
            "key": lambda c: c + str(repeat),
            **dict.fromkeys(("captured_at", "received_at"), earlier),
            **dict.fromkeys(("captured_us", "received_us"), lambda c: c - days * periods.DAY),
            "hour": lambda c: c - days * 1440,
            "day": lambda c: c - days,
            "month": lambda c: case(*((c.table.c.day - days >= m, m) for m in reversed(months))),
        }
        rows = select(*(changes.get(c.name, lambda c: c)(c) for c in own)).where(number <= last_id)
        connection.execute(insert(table).from_select(list(own), rows))
    for first in range(last_id * repeat + 1, last_id * (repeat + 1) + 1, 10**5):
        rollups.add(database, connection, range(first, first + 10**5))
    own = tables.device_days.c
    rows = select(own.day - literal(days), own.number).where(own.day > today - DAYS)
    connection.execute(
        database.insert(tables.device_days).from_select(list(own), rows).on_conflict_do_nothing()
    )
