"""Starting a job from a command, and following it to its end."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, cast

import click

from wastelens.cli import options
from wastelens.cli.tables import print_json, print_line

if TYPE_CHECKING:
    from collections.abc import Callable

    from wastelens.client import Client
    from wastelens.v1.jobs_pb2 import Job, JobProgress, JobResult

SERVICES = ["storage", "training", "augmentation"]
FOR_AUGMENTING = ["storage", "augmentation"]
FOR_IMPROVING = ["storage", "analytics", "detection", "classification", "training", "evaluation"]


def detach(command: options.Command) -> options.Command:
    @functools.wraps(command)
    def checked(**given: object) -> None:
        if given["detach"] and not given["server"]:
            raise click.UsageError("--detach needs a --server to do the job")
        command(**given)

    text = "With --server: print the job's id, and end."
    return cast(options.Command, click.option("--detach", is_flag=True, help=text)(checked))


def state_of(job: "Job") -> str:
    from wastelens.v1.jobs_pb2 import JobState

    return JobState.Name(job.state).removeprefix("JOB_STATE_").lower()


def time_left(progress: "JobProgress") -> str:
    minutes, seconds = divmod(round(progress.seconds_left), 60)
    return f"{minutes}:{seconds:02} left" * progress.HasField("seconds_left")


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
                    console.print(f"step {point.step}  {values}  {time_left(progress)}".rstrip())
            done = progress.share_done
            bar.update(task, completed=done, stage=progress.stage, left=time_left(progress))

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
                    print_json(job)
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
        raise click.ClickException(job.error or f"the job was {state_of(job)}")
    if not as_json:
        print_result(job.result)


def started(client: "Client", job: "Job", server: str | None, detach: bool, as_json: bool) -> None:
    if not detach:
        click.echo(f"Job {job.job_id}: {job.title}", err=True)
        follow(client, job.job_id, not server, as_json)
    elif as_json:
        print_json(job)
    else:
        print_line(job.job_id)
