"""The `wastelens` command. Commands import what they need as they run, so that help is instant."""

import os
from typing import Any

import click

from wastelens.cli.alerts import alert
from wastelens.cli.augment import augment
from wastelens.cli.backup import backup, restore
from wastelens.cli.classify import classify
from wastelens.cli.datasets import dataset
from wastelens.cli.demo import demo
from wastelens.cli.detect import detect
from wastelens.cli.devices import device
from wastelens.cli.evaluate import evaluate
from wastelens.cli.experiments import ablate, compare_augmentation
from wastelens.cli.improve import improve
from wastelens.cli.jobs import job
from wastelens.cli.masses import mass
from wastelens.cli.models import model
from wastelens.cli.pictures import picture
from wastelens.cli.report import report
from wastelens.cli.serve import serve
from wastelens.cli.sites import rules, site
from wastelens.cli.teach import teach
from wastelens.cli.train import optimise, train
from wastelens.cli.train_gan import train_gan
from wastelens.cli.watch import watch


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        """Failures that the user can mend get a message, not a traceback."""
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except Exception as error:
            from wastelens.client import WastelensError

            if isinstance(error, WastelensError | OSError | ValueError):
                raise click.ClickException(str(error)) from None
            raise


@click.group(
    cls=_Commands,
    commands=[
        *(serve, detect, classify, teach, site, rules, model, dataset, train, evaluate),
        *(augment, train_gan, optimise, ablate, compare_augmentation, job),
        *(report, alert, mass, improve),
        *(watch, demo, device, picture, backup, restore),
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="wastelens")
def main() -> None:
    """Find the waste in a picture, and say which bin each item belongs in."""
    # Each core already has a thread of its own, and gRPC's core logs what we report ourselves.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
