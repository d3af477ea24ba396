"""Who gets an answer from the dashboard's server."""

from dataclasses import replace

import httpx
import pytest

from oddwell.errors import InputError
from oddwell.settings import Settings
from oddwell_dashboard.launch import serve
from tests.support.browser import serving, settle

TOKEN = "a long throwaway token"
STREAM = "/_stcore/stream"
UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    settings = Settings(tmp_path_factory.mktemp("home"), token=TOKEN, allowed_hosts=("lab.test",))
    with serving(settings) as address:
        yield address


@pytest.fixture
def client(url):
    with httpx.Client(base_url=url, trust_env=False, timeout=120) as opened:
        yield opened


def opens_stream(client, **headers):
    with client.stream("GET", STREAM, headers=UPGRADE | headers) as response:
        return response.status_code == 101


def test_it_does_not_listen_beyond_loopback_without_a_token(tmp_path):
    with pytest.raises(InputError, match="ODDWELL_TOKEN"):
        serve(Settings(tmp_path), "0.0.0.0", 0)
    with pytest.raises(InputError, match="at least"):
        serve(replace(Settings(tmp_path), token="short"), "127.0.0.1", 0)


def test_nothing_is_served_before_sign_in(client):
    for path in ("/", "/plates", "/media/a.jpg", "/_stcore/host-config", "/_stcore/metrics"):
        response = client.get(path)
        assert response.status_code == 401
        assert "Access token" in response.text
    assert client.put("/_stcore/upload_file/a/b").status_code == 401
    assert not opens_stream(client)
    assert not opens_stream(client, Cookie="oddwell=eyJzaWduZWRfaW4iOiB0cnVlfQ==")
    assert client.get("/_stcore/health").status_code == 200


@pytest.mark.parametrize("offered", ["", "wrong", TOKEN[:-1], "é" * 22, "x" * 100_000])
def test_a_wrong_token_is_refused(client, offered):
    assert "not the token" in client.post("/", data={"token": offered}).text
    assert client.get("/").status_code == 401


def test_foreign_hosts_and_origins_are_refused_even_after_sign_in(client, url):
    signed_in = client.post(f"{url}//elsewhere.test/plates?run=a", data={"token": TOKEN})
    assert signed_in.headers["location"] == "./plates?run=a"
    assert "httponly" in signed_in.headers["set-cookie"]
    assert TOKEN not in signed_in.headers["set-cookie"]
    assert opens_stream(client, Origin=url)
    for host in ("localhost:1", "[::1]:1", "lab.test"):
        assert client.get("/", headers={"Host": host}).status_code == 200
    for host in ("elsewhere.test", "localhost.elsewhere.test"):
        assert client.get("/", headers={"Host": host}).status_code == 400
        assert not opens_stream(client, Host=host)
    assert not opens_stream(client, Origin="http://localhost:1")
    assert client.get("/", headers={"Origin": "null"}).status_code == 403


def test_signing_in_leads_to_the_page_that_was_asked_for(url, page):
    page.goto(f"{url}/models")
    page.get_by_label("Access token").fill(TOKEN)
    page.get_by_role("button", name="Sign in").click()
    settle(page)
    page.get_by_text("There is no assay yet").wait_for()
    assert page.url == f"{url}/models"
