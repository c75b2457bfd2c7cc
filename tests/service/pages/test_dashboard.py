import re

from playwright.sync_api import expect


def test_the_dashboard_leads_with_automation_and_accuracy(serve, visit):
    api = serve()
    page = visit(api, "/dashboard")
    expect(page.locator("#accuracy")).to_contain_text("not known yet")
    expect(page.locator("#meaning")).to_contain_text("is not known until two of them")
    expect(page.locator("#alerts")).to_be_hidden()

    def estimate(value, low, high, checks):
        return {"value": value, "low": low, "high": high, "checks": checks}

    fallen = estimate(0.812, 0.748, 0.861, 120)
    stats = api.stats() | {
        "automated": 0.64,
        "accuracy": fallen,
        "agreement": estimate(0.9, 0.805, 0.955, 70),
        "alarm": {"since": 500, "before": 0.96, "now": 0.812},
        "target": {"accuracy": 0.995, "expected": 0.9, "missed": True},
        "by_action": {
            "billing": {"decisions": 10, "automated": 0.1, "accuracy": None},
            "cards": {"decisions": 90, "automated": 0.7, "accuracy": fallen},
            "fraud": {"decisions": 0, "automated": None, "accuracy": None},
        },
        "days": [
            {"date": "2027-01-13", "automated": 0.2, "accuracy": None},
            {"date": "2027-01-14", "automated": 0.5, "accuracy": estimate(0.96, 0.905, 0.985, 90)},
            {"date": "2027-01-15", "automated": 0.64, "accuracy": fallen},
        ],
        "change_suspected": True,
        "changes": 2,
        "false_alarms": 3,
    }
    page.route("**/stats", lambda route: route.fulfill(json=stats))
    page.reload()
    expect(page.locator(".headline strong")).to_have_text(["64%", "81.2%"])
    for label in (
        "From 20% to 64% on Jan 15",
        "From 96% (90\u201399%) to 81.2% (74\u201387%) on Jan 15",
    ):
        expect(page.get_by_role("img", name=label)).to_be_in_viewport()
    expect(page.locator("#alerts li")).to_contain_text(["from 96% to 81%", "99.5%", "suspected"])
    expect(page.locator("#meaning")).to_contain_text("agreement with the experts")
    expect(page.locator("#meaning")).to_contain_text("agree with each other 90% of the time")
    expect(page.locator("#by-action td")).to_have_text(
        ["cards", "90", "70%", "81%74\u201387%, 120 checks", "billing", "10", "10%", "\u2013"]
    )
    expect(page.locator("#changes dd")).to_have_text(["Yes", "2", "3"])


def test_the_dashboard_shows_the_figures_to_the_owner_alone(serve, visit, clock):
    api = serve(gate="budget:60/day")
    page = visit(api, "/dashboard")
    expect(page.locator("#reward")).to_have_text("No reward yet")
    for number in range(12):
        id = api.decide(f"ticket {number}")["id"]
        clock.now += 120
        api.advise(id, "cards", expert="ann")
        api.reward(id, int(number % 4 > 0), played="cards")
    page.reload()
    expect(page.locator("#tiles strong")).to_have_text(["0.75", "12", re.compile(r"\d"), "2 min"])
    expect(page.get_by_role("img", name=re.compile("at decision 12"))).to_have_count(3)
    expect(page.locator("#budget .reading")).to_have_text(re.compile(r"\d+ of 6[01] "))
    expect(page.get_by_role("row", name="ann")).to_contain_text("%")
    expect(visit(api.for_new("ben"), "/dashboard").get_by_text("not for this page")).to_be_visible()


def test_recurring_unfamiliar_contexts_are_shown_together_and_lead_to_the_history(serve, visit):
    api = serve()
    known = {"my invoice is wrong": "billing", "a new card": "cards", "a thief took it": "fraud"}
    for text, action in [*known.items()] * 3:
        api.advise(api.decide(text)["id"], action)
    strangers = [f"<b>mortgage</b> rates for {years} years" for years in (5, 10, 20, 30)]
    for number, text in enumerate(strangers):
        api.decide(text, id=f"M-{number}")
    page = visit(api, "/dashboard")
    page.locator("#unfamiliar summary", has_text="4 times").click()
    assert sorted(page.locator("#unfamiliar a").all_text_contents()) == sorted(strangers)
    page.get_by_role("link", name=strangers[2]).click()
    expect(page.locator("#decisions li")).to_have_text([re.compile("^M-2 ")])
