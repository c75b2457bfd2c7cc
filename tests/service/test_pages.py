import os
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from cbhf.journal.stores import open_for_tokens
from cbhf.service import tokens

UNDO_MS = 4000
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    found = filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"]))
    if not (path := next(found, None)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def visit(browser):
    """Opens a page, whose timers a test can run on. It must raise nothing and stay on its host."""
    pages, faults = [], []

    def open_page(client, path="/", **options):
        pages.append(page := browser.new_page(**options))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda sent: sent.url.startswith(client.url) or faults.append(sent.url))
        page.clock.install()
        page.goto(f"{client.url}{path}#token={client.token}")
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []


def shows(page, text):
    expect(page.locator("#work:not([inert]) #context")).to_have_text(text)
    expect(page.locator("#question")).to_be_focused()


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def stop_clock(page):
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 60)


def answer(api, id):
    decision = api.ok("GET", f"/decisions/{id}?wait=30")
    return decision["advice"], decision["rejected"]


def test_every_kind_of_answer_from_the_keyboard(serve, visit):
    api = serve(actions=[f"queue_{number:03}" for number in range(400)])
    own = {id: api.decide(f"ticket {id}", id=id)["action"] for id in "abcdefg"}
    page = visit(api.for_new("ann"))
    shows(page, "ticket a")
    assert "token" not in page.url
    stop_clock(page)
    press(page, "2")
    shows(page, "ticket b")
    page.keyboard.type("queue 399\n")
    shows(page, "ticket c")
    press(page, "ArrowDown", "Space", "ArrowDown", "Space", "Shift+Digit5", "Enter")
    shows(page, "ticket d")
    press(page, "+")
    shows(page, "ticket e")
    press(page, "-")
    shows(page, "ticket f")
    press(page, "ArrowRight")
    shows(page, "ticket g")
    press(page, "/")
    page.keyboard.type("123")
    press(page, "Shift+Enter")
    page.keyboard.type("321\n")
    expect(page.get_by_role("heading", name="All caught up")).to_be_visible()
    page.clock.run_for(UNDO_MS)
    assert {id: answer(api, id) for id in "abcdeg"} == {
        "a": (["queue_001"], []),
        "b": (["queue_399"], []),
        "c": (["queue_000", "queue_001", "queue_004"], []),
        "d": ([own["d"]], []),
        "e": ([], [own["e"]]),
        "g": (["queue_123", "queue_321"], []),
    }
    assert [one["id"] for one in api.for_new("ben").ok("GET", "/questions")] == ["f"]


def test_a_slip_is_taken_back_before_it_is_learned(serve, visit):
    api = serve()
    for id in "ab":
        api.decide(f"ticket {id}", id=id)
    page = visit(api.for_new("ann"))
    shows(page, "ticket a")
    stop_clock(page)
    press(page, "1")
    shows(page, "ticket b")
    page.clock.run_for(UNDO_MS - 100)
    press(page, "ArrowLeft")
    shows(page, "ticket a")
    page.clock.run_for(2 * UNDO_MS)
    assert api.stats()["answers"] == 0
    press(page, "3")
    page.clock.run_for(UNDO_MS)
    assert answer(api, "a") == (["fraud"], [])


def test_an_answer_outlasts_a_lost_connection_and_a_closed_page(serve, visit):
    api = serve()
    for id in "ab":
        api.decide(f"ticket {id}", id=id)
    page = visit(api.for_new("ann"))
    shows(page, "ticket a")
    press(page, "2")
    shows(page, "ticket b")
    page.context.set_offline(True)
    page.clock.run_for(UNDO_MS)
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    page.context.set_offline(False)
    page.clock.run_for(UNDO_MS)
    assert answer(api, "a") == (["cards"], [])
    stop_clock(page)
    press(page, "3")
    page.goto(f"{api.url}/health")
    assert answer(api, "b") == (["fraud"], [])


