import ssl

import httpx
import pytest
import trustme

from tests.support.servers import SERVICE_KEY, Server, eventually, outcome
from wastelens.client import Client, Tls
from wastelens.client.channels import bearer


@pytest.fixture
def files(tmp_path):
    """The server's certificate is for `localhost` alone."""
    ours, theirs = trustme.CA(), trustme.CA()
    ours.cert_pem.write_to_path(tmp_path / "ca.pem")
    for name, authority in (("server", ours), ("bin", ours), ("stranger", theirs)):
        issued = authority.issue_cert("localhost" if name == "server" else name)
        issued.cert_chain_pems[0].write_to_path(tmp_path / f"{name}.pem")
        issued.private_key_pem.write_to_path(tmp_path / f"{name}.key")
    return lambda name: (tmp_path / "ca.pem", tmp_path / f"{name}.pem", tmp_path / f"{name}.key")


def by_name(address):
    return address.replace("127.0.0.1", "localhost")


def grpc_outcome(server, tls):
    with Client(by_name(server.address), timeout=1, key=SERVICE_KEY, tls=tls) as client:
        return outcome(client.sites)


def https(server, ca, cert=None, key=None):
    context = ssl.create_default_context(cafile=ca)
    if cert:
        context.load_cert_chain(cert, key)
    headers = dict(bearer(SERVICE_KEY))
    return httpx.Client(
        base_url=by_name(server.url), verify=context, headers=headers, trust_env=False
    )


def test_tls(tmp_path, files, battery, cli):
    ca, cert, key = files("server")
    with Server(tmp_path / "data", tls_cert=cert, tls_key=key) as server, https(server, ca) as web:
        assert web.post("v1/detect", content=battery).json()["degraded"] is False
        assert [grpc_outcome(server, tls) == "OK" for tls in (Tls(ca), True, False)] == [
            True,
            False,
            False,
        ]
        assert (
            cli("site", "list", "--server", by_name(server.address), "--tls-ca", ca).returncode == 0
        )


def test_mutual_tls_between_services_and_for_callers(tmp_path, files, battery):
    ca, cert, key = files("server")
    mutual = {"tls_cert": cert, "tls_key": key, "tls_ca": ca, "tls_client_ca": ca}
    with Server(tmp_path / "office", only="storage,analytics", **mutual) as office:
        callers = (Tls(*files("bin")), Tls(ca), Tls(*files("stranger")))
        assert [grpc_outcome(office, tls) == "OK" for tls in callers] == [True, False, False]
        mutual |= dict.fromkeys(("storage_address", "analytics_address"), by_name(office.address))
        with Server(tmp_path / "replica", only="detection,gateway", **mutual) as replica:
            with https(replica, *files("bin")) as web:
                web.post("v1/detect?profile=fast", content=battery).raise_for_status()
                eventually(lambda: web.get("v1/composition").json()["item_count"] == 1)
            with https(replica, ca) as web, pytest.raises(httpx.TransportError):
                web.get("v1/composition")


def test_beyond_loopback_it_needs_tls_or_a_declaration(files, cli):
    # No interface has this address, so nothing listens even where the check lets it through.
    serve = ("serve", "--host", "192.0.2.1")
    assert "--private-network" in cli(*serve).stderr
    assert "cannot listen" in cli(*serve, "--private-network").stderr
    _, cert, _ = files("server")
    assert "needs both" in cli(*serve, "--tls-cert", cert).stderr
    assert "PEM" in cli(*serve, "--tls-cert", cert, "--tls-key", files("bin")[2]).stderr


def test_behind_a_proxy_keys_are_needed_from_the_start(tmp_path):
    with Server(tmp_path, behind_proxy=True) as server:
        assert server.http.get("v1/composition").status_code == 401
        assert outcome(server.client.add_device, "me", "admin") == "UNAUTHENTICATED"
