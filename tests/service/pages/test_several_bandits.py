"""The pages with named bandits, prices and candidates."""

from playwright.sync_api import expect

from cbhf.journal.stores import open_for_tokens
from cbhf.service import tokens

UNDO_MS = 4000


def with_returns(api, **settings):
    settings = settings or {"actions": ["refund", "replace"]}
    api.ok("POST", "/bandits", {"name": "returns", "gate": "always", **settings})
    return type(api)(f"{api.url}/bandits/returns", api.store)


def shows(page, text):
    expect(page.locator("#work:not([inert]) #context")).to_have_text(text)


def test_one_review_page_takes_the_bandits_in_turn_and_answers_each_in_its_own(serve, visit):
    api = serve()
    returns = with_returns(api)
    for id in "ab":
        api.decide(f"ticket {id}", id=id)
    returns.decide("a cracked kettle", id="a")
    page = visit(api.for_new("ann"))
    shows(page, "ticket a")
    expect(page.locator("#waiting")).to_have_text("3 waiting")
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 60)
    page.keyboard.type("cards\n")
    shows(page, "a cracked kettle")
    expect(page.locator("#topic")).to_have_text("returns")
    page.keyboard.type("refund\n")
    shows(page, "ticket b")
    page.keyboard.press("ArrowLeft")
    shows(page, "a cracked kettle")
    page.keyboard.type("replace\n")
    shows(page, "ticket b")
    page.clock.run_for(UNDO_MS)
    answers = [one.ok("GET", "/decisions/a?wait=30")["advice"] for one in (api, returns)]
    assert answers == [["cards"], ["replace"]]


def test_each_bandit_has_its_dashboard_and_history_and_a_limited_token_finds_its_own(serve, visit):
    api = serve()
    with_returns(api, actions=["refund", "replace"], experts={"team": 1.5}).decide("a kettle")
    page = visit(api, "/dashboard", phone=True)
    expect(page.locator("#tiles strong").nth(1)).to_have_text("0")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    expect(page.get_by_role("heading", name="Spending", exact=True)).to_be_hidden()
    page.get_by_label("Show").select_option("returns")
    expect(page.locator("#prices td")).to_contain_text(["team", "1", "1.50"])
    page.get_by_role("link", name="History").click()
    expect(page.locator("#decisions")).to_contain_text("a kettle")
    with open_for_tokens(api.store) as opened:
        token = tokens.add(opened, "theirs", "monitor", ["returns"])
    page = visit(type(api)(api.url, api.store, token), "/dashboard")
    expect(page.locator("#tiles strong").nth(1)).to_have_text("1")
    assert page.url == f"{api.url}/bandits/returns/dashboard"


def test_the_dashboard_gives_the_saving_against_asking_every_time(serve, visit):
    api = serve(gate="periodic:4", experts={"team": 2})
    for _ in range(8):
        api.decide()
    page = visit(api, "/dashboard")
    expect(page.locator("#saving")).to_have_text("75%less than asking every time")
    expect(page.locator("#costs dd")).to_have_text(["4.00", "16.00"])


def test_the_expert_reads_the_candidates_and_marks_the_good_ones(serve, visit):
    api = serve(actions=None, candidates=True)
    articles = {"a": {"title": "<b>Rates</b> are falling"}, "b": "A week in chess", "c": "Soups"}
    api.decide("likes games and money", candidates=articles, top=2, id="n")
    page = visit(api.for_new("ann"))
    shows(page, "likes games and money")
    page.get_by_role("button", name="<b>Rates</b> are falling").click()
    page.keyboard.type("chess\n")
    page.clock.run_for(UNDO_MS)
    assert api.ok("GET", "/decisions/n?wait=30")["advice"] == ["a", "b"]
    history = visit(api, "/history")
    history.get_by_role("button", name="likes games and money").click()
    history.get_by_role("button", name="Correct it").click()
    history.get_by_role("button", name="Soups").click()
    history.get_by_role("button", name="Send c").click()
    expect(history.locator("#decisions")).to_contain_text("owner: c")
