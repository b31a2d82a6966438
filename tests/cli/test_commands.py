import json
import os
import subprocess
import sys

import pytest
from PIL import Image

from infra.local.programs import free_port
from tests.support.pictures import token


@pytest.fixture
def photos(tmp_path, battery):
    files = {
        "A.JPG": battery,
        "b.jpg": battery[:1500],
        "deeper/A.png": battery,
        "deeper/A.jpeg": battery,
        "empty.jpg": b"",
        "no suffix": battery,
        "notes.txt": b"not a picture",
        "._A.JPG": b"macOS metadata",
    }
    for name, content in files.items():
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "in" / name).write_bytes(content)


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.mark.parametrize("command", ["detect", "classify"])
def test_bad_files_fail_alone(cli, photos, tmp_path, command):
    result = cli(command, "in", "missing.jpg", "--json")
    assert [(line["file"], line.get("error", "")[:12]) for line in lines(result)] == [
        ("in/A.JPG", ""),
        ("in/b.jpg", "not an image"),
        ("in/deeper/A.jpeg", ""),
        ("in/deeper/A.png", ""),
        ("in/empty.jpg", "not an image"),
        ("in/no suffix", ""),
        ("missing.jpg", "No such file"),
    ]
    assert (result.returncode, result.stderr) == (1, "Error: 3 of 7 files failed\n")
    assert not (tmp_path / "default-data").exists()


def test_the_table(cli, photos):
    result = cli("detect", "in/A.JPG", "--rules", "germany", "--profile", "fast")
    header, row = result.stdout.splitlines()
    assert header.split()[:3] == ["FILE", "DECISION", "CATEGORY"]
    assert row.split()[:5] == ["in/A.JPG", "sorted:", "sammelstelle,", "HAZARD", "battery"]
    assert (result.returncode, result.stderr) == (0, "")


def test_a_server_gives_the_same_answer_and_records_it(cli, photos, server, site):
    (local,) = lines(cli("detect", "in/A.JPG", "--json"))
    (remote,) = lines(
        cli("detect", "in/A.JPG", "--json", "--server", server.address, "--site", site)
    )
    assert remote | {"request_id": ""} == local | {"request_id": ""}
    assert server.client.composition(site_id=site).item_count == 1


def test_drawings_replace_neither_each_other_nor_the_pictures(cli, photos, tmp_path):
    assert (
        cli("detect", "in/A.JPG", "in/deeper", "--draw", "out", "--profile", "fast").returncode == 0
    )
    drawn = sorted(str(path.relative_to(tmp_path)) for path in (tmp_path / "out").rglob("*.jpg"))
    assert drawn == ["out/A.jpg", "out/deeper/A-2.jpg", "out/deeper/A.jpg"]
    assert Image.open(tmp_path / drawn[0]).tobytes() != Image.open(tmp_path / "in/A.JPG").tobytes()


def test_drawing_again_replaces_only_drawings(cli, photos, tmp_path):
    (tmp_path / "in/deeper/boxes").mkdir()
    (tmp_path / "in/deeper/boxes/A.jpg").write_bytes(original := token((9, 9, 9), 0))
    runs = [
        cli("detect", "in/deeper", "--draw", "in/deeper/boxes", "--json", "--profile", "fast")
        for _ in range(2)
    ]
    assert [len(lines(run)) for run in runs] == [3, 3]
    assert (tmp_path / "in/deeper/boxes/A.jpg").read_bytes() == original
    assert len(list((tmp_path / "in/deeper/boxes").rglob("*.jpg"))) == 4


def test_links_are_followed_and_no_file_is_sent_twice(cli, photos, tmp_path):
    (tmp_path / "links").mkdir()
    (tmp_path / "links/there").symlink_to(tmp_path / "in/deeper")
    (tmp_path / "links/circle").symlink_to(tmp_path / "links")
    result = cli("detect", "links", "links/there/A.png", "--json", "--profile", "fast")
    assert [line["file"] for line in lines(result)] == ["links/there/A.jpeg", "links/there/A.png"]


def test_odd_file_names_stay_text(cli, tmp_path, battery):
    (tmp_path / os.fsdecode(b"caf\xe9 \x1b[31m[bold].jpg")).write_bytes(battery)
    assert "caf\ufffd ?[31m[bold].jpg" in cli("detect", ".", "--profile", "fast").stdout


def test_mistakes_get_a_message(cli, photos, tmp_path):
    (tmp_path / "nothing").mkdir()
    cases = {
        ("detect", "nothing"): "no pictures",
        ("detect", ""): "empty name",
        ("model", "list", "--site", "mars"): "no site",
        ("detect", "in", "--rules", "mars"): "four-stream",
        ("detect", "in", "--site", "mars"): "no site 'mars'",
        ("detect", "in/A.JPG", "--server", f"127.0.0.1:{free_port()}"): "no answer from",
        ("serve", "--only", "everything"): "expected some of",
        ("serve", "--http-port", "99999"): "http_port",
    }
    for arguments, message in cases.items():
        result = cli(*arguments)
        assert result.returncode != 0
        assert message in result.stdout + result.stderr
        assert "Traceback" not in result.stderr


def test_teaching_with_no_server(cli, tmp_path):
    for folder in ("tokens", "forgotten"):
        (tmp_path / "lesson" / folder).mkdir(parents=True)
    for seed in range(5):
        (tmp_path / f"lesson/tokens/{seed}.JPG").write_bytes(token((220, 40, 40), seed))
    (tmp_path / "new.jpg").write_bytes(token((220, 40, 40), 99))
    assert "forgotten has no photos" in cli("teach", "lesson").stderr
    (tmp_path / "lesson/forgotten").rmdir()

    assert "0% before, 100% after" in cli("teach", "lesson").stdout
    assert lines(cli("classify", "new.jpg", "--json"))[0]["category"] == "tokens"
    assert cli("model", "list").stdout.splitlines()[1].split()[0] == "default-1"
    assert "(shipped)" in cli("model", "rollback").stdout
    assert lines(cli("classify", "new.jpg", "--json"))[0]["category"] != "tokens"


def test_a_site_with_rules_of_its_own(cli, photos, tmp_path):
    shipped = cli("rules", "show", "four-stream").stdout
    (tmp_path / "mine.toml").write_text(
        shipped.replace(
            '\nhazardous = ["battery", "e_waste", "medical"]\nk',
            '\n"red box" = ["battery", "e_waste", "medical"]\nk',
        )
    )
    assert cli("site", "set", "depot", "--rules", "mine.toml").returncode == 0
    assert "depot" in cli("site", "list").stdout
    assert cli("rules", "show", "--site", "depot").stdout == (tmp_path / "mine.toml").read_text()
    (line,) = lines(cli("detect", "in/A.JPG", "--site", "depot", "--json", "--profile", "fast"))
    assert line["decision"]["stream"] == "red box"
    (line,) = lines(cli("detect", "in/A.JPG", "--site", "depot", "--json", "--rules", "england"))
    assert line["decision"]["stream"] == "take_back"


def test_help_imports_nothing_heavy():
    code = "import sys, wastelens.cli.main; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"grpc", "numpy", "pydantic", "PIL", "rich"} & set(modules)
