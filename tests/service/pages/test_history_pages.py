import re
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

DAY = 86_400


@pytest.fixture
def api(serve, clock):
    """A server with three answered decisions, on 15, 16 and 17 January 2027 at 8:00 UTC."""
    api = serve()
    clock.now += 1
    for id, text, action, expert in [
        ("T-1", "my invoice is wrong", "billing", "ann"),
        ("T-2", "someone stole my card", "fraud", "ben"),
        ("T-3", "a refund of my invoice", "cards", "ann"),
    ]:
        api.decide(text, id=id, allowed=None if id == "T-2" else ["billing", "cards"])
        api.advise(id, action, expert=expert)
        clock.now += DAY
    return api


def lists(page, *ids):
    rows = page.locator("#decisions small:first-child")
    expect(rows).to_have_text([re.compile(f"^{re.escape(id)} ") for id in ids])


def click(page, *names):
    """Clicks buttons by name, each in the topmost dialog if one is open."""
    for name in names:
        page.get_by_role("button", name=name, exact=True).last.click()


def open_decision(page, id):
    page.locator("#decisions").get_by_role("button", name=id).click()


def done(page, words):
    expect(page.locator("#done")).to_contain_text(words)
    expect(page.get_by_role("dialog")).to_have_count(0)


def test_an_owner_finds_decisions_by_text_action_expert_and_local_date(api, visit):
    # In Honolulu, 8:00 UTC is on the day before.
    page = visit(api, "/history", timezone_id="Pacific/Honolulu")
    lists(page, "T-3", "T-2", "T-1")
    for filters, found in [
        ({"Text or id": " INVOICE "}, ["T-3", "T-1"]),
        ({"Action": "fraud"}, ["T-2"]),
        ({"Expert": "ann"}, ["T-3", "T-1"]),
        ({"Text or id": "mortgage"}, []),
        ({"From": "2027-01-14", "To": "2027-01-15"}, ["T-2", "T-1"]),
    ]:
        page.locator("#filters").evaluate("form => form.reset()")
        for label, value in filters.items():
            page.get_by_label(label, exact=True).fill(value)
        click(page, "Find")
        lists(page, *found)
    page.reload()
    lists(page, "T-2", "T-1")


def test_an_owner_sees_why_a_decision_was_made(api, visit):
    decision = api.decide("who stole it", id="T-4")
    page = visit(api, "/history")
    open_decision(page, "T-4")
    sure = f"{decision['action']}, {decision['confidence']:.0%} sure"
    expect(page.locator(".facts")).to_contain_text(sure)
    why = page.get_by_role("region", name="Why")
    expect(why.locator(".chances li").first).to_contain_text("fraud")
    expect(why.locator(".features li").first).to_contain_text("stole +")
    expect(why.locator(".cases li").first).to_contain_text("someone stole my card")


def test_a_long_history_comes_in_pages(serve, visit):
    api = serve(gate="never")
    ids = [f"T-{number}" for number in range(60)]
    api.ok("POST", "/decisions/batch", {"decisions": [{"id": id, "context": id} for id in ids]})
    page = visit(api, "/history")
    lists(page, *ids[:9:-1])
    click(page, "Show older")
    lists(page, *ids[::-1])
    expect(page.get_by_role("button", name="Show older")).to_have_count(0)


def test_an_owner_corrects_retracts_and_erases_and_each_is_on_record(api, visit):
    page = visit(api.for_new("olga", "owner"), "/history")
    open_decision(page, "T-3")
    click(page, "Correct it", "billing")
    done(page, "T-3 is now: billing")
    assert api.ok("GET", "/decisions/T-3")["advice"] == ["billing"]

    open_decision(page, "T-1")
    click(page, "Retract", "Take it back")
    done(page, "T-1 was taken back")
    expect(page.locator("#decisions")).to_contain_text("ann: billing (taken back)")

    open_decision(page, "T-2")
    click(page, "Erase", "Cancel")
    assert api.get("/decisions/T-2").status_code == 200
    click(page, "Erase", "Erase for good")
    done(page, "T-2 was erased")
    assert api.get("/decisions/T-2").status_code == 410
    lists(page, "T-3", "T-1")
    expect(page.locator("#changes li")).to_contain_text(
        [re.compile(f"{change}.*olga") for change in ("Erased T-2", "Retr.*T-1", "Changed.*T-3")]
    )


def test_an_owner_retracts_an_experts_answers_since_a_time(api, visit):
    page = visit(api, "/history", timezone_id="Europe/Berlin")
    click(page, "Retract many answers…", "Retract")
    expect(page.get_by_role("dialog").locator(".trouble")).to_be_visible()
    page.get_by_label("By this expert").fill("ann")
    page.get_by_label("Given from").fill("2027-01-17T08:30")
    click(page, "Retract")
    done(page, "Retracted 1 answer.")
    found = api.ok("GET", "/decisions")["decisions"]
    assert [one["id"] for one in found if one["retracted_at"]] == ["T-3"]


def test_an_owner_keeps_and_restores_versions(api, visit):
    page = visit(api, "/history")
    click(page, "Keep now")
    done(page, "kept as version")
    click(page, "Restore version 1", "Restore")
    done(page, "Version 1 is restored")
    expect(page.locator("#versions li").first).to_contain_text("restore of 1")
    assert api.ok("GET", "/changes")["changes"][0]["details"]["relearn"] is False
    untrained = api.stats()["examples"]
    click(page, "Restore version 1")
    page.get_by_label("Learn the answers").check()
    click(page, "Restore")
    done(page, "Version 1 is restored")
    assert api.stats()["examples"] == untrained + 3


def test_experts_change_and_take_back_their_own_answers_alone(api, visit):
    ann = api.for_new("ann")
    page = visit(ann, phone=True)
    page.get_by_role("link", name="Your answers").tap()
    lists(page, "T-3", "T-1")
    open_decision(page, "T-3")
    click(page, "Change answer")
    page.get_by_role("searchbox").fill("bill")
    page.keyboard.press("Enter")
    done(page, "T-3 is now: billing")
    changed = api.ok("GET", "/decisions/T-3")
    assert (changed["advice"], changed["expert"]) == (["billing"], "ann")
    open_decision(page, "T-1")
    click(page, "Take back", "Take it back")
    done(page, "taken back")
    assert api.ok("GET", "/decisions/T-1")["retracted_at"] is not None
    expect(visit(ann, "/history").get_by_text("not for this page")).to_be_visible()


def test_markup_stays_text_and_a_phone_needs_no_sideways_scroll(serve, visit):
    markup = '<img src=x onerror="throw 1"><b>bold</b>' + "x" * 80
    id = f"a/b?c#d{markup}"
    api = serve(actions=[markup, "plain"])
    api.decide({markup: markup}, id=id, display=markup)
    api.advise(quote(id, safe=""), markup, expert=markup)
    page = visit(api, "/history", phone=True)
    open_decision(page, "a/b?c#d")
    for part in "#context", ".aside", ".facts":
        expect(page.get_by_role("dialog").locator(part)).to_contain_text(markup)
    assert page.locator(".columns").evaluate("part => part.scrollWidth == part.clientWidth")
    click(page, "Correct it", "plain")
    done(page, markup)
    expect(page.locator("#changes")).to_contain_text(markup)
    assert page.locator("body img:not(header img), b").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 360
