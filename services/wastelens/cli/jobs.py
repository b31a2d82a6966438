"""wastelens job"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from wastelens.cli import options
from wastelens.cli.connection import connect
from wastelens.cli.tables import print_line, print_table, timestamp

if TYPE_CHECKING:
    from collections.abc import Callable

    from wastelens.client import Client
    from wastelens.v1.jobs_pb2 import Job, JobProgress, JobResult

_WITH_JOBS = ["training", "augmentation", "analytics"]
SERVICES = ["storage", "training", "augmentation"]
FOR_IMPROVING = ["storage", "analytics", "detection", "classification", "training", "evaluation"]
detach = click.option("--detach", is_flag=True, help="With --server: print the job's id, and end.")


def _state(job: "Job") -> str:
    from wastelens.v1.jobs_pb2 import JobState

    return JobState.Name(job.state).removeprefix("JOB_STATE_").lower()


def _time_left(progress: "JobProgress") -> str:
    minutes, seconds = divmod(round(progress.seconds_left), 60)
    return f"{minutes}:{seconds:02} left" * progress.HasField("seconds_left")


def _print_json(job: "Job") -> None:
    from google.protobuf.json_format import MessageToDict

    fields = MessageToDict(job, preserving_proto_field_name=True)
    click.echo(json.dumps(fields | {"state": _state(job)}))


@contextmanager
def progress_display() -> Iterator["Callable[[JobProgress], None]"]:
    """A line for each point of the curve, and on a terminal a bar below them."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    console, shown = Console(stderr=True, highlight=False, markup=False, soft_wrap=True), set()
    stage, left = (TextColumn(f"{{task.fields[{n}]}}", markup=False) for n in ("stage", "left"))
    with Progress(
        stage, BarColumn(), left, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("", total=1, stage="", left="")

        def show(progress: "JobProgress") -> None:
            for point in progress.curve:
                if point.step not in shown:
                    shown.add(point.step)
                    values = "  ".join(f"{n} {v:.3g}" for n, v in sorted(point.values.items()))
                    console.print(f"step {point.step}  {values}  {_time_left(progress)}".rstrip())
            done = progress.share_done
            bar.update(task, completed=done, stage=progress.stage, left=_time_left(progress))

        yield show


def print_result(result: "JobResult") -> None:
    """Only the version goes to standard output, for scripts."""
    for line in (*(f"{n}: {v:.1f}" for n, v in sorted(result.scores.items())), *result.notes):
        click.echo(line, err=True)
    if version := result.version:
        print_line(version)
        advice = f"`wastelens evaluate {version}`, then `wastelens model promote {version}`"
        if "@" in version:
            advice = f"`wastelens train {version}`"
        elif version.startswith("gan."):
            advice = f"`wastelens augment DATASET --method gan --gan {version}`"
        click.echo(f"Next: {advice}.", err=True)


def follow(client: "Client", job_id: str, is_local: bool, as_json: bool) -> None:
    """Until the job ends. The command fails unless the job succeeds."""
    from wastelens.v1.jobs_pb2 import JOB_STATE_QUEUED, JOB_STATE_SUCCEEDED

    try:
        with progress_display() as show:
            for job in client.watch_job(job_id):
                if as_json:
                    _print_json(job)
                    continue
                if job.state == JOB_STATE_QUEUED:
                    job.progress.stage = "waiting for a worker"
                show(job.progress)
    except KeyboardInterrupt:
        fate = "waits for the next `wastelens serve`" if is_local else "goes on"
        raise click.ClickException(
            f"the job {fate}. Return to it with `wastelens job watch {job_id}`,"
            f" or end it with `wastelens job cancel {job_id}`."
        ) from None
    if job.state != JOB_STATE_SUCCEEDED:
        raise click.ClickException(job.error or f"the job was {_state(job)}")
    if not as_json:
        print_result(job.result)


def started(client: "Client", job: "Job", server: str | None, detach: bool, as_json: bool) -> None:
    if not detach:
        click.echo(f"Job {job.job_id}: {job.title}", err=True)
        follow(client, job.job_id, not server, as_json)
    elif as_json:
        _print_json(job)
    else:
        print_line(job.job_id)


@click.group()
def job() -> None:
    """Follow and cancel trainings, augmentations and improvements."""


@job.command("list")
@options.as_json
@options.server
@options.data_dir
def list_jobs(as_json: bool, server: str | None, data_dir: Path | None) -> None:
    """List the jobs, oldest first."""
    with connect(server, _WITH_JOBS, data_dir=data_dir) as client:
        jobs = client.jobs()
    if as_json:
        for one in jobs:
            _print_json(one)
        return

    def row(one: "Job") -> list[str]:
        doing = f"{one.progress.stage}  {_time_left(one.progress)}" * (_state(one) == "running")
        news = one.result.version or one.error or doing
        return [one.job_id, timestamp(one.create_time), one.title, _state(one), news]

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
    with connect(server, _WITH_JOBS, data_dir=data_dir) as client:
        print_line(f"{client.cancel_job(job_id).job_id} is cancelled.")
