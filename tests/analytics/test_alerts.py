import base64
import json
import queue
import shutil
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from standardwebhooks import Webhook

from infra.local.programs import NotInstalled, Program, free_port
from tests.support.city import answer, new_site, record
from tests.support.servers import Server, eventually, installed
from wastelens.client.plain import to_plain
from wastelens.v1.types_pb2 import Readings

SECRET = "whsec_" + base64.b64encode(b"a secret of twenty-four bytes").decode()


@pytest.fixture(scope="module")
def watchful(fresh_stores, tmp_path_factory):
    folder = tmp_path_factory.mktemp("watchful")
    with Server(folder, only="storage,analytics", alert_seconds=0.1, **fresh_stores()) as server:
        yield server


def alerts_at(server, site_id, **options):
    alerts = map(to_plain, server.client.alerts(site_id, **options))
    return sorted((one["kind"], one["device_id"], one["count"]) for one in alerts)


def test_each_cause_raises_one_alert_which_ends_with_it(watchful):
    site_id, now = new_site(watchful, intended_stream="recyclable"), datetime.now(UTC)
    watchful.client.update_place(site_id, "for batteries", intended_stream="hazardous")
    watchful.client.update_place(site_id, "taken away", retired=True)
    long_ago = {"at": now - timedelta(2), "received_at": now - timedelta(2)}

    def fill(percent):
        return answer(
            site_id, device="full", heartbeat=True, readings=Readings(fill_percent=percent)
        )

    record(
        watchful,
        [
            *(
                answer(site_id, "battery", device=name)
                for name in ("risky", "risky", "for batteries")
            ),
            *(answer(site_id, "glass", "organic", device="dirty") for _ in range(20)),
            *(answer(site_id, "glass", device="blurred", at=now - timedelta(6)) for _ in range(40)),
            *(answer(site_id, "glass", device="blurred", confidence=0.6) for _ in range(40)),
            *(answer(site_id, device=name, **long_ago) for name in ("silent", "taken away")),
            fill(95),
        ],
    )
    expected = [("confidence", "blurred", 1), ("contamination", "dirty", 1), ("full", "full", 1)]
    expected += [("hazard", "risky", 2), ("silent", "silent", 1)]
    eventually(lambda: alerts_at(watchful, site_id) == expected)

    record(watchful, [fill(10), answer(site_id, device="silent")])
    record(
        watchful,
        [
            answer(site_id, "glass", device=name, confidence=1)
            for name in ("dirty", "blurred")
            for _ in range(90)
        ],
    )
    eventually(lambda: alerts_at(watchful, site_id) == [("hazard", "risky", 2)])
    watchful.client.acknowledge_alert(watchful.client.alerts(site_id)[0].alert_id)
    record(watchful, [fill(99)])
    eventually(lambda: alerts_at(watchful, site_id) == [("full", "full", 2)])
    assert len(alerts_at(watchful, site_id, with_ended=True)) == 5


def test_a_webhook_is_signed_retried_and_not_flooded(tmp_path):
    calls = []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            calls.append(
                (self.headers["webhook-id"], Webhook(SECRET).verify(body, dict(self.headers)))
            )
            self.send_response(500 if len(calls) < 3 else 204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Receiver) as receiver:
        threading.Thread(target=receiver.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{receiver.server_port}/hook?token=unlogged"
        settings = {"alert_seconds": 0.1, "webhook_url": url, "webhook_secret": SECRET}
        with Server(tmp_path, only="storage,analytics", **settings) as server:
            record(
                server, [answer("default", "battery", device=f"bin-{n % 50}") for n in range(500)]
            )
            eventually(lambda: len(calls) == 3)
            record(server, [answer("default", "battery", device=name) for name in ("bin-1", "new")])
            eventually(lambda: len(calls) == 4)
            assert "answered 500" in server.log()
            assert "unlogged" not in server.log()
        receiver.shutdown()
    assert calls[0] == calls[1] == calls[2]
    assert [len(body["data"]["alerts"]) for _, body in calls[2:]] == [50, 1]


def test_mqtt_gets_what_was_raised_while_the_broker_and_the_server_were_down(tmp_path):
    with installed():
        if not (mosquitto := shutil.which("mosquitto") or shutil.which("/usr/sbin/mosquitto")):
            raise NotInstalled("mosquitto is not installed")
    port, received, subscribed = free_port(), queue.Queue(), threading.Event()
    settings = {"alert_seconds": 0.1, "mqtt_url": f"mqtt://127.0.0.1:{port}/city/alerts"}
    with Server(tmp_path, only="storage,analytics", **settings) as server:
        record(server, [answer("default", "battery")])
        eventually(
            lambda: server.metric("wastelens_dependency_up", dependency="alerts by mqtt") == 0
        )
    with Program([mosquitto, "-p", str(port)], port, tmp_path / "mosquitto.log"):
        listener = Client(CallbackAPIVersion.VERSION2)
        listener.on_message = lambda _, __, message: received.put(json.loads(message.payload))
        listener.on_subscribe = lambda *_: subscribed.set()
        listener.connect("127.0.0.1", port)
        listener.subscribe("city/alerts", 1)
        listener.loop_start()
        assert subscribed.wait(10)
        with Server(tmp_path, only="storage,analytics", **settings):
            (alert,) = received.get(timeout=30)["data"]["alerts"]
        listener.disconnect()
    assert (alert["kind"], alert["device_id"]) == ("hazard", "bin")
    assert "(battery)" in alert["message"]


def test_a_webhook_without_a_secret_is_refused(cli):
    result = cli("serve", WASTELENS_WEBHOOK_URL="http://127.0.0.1:1/", WASTELENS_WEBHOOK_SECRET="x")
    assert "WASTELENS_WEBHOOK_SECRET" in result.stderr
