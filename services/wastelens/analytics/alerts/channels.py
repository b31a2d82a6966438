"""The ways out for alerts. Only the operator's settings name them."""

import base64
import hmac
import time
from collections.abc import Callable
from functools import partial
from urllib.parse import unquote

import certifi
import urllib3
from pydantic import AnyUrl

from wastelens.runtime.settings import Settings

# Takes a message's id and its body, and raises unless it has arrived.
Send = Callable[[str, bytes], None]

TIMEOUT_SECONDS = 10


def channels_in(settings: Settings) -> dict[str, Send]:
    channels: dict[str, Send] = {}
    if settings.webhook_url:
        channels["webhook"] = partial(
            _post, settings.webhook_url.get_secret_value(), settings.webhook_key
        )
    if settings.mqtt_url:
        channels["mqtt"] = partial(_publish, settings.mqtt_url.get_secret_value())
    return channels


def _post(url: AnyUrl, key: bytes, message_id: str, body: bytes) -> None:
    """Signed as standardwebhooks.com describes."""
    sent_at = str(int(time.time()))
    signature = hmac.digest(key, f"{message_id}.{sent_at}.".encode() + body, "sha256")
    login = url.username and unquote(f"{url.username}:{url.password or ''}")
    headers = urllib3.make_headers(basic_auth=login) | {
        "content-type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": sent_at,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
    with urllib3.PoolManager(ca_certs=certifi.where(), timeout=TIMEOUT_SECONDS) as pool:
        reply = pool.request(
            "POST", str(url), body=body, headers=headers, retries=False, preload_content=False
        )
        reply.close()
    if not 200 <= reply.status < 300:
        raise OSError(f"the webhook answered {reply.status}")


def _publish(url: AnyUrl, message_id: str, body: bytes) -> None:
    from paho.mqtt.client import Client
    from paho.mqtt.enums import CallbackAPIVersion

    client, is_secure = Client(CallbackAPIVersion.VERSION2), url.scheme == "mqtts"
    if is_secure:
        client.tls_set()
    if url.username:
        client.username_pw_set(unquote(url.username), url.password and unquote(url.password))
    client.connect(str(url.host).strip("[]"), url.port or (8883 if is_secure else 1883))
    try:
        topic = unquote(url.path or "").strip("/") or "wastelens/alerts"
        sending, until = client.publish(topic, body, qos=1), time.monotonic() + TIMEOUT_SECONDS
        while not sending.is_published():
            if failure := client.loop(0.5):
                raise OSError(f"the broker did not take the message: {failure.name}")
            if time.monotonic() > until:
                raise OSError("the broker did not answer")
    finally:
        client.disconnect()
