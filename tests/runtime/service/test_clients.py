"""Real clients, and the manual's own block in a real nginx."""

import http.client
import json
import re
import shutil
import socket
import ssl
import subprocess
from contextlib import closing, contextmanager

import pytest

from ...helpers import ROOT
from .sidecar import TOKEN, Service, fix, free_port, until

BODY = json.dumps({"events": [fix("7")]})
JAVA = """
import java.net.URI;
import java.net.http.*;

class Post {
    public static void main(String[] given) throws Exception {
        var client = HttpClient.newHttpClient();
        var request = HttpRequest.newBuilder(URI.create(given[0]))
            .headers("Content-Type", "application/json", "Authorization", given[1])
            .POST(HttpRequest.BodyPublishers.ofString(given[2])).build();
        for (int turn = 0; turn < 2; turn++)
            System.out.println(client.send(request, HttpResponse.BodyHandlers.ofString()).body());
    }
}
"""
NGINX = """
daemon off; master_process off; pid nginx.pid;
events {}
http {
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    uwsgi_temp_path temp; scgi_temp_path temp; access_log access.log;
    BLOCK
}
"""


def needs(*programs):
    return pytest.mark.skipif(not all(map(shutil.which, programs)), reason=f"needs {programs[0]}")


def printed(*arguments, **options):
    done = subprocess.run(arguments, capture_output=True, text=True, timeout=120, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def locked():
    with Service(token=TOKEN) as running:
        yield running


@needs("javac", "java")
def test_javas_standard_client(locked, tmp_path):
    (source := tmp_path / "Post.java").write_text(JAVA)
    replies = printed("java", source, f"{locked.url}/v1/events", f"Bearer {TOKEN}", BODY)
    assert list(map(json.loads, replies.splitlines())) == [{"accepted": 1, "refused": []}] * 2
    assert "WARNING" not in locked.log


@needs("curl")
def test_curl_offering_http_2(locked):
    options = ["--http2", "--oauth2-bearer", TOKEN, "-H", "Content-Type: application/json"]
    reply = printed("curl", "-sS", *options, "-d", BODY, f"{locked.url}/v1/events")
    assert json.loads(reply) == {"accepted": 1, "refused": []}


@contextmanager
def behind_nginx(service, folder):
    """Gives a function that makes one request through it."""
    port, page = free_port(), (ROOT / "docs" / "production.md").read_text()
    block = re.search(r"```nginx\n([^`]+)```", page)[1]
    ours = {"443": f"127.0.0.1:{port}", "/etc/ssl/dropoff": folder, "8080": service.port}
    block = re.sub("|".join(ours), lambda found: str(ours[found[0]]), block)
    (folder / "nginx.conf").write_text(NGINX.replace("BLOCK", block))
    certify = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test "
        "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out fullchain.pem"
    )
    printed(*certify.split(), cwd=folder)
    trust = ssl.create_default_context(cafile=folder / "fullchain.pem")

    def is_up():
        assert nginx.poll() is None
        with socket.socket() as probe:
            return not probe.connect_ex(("127.0.0.1", port))

    def ask(path, headers, body=None):
        client = http.client.HTTPSConnection("127.0.0.1", port, timeout=120, context=trust)
        with closing(client):
            client.request("POST" if body else "GET", path, body, headers)
            reply = client.getresponse()
            return reply.status, json.load(reply)

    with subprocess.Popen(["nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as nginx:
        try:
            until(is_up)
            yield ask
        finally:
            nginx.kill()


@needs("nginx", "openssl")
def test_the_manuals_proxy_passes_nobody_for_local(tmp_path):
    with Service() as service, behind_nginx(service, tmp_path) as ask:
        for host in ("localhost", "127.0.0.1", f"127.0.0.1:{service.port}"):
            for more in ({}, {"X-Forwarded-For": ""}, {"Connection": "X-Forwarded-For"}):
                status, reply = ask("/v1/fleet", {"Host": host, **more})
                assert (status, "set DROPOFF_TOKEN" in reply["message"]) == (403, True)


@needs("nginx", "openssl")
def test_the_manuals_proxy_serves_those_with_the_token(locked, tmp_path):
    host = "dropoff.example.com"
    headers = {"Host": host, "Origin": f"https://{host}", "Content-Type": "application/json"}
    with behind_nginx(locked, tmp_path) as ask:
        assert ask("/v1/fleet", {"Host": "localhost"})[0] == 401
        headers["Authorization"] = f"Bearer {TOKEN}"
        reply = ask("/v1/events", headers, BODY.ljust(2 << 20))
        assert reply == (200, {"accepted": 1, "refused": []})
