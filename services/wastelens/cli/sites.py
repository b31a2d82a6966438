"""wastelens site and wastelens rules"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from wastelens.cli import options, places
from wastelens.cli.connection import connect
from wastelens.cli.report import SERVICES
from wastelens.cli.tables import print_table

if TYPE_CHECKING:
    from wastelens.client import Client
    from wastelens.v1.storage_pb2 import Site

_STORAGE = ["storage"]


def print_sites(client: "Client", sites: list["Site"]) -> None:
    from wastelens.vision.rules import parse_rule_set

    everywhere = client.everywhere()

    def row(one: "Site") -> list[str]:
        detector = one.detector.version or everywhere.detector.version
        classifier = one.classifier.version or everywhere.classifier.version
        versions = "+".join(filter(None, (detector, classifier, one.model.version))) or "(shipped)"
        if not one.site_id:
            return ["(all)", "", "", versions]
        rules = parse_rule_set(one.rule_set_toml).name if one.rule_set_toml else "(the server's)"
        return [one.site_id, rules, f"{100 * one.wrong_bin_rate:g}%", versions]

    print_table(["site", "rules", "wrong-bin rate", "model"], list(map(row, sites)))


@click.group(commands=[places.import_places, places.list_places])
def site() -> None:
    """Set and list sites: places with their own rules and taught model."""


@site.command("set")
@click.argument("site_id", metavar="ID")
@click.option("--rules", "rule_set", metavar="NAME|FILE", help="A shipped rule set, or your own.")
@click.option("--wrong-bin-rate", type=float, help="The accepted share.  [default: 0.05]")
@click.option("--district", metavar="NAME")
@click.option("--time-zone", metavar="NAME", help="Like Europe/Berlin.  [default: UTC]")
@places.place_options
@options.server
@options.data_dir
def set_site(
    site_id: str,
    rule_set: str | None,
    wrong_bin_rate: float | None,
    server: str | None,
    data_dir: Path | None,
    **given: Any,
) -> None:
    """Make or change a site. Requests that name no site use the site `default`."""
    from wastelens.vision.rules import parse_rule_set, rule_set_text

    text = None if rule_set is None else rule_set_text(rule_set)
    if text is not None:
        parse_rule_set(text)  # to the server, an empty file would mean its own rules
    changes = places.changes_in(given)
    with connect(server, SERVICES if changes else _STORAGE, data_dir=data_dir) as client:
        # The rules come first, since a stream must be one of theirs.
        if not changes or (text, wrong_bin_rate) != (None, None):
            print_sites(client, [client.update_site(site_id, text, wrong_bin_rate)])
        if changes:
            places.print_places([client.update_place(site_id, **changes)])


@site.command("list")
@options.server
@options.data_dir
def list_sites(server: str | None, data_dir: Path | None) -> None:
    """List the sites that have been set or taught."""
    with connect(server, _STORAGE, data_dir=data_dir) as client:
        sites, everywhere = client.sites(), client.everywhere()
        print_sites(client, [everywhere, *sites] if everywhere.ListFields() else sites)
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
@click.argument("rule_set", metavar="[NAME|FILE]", required=False)
@click.option("--site", "site_id", metavar="ID", help="Instead, the copy that this site keeps.")
@options.server
@options.data_dir
def show_rules(
    rule_set: str | None, site_id: str | None, server: str | None, data_dir: Path | None
) -> None:
    """Check a rule set and print it."""
    from wastelens.vision.rules import parse_rule_set, rule_set_text

    if (rule_set is None) == (site_id is None):
        raise click.UsageError("expected either a rule set or --site")
    if rule_set is not None:
        text = rule_set_text(rule_set)
    else:
        with connect(server, _STORAGE, data_dir=data_dir) as client:
            kept = {one.site_id: one.rule_set_toml for one in client.sites()}
        if site_id not in {*kept, "default"}:
            raise click.ClickException(f"there is no site {site_id!r}: see `wastelens site list`")
        if not (text := kept.get(site_id, "")):
            raise click.ClickException(f"{site_id} has no rules of its own, and uses the server's")
    parse_rule_set(text)
    click.echo(text, nl=False)
