from pathlib import Path

import grpc
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from wastelens.analytics import tables as analytics_tables
from wastelens.client import WastelensError
from wastelens.runtime.cores import Admission, Cores
from wastelens.runtime.database import Database
from wastelens.runtime.settings import Settings
from wastelens.storage import tables as storage_tables


@pytest.mark.parametrize(
    ("tables", "name"), [(analytics_tables, "analytics"), (storage_tables, "storage")]
)
def test_the_migrations_build_the_tables_that_the_code_uses(tmp_path, fresh_stores, tables, name):
    settings = Settings(data_dir=tmp_path / "100% odd? name", **fresh_stores())
    database = Database(settings, Path(tables.__file__).parent / "migrations")
    with database.reading() as connection:
        context = MigrationContext.configure(
            connection, opts={"version_table": f"{name}_schema_version"}
        )
        assert compare_metadata(context, tables.metadata) == []
    database.close()


def test_a_call_past_the_limit_is_refused_until_one_ends():
    admission = Admission(1)
    with admission.place(), pytest.raises(WastelensError) as refusal, admission.place():
        pass
    assert refusal.value.code == grpc.StatusCode.RESOURCE_EXHAUSTED
    with admission.place():
        pass


def test_a_long_batch_is_read_only_a_little_ahead():
    inputs = iter(range(1000))
    results = Cores(2).map(lambda number: -number, inputs)
    assert [next(results), next(results)] == [0, -1]
    assert next(inputs) < 10
