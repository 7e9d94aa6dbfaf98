"""The page, in Chromium."""

import pytest

from admin.browser import running_browser
from admin.conftest import TOKEN
from ingress.objects import basic, ingress, key_pair, secret, service
from support.waiting import wait_until
from tests.lab import gateway_api
from wire.steps import assert_aborted, assert_flows, assert_gateway_error, assert_switched, open_tunnel, round_trip

pytestmark = pytest.mark.xdist_group("browser")

MARKUP = "<img/src=x/onerror=document.title='run'>"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with running_browser(tmp_path_factory.mktemp("chromium")) as tab:
        yield tab


@pytest.fixture
def page(browser):
    yield browser
    browser.go("about:blank")
    faults, browser.faults, browser.urls = browser.faults, [], []
    assert faults == []


def test_streams_appear_live_and_two_presses_close_one(page, gateway, connect, backend):
    page.go(gateway.admin.url)
    page.wait_for("#rest", "No stream is open")
    doomed = open_tunnel(connect(gateway), backend, target="/doomed")
    spared = open_tunnel(connect(gateway), backend, "SPDY/3.1", "/spared")
    doomed[0].send(b"x" * 2048)
    doomed[1].read(2048)
    row = page.wait_for("tbody tr", "2 KiB")
    assert all(part in row for part in ("websocket", "app.test/doomed", backend.endpoint.authority))
    page.wait_for("#open strong", "2")

    page.click("tbody button")
    page.wait_for("tbody button", "Confirm")
    assert_flows(*doomed)
    page.click("tbody button")
    assert_aborted(doomed[0])
    page.wait_for("#failures li", "an operator closed this stream")
    wait_until(lambda: ["/spared" in row for row in page.texts("tbody tr")] == [True], "one row")
    assert_flows(*spared)
    assert all(url.startswith(gateway.admin.url) for url in page.urls), page.urls


def test_routes_problems_certificates_and_failures_stay_text(page, site, connect, backend, ca, refusing_port):
    gateway = site(
        ingress(auth_type="basic", auth_secret="users"),
        secret("users", {"auth": f"{MARKUP}:{{PLAIN}}s3cret\n".encode()}),
        ingress("down", f"/{MARKUP}", host="down.test", service="down"),
        ingress("odd", host="odd.test", secret="tls", whitelist_source_range=MARKUP),
        key_pair("tls", ca.issue("odd.test", MARKUP, expired=True)),
        *service("down", ("127.0.0.1", refusing_port)),
    )
    open_tunnel(connect(gateway), backend, target=f"/{MARKUP}", fields=basic(MARKUP, "s3cret"))
    assert_gateway_error(connect(gateway).request(target=f"/{MARKUP}", host="down.test"), 502)
    page.go(gateway.admin.url)
    assert page.wait_for("tbody tr", "websocket").count(MARKUP) == 2
    failure = page.wait_for("#failures li", "connect_failed")
    assert MARKUP in failure and f"127.0.0.1:{refusing_port}" in failure

    page.click('[href="#routes"]')
    assert MARKUP in page.wait_for("tbody tr", f"127.0.0.1:{refusing_port}")
    assert "odd.test" in page.texts("tbody tr")[0] and page.texts("tbody tr:first-child .bad")
    page.click('[href="#problems"]')
    assert MARKUP in page.wait_for("tbody tr", "Ingress default/odd")
    page.click('[href="#certificates"]')
    assert MARKUP.lower() in page.wait_for("tbody tr", "expired 1d")
    assert page.evaluate("[document.title, document.querySelectorAll('main img').length]") == ["Fairlead", 0]


def test_each_weighted_backend_of_a_route_has_a_row(page, site, other):
    split = gateway_api.rule(gateway_api.to("app", weight=3), gateway_api.to("other"), path="/split")
    page.go(site(gateway_api.gateway(), gateway_api.route(split)).admin.url)
    page.click('[href="#routes"]')
    assert "*:80/split" in page.wait_for("tbody tr", "weight 3")
    assert other.endpoint.authority in page.wait_for("tbody tr", "weight 1")


def test_a_long_list_is_cut_and_the_filter_finds_the_rest(page, serve, connect, echo):
    gateway = serve("--workers", 2, "--to", echo.plain.url)
    for i in range(210):
        assert_switched(connect(gateway).upgrade("SPDY/3.1", f"/pod-{i}&x"))
    page.go(gateway.admin.url)
    page.wait_for("#rest", "The first 200 of 210")
    assert len(page.texts("tbody tr")) == 200
    page.type("#filter", "pod-209&")
    wait_until(lambda: ["/pod-209&x" in row for row in page.texts("tbody tr")] == [True], "one row")


def test_plots_themes_and_a_gateway_that_has_gone(page, gateway, client, backend):
    round_trip(client, backend)
    page.go(gateway.admin.url)
    height = "document.querySelector('#requests path:last-child')?.getBBox().height"
    wait_until(lambda: page.evaluate(height), "a plot that is not flat")
    assert not page.wait_for("#requests small", "peak").startswith("peak 0/s")

    def brightness(scheme):
        page.prefer(scheme)
        style = "getComputedStyle(document.body)"
        return page.evaluate(f"[{style}.backgroundColor, {style}.color].map(c => Number(c.match(/\\d+/)[0]) > 127)")

    assert (brightness("dark"), brightness("light")) == ([False, True], [True, False])
    gateway.stop()
    page.wait_for("#notice", "does not answer")


def test_it_asks_for_the_token_and_keeps_it_out_of_urls(page, serve, token_file):
    gateway = serve("--to", "http://127.0.0.1:1", "--admin-token-file", token_file)
    page.go(gateway.admin.url)
    page.type("#token", "wröng€")
    page.click("#login button")
    page.wait_for("#notice", "refused")
    assert page.texts("main") == []
    page.type("#token", TOKEN)
    page.click("#login button")
    page.wait_for("#state", "Ready")
    assert page.texts("#login") == [] and not any(TOKEN in url for url in page.urls)
