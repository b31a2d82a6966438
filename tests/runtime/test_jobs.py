import os
import subprocess
import sys
from contextlib import ExitStack, closing

from sqlalchemy import create_engine, text

from tests.support.data import ROOT
from tests.support.servers import environment_of, eventually
from wastelens.runtime.jobs.ledger import Ledger
from wastelens.runtime.settings import Settings
from wastelens.v1 import jobs_pb2
from wastelens.v1.jobs_pb2 import ListJobsRequest


def test_jobs_outlive_their_workers(fresh_stores, tmp_path):
    given = fresh_stores() | {"data_dir": tmp_path, "job_lease_seconds": 2}
    ledger, workers = Ledger(Settings(**given), "counting"), {}

    def start_worker():
        command = [sys.executable, "-m", "tests.support.counting_worker"]
        worker = subprocess.Popen(command, cwd=ROOT, env=os.environ | environment_of(given))
        stack.enter_context(worker)
        stack.callback(worker.kill)
        workers[str(worker.pid)] = worker

    def add(number, error=""):
        return ledger.add(ListJobsRequest(page_size=number, page_token=error), "count", "").job_id

    def job(job_id):
        return ledger.get(job_id).job

    def next_worker_of(job_id):
        eventually(
            lambda: job(job_id).progress.stage in workers and job(job_id).progress.share_done
        )
        return workers.pop(job(job_id).progress.stage)

    with closing(ledger.database), ExitStack() as stack:
        long = add(100)
        assert add(100) == long
        for _ in range(3):
            start_worker()
        next_worker_of(long).kill()
        second = next_worker_of(long)
        second.terminate()
        assert second.wait(30) == 0

        failing = add(1, "no good")
        eventually(lambda: job(failing).state == jobs_pb2.JOB_STATE_FAILED)
        eventually(lambda: job(long).state == jobs_pb2.JOB_STATE_SUCCEEDED)
        assert job(failing).error == "no good"
        assert job(long).interruption_count == 1
        assert job(long).result.scores["first"] > 0
        eventually(lambda: not list(tmp_path.glob("jobs/counting/*")))

        if ledger.database.is_postgresql:
            engine, table = ledger.database.engine, "dbos.workflow_status"
        else:
            engine, table = create_engine(f"sqlite:///{tmp_path}/dbos.sqlite"), "workflow_status"
        with engine.connect() as connection:
            formats = set(connection.scalars(text(f"SELECT serialization FROM {table}")))
        assert formats == {"portable_json"}


def test_the_first_job_imports_none_of_the_orm_while_other_threads_use_sql():
    script = (
        "import sys, wastelens.runtime.jobs.worker; before = set(sys.modules);"
        "import wastelens.runtime.jobs.engine; print(*set(sys.modules) - before)"
    )
    later = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "dbos" in later
    assert [name for name in later if name.startswith("sqlalchemy.orm")] == []
