import pytest
from fastapi.testclient import TestClient

from groundqa_common.accounts import users
from tests.support.cluster import scene_spec

FROM_THE_PAGE = {"X-Requested-With": "GroundQA"}


@pytest.fixture
def browser(api, ada):
    browser = TestClient(api.app)
    browser.post("/session", headers=ada.headers).raise_for_status()
    return browser


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_the_cookie_is_closed_to_scripts_and_other_sites_and_is_no_token(api, ada, scheme):
    response = ada.post("/session", headers={"Origin": f"{scheme}://lab.invalid"})
    value, *flags = response.headers["Set-Cookie"].split("; ")
    assert {"HttpOnly", "SameSite=lax"} <= set(flags)
    assert ("Secure" in flags) == (scheme == "https")
    as_token = {"Authorization": f"Bearer {value.partition('=')[2]}"}
    assert api.anonymous.get("/me", headers=as_token).status_code == 401


def test_a_change_needs_a_header_that_no_other_site_can_send(browser):
    assert browser.get("/me").json()["name"] == "ada"
    assert browser.post("/runs", json=scene_spec("a", 1)).status_code == 403
    preflight = {"Origin": "https://other.invalid", "Access-Control-Request-Method": "POST"}
    assert "access-control-allow-origin" not in browser.options("/runs", headers=preflight).headers
    assert browser.post("/runs", json=scene_spec("a", 1), headers=FROM_THE_PAGE).status_code == 202


@pytest.mark.parametrize("ending", ["signing out", "revoking", "time"])
def test_a_session_ends_even_for_a_copy_of_its_cookie(api, browser, monkeypatch, ending):
    copy = TestClient(api.app, cookies=dict(browser.cookies))
    assert copy.get("/me").status_code == 200
    if ending == "signing out":
        browser.delete("/session", headers=FROM_THE_PAGE)
    elif ending == "revoking":
        api.do(users.revoke_tokens, api.do(users.get_user, "ada"))
    else:
        monkeypatch.setattr(users, "SESSION_LIFETIME_S", -1)
    assert copy.get("/me").status_code == 401


def test_a_token_that_is_revoked_while_it_signs_in_gets_no_session(api, ada, monkeypatch):
    checked = users.authenticate
    user = api.do(users.get_user, "ada")

    def revoked_once_checked(session, token):
        monkeypatch.setattr(users, "authenticate", checked)
        owner = checked(session, token)
        api.do(users.revoke_tokens, user)
        return owner

    monkeypatch.setattr(users, "authenticate", revoked_once_checked)
    browser = TestClient(api.app)
    assert browser.post("/session", headers=ada.headers).status_code == 401
    assert browser.get("/me").status_code == 401


def test_the_dashboard_needs_no_token_and_serves_only_its_own_files(api):
    page = api.anonymous.get("/")
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]
    unchanged = {"If-None-Match": page.headers["ETag"]}
    assert api.anonymous.get("/", headers=unchanged).status_code == 304
    assert api.anonymous.get("/static/%2e%2e/routes.py").status_code == 404
