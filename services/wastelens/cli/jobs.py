"""wastelens job"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from wastelens.cli import options
from wastelens.cli.connection import connect
from wastelens.cli.following import FOR_IMPROVING, SERVICES, follow, state_of, time_left
from wastelens.cli.tables import print_json, print_line, print_table, timestamp

if TYPE_CHECKING:
    from wastelens.v1.jobs_pb2 import Job


@click.group()
def job() -> None:
    """Follow and cancel trainings, augmentations and improvements."""


@job.command("list")
@options.as_json
@options.server
@options.data_dir
def list_jobs(as_json: bool, server: str | None, data_dir: Path | None) -> None:
    """List the jobs, oldest first."""
    from wastelens.client.training import JOB_SERVICES

    with connect(server, JOB_SERVICES, data_dir=data_dir) as client:
        jobs = client.jobs()
    if as_json:
        for one in jobs:
            print_json(one)
        return

    def row(one: "Job") -> list[str]:
        doing = f"{one.progress.stage}  {time_left(one.progress)}" * (state_of(one) == "running")
        news = one.result.version or one.error or doing
        return [one.job_id, timestamp(one.create_time), one.title, state_of(one), news]

    print_table(["job", "created", "work", "state", "news"], list(map(row, jobs)))
    if not jobs:
        click.echo("There are no jobs: `wastelens train` starts one.")


@job.command()
@click.argument("job_id")
@options.as_json
@options.server
@options.data_dir
def watch(job_id: str, as_json: bool, server: str | None, data_dir: Path | None) -> None:
    """Follow a job to its end. With no server running, this also resumes it."""
    from wastelens.client.training import service_of

    services = FOR_IMPROVING if service_of(job_id) == "analytics" else SERVICES
    with connect(server, services, data_dir=data_dir) as client:
        follow(client, job_id, not server, as_json)


@job.command()
@click.argument("job_id")
@options.server
@options.data_dir
def cancel(job_id: str, server: str | None, data_dir: Path | None) -> None:
    """End a job, and delete its checkpoint."""
    from wastelens.client.training import JOB_SERVICES

    with connect(server, JOB_SERVICES, data_dir=data_dir) as client:
        print_line(f"{client.cancel_job(job_id).job_id} is cancelled.")