def test_two_pages_with_one_link_get_different_questions_as_they_come(serve, visit):
    api = serve()
    team = api.for_new("team")
    api.decide("ticket a")
    shows(visit(team), "ticket a")
    second = visit(team)
    expect(second.get_by_role("heading", name="All caught up")).to_be_visible()
    api.decide("ticket b")
    shows(second, "ticket b")


def test_markup_in_contexts_actions_and_names_stays_text(serve, visit):
    markup = '<img src=x onerror="throw 1"><b>bold</b>'
    api = serve(actions=[markup, "plain"])
    api.advise(api.decide()["id"], markup, expert=markup)
    api.decide({markup: [markup], "inner": {"text": markup}}, id="a/b?c#d", display=markup)
    page = visit(api)
    for part in "#context", "#display", "#actions li:first-child":
        expect(page.locator(part)).to_contain_text(markup)
    press(page, "1")
    expect(page.locator("#said")).to_contain_text(markup)
    assert page.locator("main img, main b").count() == 0
    page.clock.run_for(UNDO_MS)
    assert answer(api, "a%2Fb%3Fc%23d") == ([markup], [])
    board = visit(api, "/dashboard")
    expect(board.locator("#experts")).to_contain_text(markup)


def test_a_phone_needs_no_sideways_scroll_and_every_control_has_a_name(serve, visit):
    api = serve(actions=["a_very_long_name_" * 6, "x" * 90, "cards"])
    api.decide({"text": "y" * 300, "amount": 5}, id="a")
    phone = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}
    page = visit(api, **phone)
    expect(page.get_by_role("region", name="Question")).to_be_focused()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    tree = page.locator("body").aria_snapshot()
    assert 'button "cards, 33%"' in tree
    assert not re.search(r"- (button|checkbox|searchbox|link)(?! \")", tree)
    page.get_by_role("checkbox", name="Mark cards").tap()
    page.get_by_role("button", name="Send cards").tap()
    expect(page.locator("#spoken")).to_contain_text("Answered cards")
    page.clock.run_for(UNDO_MS)
    assert answer(api, "a") == (["cards"], [])
    board = visit(api, "/dashboard", **phone)
    expect(board.locator("#experts")).to_contain_text("owner")
    assert board.evaluate("document.documentElement.scrollWidth") == 360


def test_the_dashboard_shows_the_figures_to_the_owner_alone(serve, visit, clock):
    api = serve(gate="budget:60/day")
    page = visit(api, "/dashboard")
    expect(page.locator("#reward")).to_have_text("No reward yet")
    for number in range(12):
        id = api.decide(f"ticket {number}")["id"]
        clock.now += 120
        api.advise(id, "cards", expert="ann")
        api.reward(id, 0.75, played="cards")
    page.reload()
    expect(page.locator("#tiles strong")).to_have_text(["0.75", "12", re.compile(r"\d"), "2 min"])
    expect(page.get_by_role("img", name=re.compile("at decision 12"))).to_have_count(3)
    expect(page.locator("#budget .reading")).to_have_text(re.compile(r"\d+ of 6[01] "))
    expect(page.get_by_role("row", name="ann")).to_contain_text("%")
    expect(visit(api.for_new("ben"), "/dashboard").get_by_text("not for this page")).to_be_visible()


def test_a_revoked_token_signs_out_and_a_new_one_signs_in(serve, visit, store):
    api = serve()
    page = visit(api.for_new("ann"))
    expect(page.get_by_role("heading", name="All caught up")).to_be_visible()
    with open_for_tokens(store) as opened:
        tokens.revoke(opened, "ann")
    page.get_by_label("Token").fill(api.for_new("ann").token)
    api.decide("ticket a")
    press(page, "Enter")
    shows(page, "ticket a")


def test_the_api_reference_lists_the_routes(serve, visit):
    page = visit(serve(), "/docs")
    expect(page.locator("details").first).to_contain_text("Shown to the expert")
    expect(page.get_by_text("/decisions/{id}/advice")).to_be_visible()
