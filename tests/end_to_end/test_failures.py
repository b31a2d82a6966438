from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from infra.local.programs import free_port
from tests.support.servers import Server, eventually
from wastelens.client import Client, WastelensError
from wastelens.vision.rules import rule_set_text


def test_answers_go_on_and_are_kept_while_storage_and_analytics_are_down(tmp_path, battery, cli):
    port = free_port()
    elsewhere = {f"{name}_address": f"127.0.0.1:{port}" for name in ("storage", "analytics")}

    def back_office():
        return Server(tmp_path / "office", only="storage,analytics", grpc_port=port)

    def replica():
        return Server(tmp_path / "replica", only="detection", **elsewhere)

    def stream(server, **options):
        return server.client.detect(battery, profile="fast", **options).decision.stream

    with back_office() as office, replica() as first:
        office.client.update_site("default", rule_set_text("germany"))
        eventually(lambda: stream(first, record=False) == "sammelstelle")
        office.kill()
        assert [stream(first, request_id=str(number)) for number in range(3)] == [
            "sammelstelle"
        ] * 3
        first.kill()
    assert cli("site", "list", "--data-dir", tmp_path / "replica").returncode == 0
    with replica() as second:
        assert [stream(second, request_id=str(number)) for number in (2, 3)] == ["sammelstelle"] * 2
        with back_office() as office:
            eventually(lambda: office.client.composition().item_count)
            assert office.client.composition().item_count == 4


def test_it_listens_on_loopback_alone_and_a_taken_port_is_an_error(server, cli):
    listening = [
        c.laddr
        for c in psutil.Process(server.process.pid).net_connections()
        if c.status == "LISTEN"
    ]
    assert {address.ip.removeprefix("::ffff:") for address in listening} == {"127.0.0.1"}
    for taken, free, port in (("grpc", "http", server.address), ("http", "grpc", server.url)):
        result = cli(
            "serve", f"--{taken}-port", port.rstrip("/").rsplit(":")[-1], f"--{free}-port", "0"
        )
        assert (result.returncode, "cannot listen" in result.stderr) == (1, True)


def test_an_overloaded_server_refuses_and_counts_only_what_it_answered(tmp_path, battery):
    with Server(tmp_path, max_waiting_calls=1) as small, ThreadPoolExecutor(8) as pool:
        replies = list(
            pool.map(lambda _: small.http.post("/v1/detect", content=battery), range(24))
        )
        statuses = [reply.status_code for reply in replies]
        assert set(statuses) == {200, 429}
        assert replies[statuses.index(429)].headers["retry-after"] == "1"
        assert small.client.composition().picture_count == statuses.count(200)
    assert small.process.returncode == 0


@pytest.mark.soak
def test_kills_under_load_lose_nothing_and_count_nothing_twice(tmp_path, battery):
    port, total = free_port(), 2000
    client = Client(f"127.0.0.1:{port}")

    def answered(number):
        try:
            return client.detect(battery, profile="fast", request_id=str(number))
        except WastelensError:
            return None

    with ThreadPoolExecutor(4) as pool:
        calls = [pool.submit(eventually, lambda n=n: answered(n), 60) for n in range(total)]
        for share in (0.2, 0.4, 0.6, 0.8):
            with Server(tmp_path, grpc_port=port) as doomed:
                calls[int(share * total)].result()
                doomed.kill()
        with Server(tmp_path, grpc_port=port):
            assert all(call.result() for call in calls)
            assert client.composition().picture_count == total
