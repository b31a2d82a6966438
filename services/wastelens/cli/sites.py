"""wastelens site, wastelens rules and wastelens model"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from wastelens.cli import options
from wastelens.cli.connection import connect
from wastelens.cli.tables import print_table

if TYPE_CHECKING:
    from wastelens.v1.storage_pb2 import Site

_STORAGE = ["storage"]


def _print_sites(sites: list["Site"]) -> None:
    from wastelens.vision.rules import parse_rule_set

    rows = [
        [
            one.site_id,
            parse_rule_set(one.rule_set_toml).name if one.rule_set_toml else "(the server's)",
            f"{100 * one.wrong_bin_rate:g}%",
            one.model.version or "(shipped)",
        ]
        for one in sites
    ]
    print_table(["site", "rules", "wrong-bin rate", "model"], rows)


@click.group()
def site() -> None:
    """Set and list sites: places with their own rules and taught model."""


@site.command("set")
@click.argument("site_id", metavar="ID")
@click.option("--rules", "rule_set", metavar="NAME|FILE", help="A shipped rule set, or your own.")
@click.option("--wrong-bin-rate", type=float, help="The accepted share.  [default: 0.05]")
@options.server
@options.data_dir
def set_site(
    site_id: str,
    rule_set: str | None,
    wrong_bin_rate: float | None,
    server: str | None,
    data_dir: Path | None,
) -> None:
    """Make or change a site. Requests that name no site use the site `default`."""
    from wastelens.vision.rules import parse_rule_set, rule_set_text

    text = None if rule_set is None else rule_set_text(rule_set)
    if text is not None:
        parse_rule_set(text)  # to the server, an empty file would mean its own rules
    with connect(server, _STORAGE, data_dir=data_dir) as client:
        _print_sites([client.update_site(site_id, text, wrong_bin_rate)])


@site.command("list")
@options.server
@options.data_dir
def list_sites(server: str | None, data_dir: Path | None) -> None:
    """List the sites that have been set or taught."""
    with connect(server, _STORAGE, data_dir=data_dir) as client:
        sites = client.sites()
    _print_sites(sites)
    if not sites:
        click.echo("No site has been set: every request uses the site `default`.")


@click.group()
def rules() -> None:
    """See the rule sets, which say where each category goes.

    \b
    To write your own:
      wastelens rules show four-stream > mine.toml
      wastelens site set default --rules mine.toml
    """


@rules.command("list")
def list_rules() -> None:
    """List the shipped rule sets."""
    from wastelens.vision.rules import load_rule_set, shipped_rule_sets

    rows = [[name, load_rule_set(name).description] for name in shipped_rule_sets()]
    print_table(["name", "description"], rows)


@rules.command("show")
@click.argument("rule_set", metavar="NAME|FILE")
def show_rules(rule_set: str) -> None:
    """Check a rule set and print it."""
    from wastelens.vision.rules import parse_rule_set, rule_set_text

    text = rule_set_text(rule_set)
    parse_rule_set(text)
    click.echo(text, nl=False)


@click.group()
def model() -> None:
    """List a site's taught models, and switch between them."""


@model.command("list")
@options.site
@options.server
@options.data_dir
def list_models(site_id: str, server: str | None, data_dir: Path | None) -> None:
    """List a site's versions, oldest first."""
    with connect(server, _STORAGE, data_dir=data_dir) as client:
        serving = {one.site_id: one.model.version for one in client.sites()}
        if site_id not in ("", "default", *serving):
            raise click.ClickException(f"no site {site_id!r}: see `wastelens site list`")
        rows = [
            [
                one.version,
                one.parent_version or "(shipped)",
                one.create_time.ToJsonString()[:19] + "Z",
                str(one.photo_count),
                f"{one.accuracy:.0%}",
                "yes" * (one.version == serving[one.site_id]),
            ]
            for one in client.models(site_id)
        ]
    print_table(["version", "taught from", "created", "photos", "accuracy", "in service"], rows)
    if not rows:
        click.echo("This site has been taught nothing: it uses the shipped model.")


@model.command()
@click.argument("version")
@options.server
@options.data_dir
def promote(version: str, server: str | None, data_dir: Path | None) -> None:
    """Put a version into service at its site."""
    with connect(server, _STORAGE, data_dir=data_dir) as client:
        _print_sites([client.promote(version)])


@model.command()
@options.site
@options.server
@options.data_dir
def rollback(site_id: str, server: str | None, data_dir: Path | None) -> None:
    """Go back to the version that the serving one was taught from."""
    with connect(server, _STORAGE, data_dir=data_dir) as client:
        _print_sites([client.roll_back(site_id)])
