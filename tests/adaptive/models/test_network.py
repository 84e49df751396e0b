"""Models and HTTP endpoints treat proxies and certificates alike."""

import json
import os
import ssl
import subprocess
from contextlib import contextmanager
from unittest import mock

import pytest

from breakline import Halt
from breakline.adaptive.models.network import loopback_unproxied, proxy_for
from breakline.targets.transport.endpoint import Endpoint
from tests.support.metered import HELLO, ask
from tests.support.model_server import ModelServer


@pytest.fixture(autouse=True)
def bare_environment():
    with mock.patch.dict(os.environ):
        for name in [n for n in os.environ if n.lower().endswith(("_proxy", "_ca_bundle"))]:
            del os.environ[name]
        os.environ.pop("SSL_CERT_FILE", None)
        yield


async def post(url):
    endpoint = Endpoint(url, None)
    await endpoint.retry(lambda: endpoint.post(json.dumps({"messages": HELLO}).encode()))


@pytest.fixture(params=[ask, post], ids=["model", "endpoint"])
def client(request):
    return request.param


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    path = tmp_path_factory.mktemp("tls") / "own.pem"
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 "
        "-subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    )
    files = ["-keyout", path.with_suffix(".key"), "-out", path]
    subprocess.run([*command.split(), *files], check=True, capture_output=True)
    return path


@contextmanager
def secure(certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, certificate.with_suffix(".key"))
    with ModelServer(tls=context) as server:
        yield server


async def test_an_untrusted_certificate_is_named_as_such(client, certificate):
    with secure(certificate) as server, pytest.raises(Halt, match="SSL_CERT_FILE") as halt:
        await client(server.url)
    assert halt.value.reason == "refused" and "is not trusted" in str(halt.value)


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"])
async def test_a_bundle_makes_it_trusted(client, certificate, variable):
    os.environ[variable] = str(certificate)
    with secure(certificate) as server:
        await client(server.url)
    assert len(server.requests) == 1


async def test_a_bundle_that_is_not_there_is_refused_by_name(client, certificate):
    os.environ["SSL_CERT_FILE"] = "no-such.pem"
    with secure(certificate) as server, pytest.raises(Halt, match=r"no-such\.pem"):
        await client(server.url)


async def test_another_host_goes_through_the_proxy_and_loopback_never_does(client):
    with ModelServer() as proxy, ModelServer() as local:
        os.environ["HTTP_PROXY"] = proxy.url.removesuffix("/v1")
        await client("http://models.example/v1")
        await client(local.url)
    assert (len(proxy.requests), len(local.requests)) == (1, 1)


def test_no_proxy_is_honoured_and_kept():
    os.environ.update(HTTPS_PROXY="proxy.example:3128", NO_PROXY="inside.example")
    hosts = ["api.example", "a.inside.example", "localhost:8", "127.0.0.2", "[::1]"]
    proxies = [proxy_for(f"https://{host}/") for host in hosts]
    assert proxies == ["http://proxy.example:3128", None, None, None, None]
    listed = loopback_unproxied("http://127.0.0.2/")["NO_PROXY"]
    assert listed == "inside.example,localhost,127.0.0.1,::1,127.0.0.2"
