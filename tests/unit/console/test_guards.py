import json

import pytest

from headrace._cli.ui.reading.urls import Urls
from tests.unit.console.stand_ins import TOKEN, visit


@pytest.fixture
def visitor(stack, instances):
    source = Urls([each.url for each in instances], TOKEN)
    source.read()
    return visit(stack, source)


def outcome(response):
    return response.status, json.loads(response.body).get("reason")


def test_it_listens_on_loopback_and_answers_its_own_page(visitor):
    assert visitor.server.socket.getsockname()[0] == "127.0.0.1"
    for host in (f"127.0.0.1:{visitor.port}", "localhost:9000"):
        own = {"Host": host, "Origin": f"http://{host}", "Sec_Fetch_Site": "same-origin"}
        assert visitor.request("/api/fleet", Cookie=visitor.cookie, **own).status == 200


@pytest.mark.parametrize(
    ("headers", "reason"),
    [
        ({"Host": "other.example"}, "ForeignHost"),
        ({"Host": "localhost.other.example:80"}, "ForeignHost"),
        ({"Host": ""}, "ForeignHost"),
        ({"Origin": "http://other.example"}, "ForeignOrigin"),
        ({"Origin": "http://127.0.0.1:1"}, "ForeignOrigin"),
        ({"Origin": "null"}, "ForeignOrigin"),
        ({"Sec_Fetch_Site": "cross-site"}, "ForeignOrigin"),
        ({"Sec_Fetch_Site": "same-site", "Sec_Fetch_Dest": "iframe"}, "ForeignOrigin"),
    ],
)
def test_other_hosts_and_origins_are_refused_even_with_the_key(visitor, headers, reason):
    for path in ("/", "/static/main.js", "/api/fleet"):
        assert outcome(visitor.request(path, Cookie=visitor.cookie, **headers)) == (403, reason)


def test_a_link_from_elsewhere_opens_the_page_but_no_data(visitor):
    link = {"Sec_Fetch_Site": "cross-site", "Sec_Fetch_Dest": "document", "Cookie": visitor.cookie}
    assert visitor.request("/", **link).status == 200
    assert visitor.request("/api/fleet", **link).status == 403


def test_it_takes_only_get(visitor):
    for method in ("POST", "PUT", "PATCH", "DELETE", "OPTIONS"):
        assert outcome(visitor.request("/api/fleet", method, Cookie=visitor.cookie)) == (405, "ReadOnly")


def test_data_needs_the_key_which_leaves_the_address_for_a_strict_cookie(visitor):
    for cookie in ("", visitor.cookie + "x", visitor.cookie[:-1], "é"):
        assert outcome(visitor.request("/api/fleet", Cookie=cookie)) == (401, "NoKey")
    assert "Set-Cookie" not in visitor.request("/?key=wrong%C3%A9").headers
    opened = visitor.request(f"/?key={visitor.server.keys.printed}")
    assert (opened.status, opened.headers["Location"]) == (303, "/")
    assert opened.headers["Set-Cookie"].endswith("; HttpOnly; SameSite=Strict")
    assert visitor.request("/api/fleet", Cookie=f"other=1; {visitor.cookie}").status == 200


def test_the_key_in_the_browsers_arguments_works_once(visitor):
    target = f"/?key={visitor.server.keys.for_one_use}"
    assert ["Set-Cookie" in visitor.request(target).headers for _ in range(2)] == [True, False]


def test_every_answer_forbids_inline_scripts_frames_and_sniffing(visitor):
    for path in ("/", "/static/main.js", "/api/fleet", "/missing"):
        headers = visitor.request(path).headers
        policy = headers["Content-Security-Policy"]
        assert (
            "script-src 'self';" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
        )
        assert headers["X-Content-Type-Options"] == "nosniff"


def test_only_the_pages_own_files_are_served(visitor):
    assert visitor.request("/static/main.js").headers["Content-Type"].startswith("text/javascript")
    for path in ("/static/../server.py", "/static/%2e%2e/server.py", "/static/core/../main.js", "/static/"):
        assert visitor.request(path).status == 404


def test_a_request_cannot_choose_where_the_token_goes(visitor, instances):
    assert visitor.get("app", 404, app=instances[0].url)["reason"] == "NoSuchApp"
    assert visitor.get("store", 404, app="shop", store="../status")["reason"] == "UnknownStore"
    assert visitor.get("store", 400, app="shop")["reason"] == "BadRequest"
    assert [path for each in instances for path, _, _ in each.requests] == ["/inspect"] * 2
