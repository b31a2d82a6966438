import json

from tests.support.city import answer, record
from tests.support.servers import Server


def test_a_report_from_the_data_folder_after_setting_it_up(tmp_path, cli):
    with Server(tmp_path / "default-data", only="storage,analytics") as server:
        record(server, [answer("depot", "glass", "battery", "paper?")])
    assert (
        "unknown time zone 'Berlin'" in cli("site", "set", "depot", "--time-zone", "Berlin").stderr
    )
    cli("site", "set", "depot", "--time-zone", "Europe/Berlin", "--district", "North")
    cli("device", "set", "bin", "--site", "depot", "--stream", "recyclable", "--location", "52,13")
    assert "Not heard from yet: 'bni'." in cli("device", "set", "bni", "--site", "depot").stdout
    cli("mass", "set", "glass", "1000")

    lines = [
        " ".join(line.split()) for line in cli("report", "--group", "district").stdout.splitlines()
    ]
    assert {
        "North glass 1 1.00 33.3%",
        "North (unsure) 1 0.01 33.3%",
        "North (in a wrong bin) 50.0%",
    } <= set(lines)
    assert json.loads(cli("report", "--period", "day", "--json").stdout)["time_zones"] == [
        "Europe/Berlin"
    ]
    cli("report", "--out", "Sites.GeoJSON")
    (site,) = json.loads((tmp_path / "Sites.GeoJSON").read_text())["features"]
    assert site["geometry"]["coordinates"] == [13, 52]
    assert "reversed" in cli("report", "--from", "2027-02-01", "--to", "2027-01-01").stderr
    assert "hazard" in cli("alert", "list").stdout
    cli("alert", "acknowledge", "1")
    assert cli("alert", "list", "--json").stdout == ""
