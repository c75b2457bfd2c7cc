import re

import pytest
from playwright.sync_api import expect

from cbhf.journal.stores import open_for_tokens
from cbhf.service import tokens

UNDO_MS = 4000


def shows(page, text):
    expect(page.locator("#work:not([inert]) #context")).to_have_text(text)
    expect(page.locator("#question")).to_be_focused()


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def listed(page):
    """The choices, in the order of their number keys."""
    return page.locator("#actions .name").all_text_contents()


def stop_clock(page):
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 60)


def answer(api, id):
    decision = api.ok("GET", f"/decisions/{id}?wait=30")
    return decision["advice"], sorted(decision["rejected"])


def test_every_kind_of_answer_from_the_keyboard(serve, visit):
    api = serve(actions=[f"queue_{number:03}" for number in range(400)])
    own = {id: api.decide(f"ticket {id}", id=id)["action"] for id in "abcdefg"}
    page = visit(api.for_new("ann"))
    shows(page, "ticket a")
    assert "token" not in page.url
    stop_clock(page)
    for_a = listed(page)
    press(page, "2")
    shows(page, "ticket b")
    page.keyboard.type("queue 399\n")
    shows(page, "ticket c")
    for_c = listed(page)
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
        "a": ([for_a[1]], []),
        "b": (["queue_399"], []),
        "c": ([for_c[0], for_c[1], for_c[4]], []),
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
    third = listed(page)[2]
    press(page, "3")
    page.clock.run_for(UNDO_MS)
    assert answer(api, "a") == ([third], [])


def test_an_answer_outlasts_a_lost_connection_and_a_closed_page(serve, visit):
    api = serve()
    for id in "ab":
        api.decide(f"ticket {id}", id=id)
    page = visit(api.for_new("ann"))
    shows(page, "ticket a")
    page.keyboard.type("cards\n")
    shows(page, "ticket b")
    page.context.set_offline(True)
    page.clock.run_for(UNDO_MS)
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    page.context.set_offline(False)
    page.clock.run_for(UNDO_MS)
    assert answer(api, "a") == (["cards"], [])
    stop_clock(page)
    page.keyboard.type("fraud\n")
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
    for part in "#context", "#display", "#actions":
        expect(page.locator(part)).to_contain_text(markup)
    press(page, str(listed(page).index(markup) + 1))
    expect(page.locator("#said")).to_contain_text(markup)
    assert page.locator("main img, main b").count() == 0
    page.clock.run_for(UNDO_MS)
    assert answer(api, "a%2Fb%3Fc%23d") == ([markup], [])
    board = visit(api, "/dashboard")
    expect(board.locator("#experts")).to_contain_text(markup)


def test_a_phone_needs_no_sideways_scroll_and_every_control_has_a_name(serve, visit):
    api = serve(actions=["a_very_long_name_" * 6, "x" * 90, "cards"])
    api.decide({"text": "y" * 300, "amount": 5}, id="a")
    page = visit(api, phone=True)
    expect(page.get_by_role("region", name="Question")).to_be_focused()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    tree = page.locator("body").aria_snapshot()
    assert re.search(r'button "cards, \d+%"', tree)
    assert not re.search(r"- (button|checkbox|searchbox|link)(?! \")", tree)
    page.get_by_role("checkbox", name="Mark cards").tap()
    page.get_by_role("button", name="Send cards").tap()
    expect(page.locator("#spoken")).to_contain_text("Answered cards")
    page.clock.run_for(UNDO_MS)
    assert answer(api, "a") == (["cards"], [])
    board = visit(api, "/dashboard", phone=True)
    expect(board.locator("#experts")).to_contain_text("owner")
    assert board.evaluate("document.documentElement.scrollWidth") == 360


@pytest.mark.parametrize(
    ("fallback", "expected"),
    [("other", (["other"], [])), (None, ([], ["billing", "cards", "fraud"]))],
)
def test_none_of_these_is_the_fallback_or_rejects_every_choice(serve, visit, fallback, expected):
    api = serve(fallback=fallback)
    api.decide("what is the weather like", id="T-17")
    page = visit(api.for_new("ann"))
    shows(page, "what is the weather like")
    expect(page.get_by_role("heading", name="Question T-17")).to_be_visible()
    assert not re.search("bandit|action", page.locator("body").aria_snapshot(), re.IGNORECASE)
    press(page, "0")
    page.clock.run_for(UNDO_MS)
    assert answer(api, "T-17") == expected


@pytest.mark.parametrize("phone", [True, False])
def test_the_text_and_the_choices_stay_in_view_together(serve, visit, phone):
    api = serve(actions=[f"queue_{number:02}" for number in range(77)])
    api.decide("My card has not come. " * 500)
    page = visit(api.for_new("ann"), phone=phone)
    expect(page.locator("#question")).to_be_focused()
    page.locator("#question").evaluate("text => text.scrollTo(0, text.scrollHeight)")
    assert page.locator("#question").evaluate("text => text.scrollTop") > 1000
    choices = listed(page)
    for name in choices[0], choices[2], "None of these", "Approve", "Skip":
        expect(page.get_by_role("button", name=name)).to_be_in_viewport(ratio=0.99)
    page.get_by_role("button", name=choices[-1]).scroll_into_view_if_needed()
    expect(page.locator("#question")).to_be_in_viewport(ratio=0.99)


def test_similar_past_cases_come_with_their_answers(serve, visit):
    api = serve()
    for text, action in ("my <b>invoice</b> is wrong", "billing"), ("a thief took it", "fraud"):
        api.advise(api.decide(text)["id"], action)
    api.decide("this invoice is wrong too")
    nearest = visit(api.for_new("ann")).locator("#similar li").first
    expect(nearest.locator("span")).to_have_text(["my <b>invoice</b> is wrong", "billing"])


def test_an_audit_comes_with_no_hint(serve, visit):
    api = serve(gate="accuracy:0.9", agent="softmax")
    for _ in range(2000):
        if (decision := api.decide("someone stole my card"))["audit"]:
            break
        if decision["ask"]:
            api.advise(decision["id"], "fraud")
    assert decision["audit"]
    page = visit(api.for_new("ann"))
    shows(page, "someone stole my card")
    expect(page.get_by_role("heading", name="Spot check")).to_be_visible()
    assert listed(page) == ["billing", "cards", "fraud"]
    shown = page.locator("main").inner_text()
    assert shown.count("fraud") == 1
    assert not re.search("%|Approve|Reject|Similar", shown)
    press(page, "+", "-", "2")
    page.clock.run_for(UNDO_MS)
    assert answer(api, decision["id"]) == (["cards"], [])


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
    expect(page.get_by_text("/decisions/{id}/reward", exact=True)).to_be_visible()
