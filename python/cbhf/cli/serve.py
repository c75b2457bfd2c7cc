"""`cbhf serve`"""

import ipaddress
import os
import socket
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Group, Parameter

from cbhf._support.arguments import count, number, seconds
from cbhf._support.extras import needs
from cbhf.cli.action_names import action_names
from cbhf.cli.llm_options import NO_LLM, LLMOptions, destinations, prices
from cbhf.cli.printing import print_notes

if TYPE_CHECKING:
    from cbhf.experts import LLM
    from cbhf.service.engine import Engine

_New = Parameter(group=Group("For a new store", sort_key=1))


def serve(
    store: str,
    /,
    *,
    actions: Annotated[str | None, _New] = None,
    candidates: Annotated[bool | None, _New, Parameter(negative="")] = None,
    from_: Annotated[Path | None, _New, Parameter(name="--from")] = None,
    gate: Annotated[str | None, _New] = None,
    experts: Annotated[str | None, _New] = None,
    agent: Annotated[str | None, _New] = None,
    feedback: Annotated[str | None, _New] = None,
    fallback: Annotated[str | None, _New] = None,
    horizon: Annotated[int | None, _New] = None,
    seed: Annotated[int | None, _New] = None,
    embed: Annotated[bool | None, _New, Parameter(negative="")] = None,
    reward_after: Annotated[str | None, _New] = None,
    default_reward: Annotated[float | None, _New] = None,
    answer_within: Annotated[str | None, _New] = None,
    host: str = "127.0.0.1",
    port: int = 8000,
    url: str | None = None,
    max_questions: int = 1000,
    lease: str = "2min",
    sure: float = 0.95,
    keep: str | None = None,
    versions: int = 10,
    llm: LLMOptions = NO_LLM,
) -> None:
    """Serve a bandit over HTTP, with a page for its experts.

    Parameters
    ----------
    store
        Where everything is kept: a SQLite file such as router.db, or for several replicas a
        database such as postgresql://user@host/name. The owner's token is CBHF_TOKEN if that is
        set; otherwise one is made, and shown once.
    actions
        Names with commas between them, or @FILE with one on each line.
    candidates
        Have no list of actions: each decision brings its own candidates.
    from_
        A saved bandit to start from, as `cbhf fit` writes.
    gate
        When to ask: budget:0.1 (the default), budget:60/day, accuracy:0.95, spend:20/day, or any
        other gate.
    experts
        What an answer costs from each expert, such as llm=0.002,team=1.50. A specialist's actions
        follow the price, as in ann=2:fraud:cards.
    agent
        The agent; auto by default.
    feedback
        teach (the default), ar or rm.
    fallback
        The action for contexts that fit no other, such as other. It is added if it is not listed.
    horizon
        The number of decisions to come, if it is known.
    seed
        Of the bandit's random draws.
    embed
        Embed text, and start each action from its name.
    reward_after
        How long a decision waits for its reward, such as 7d.
    default_reward
        The reward of a decision that has had none by then.
    answer_within
        How long a question waits: by default as long as a reward, or else 24h.
    host
        The address to listen on. Beyond loopback, put a proxy with TLS in front.
    port
        The port; 0 takes any that is free.
    url
        The address at which people reach the server, such as that of a proxy. Links begin with it.
    max_questions
        While this many wait, decisions come back without a question.
    lease
        How long an abandoned question stays with its expert.
    sure
        A waiting question is dropped once the belief in one action has risen to this.
    keep
        Erase decisions once they are this old, such as 90d. The model then unlearns them too.
    versions
        How many versions of the model to keep, so that one can be restored.
    """
    with needs("serve"):
        from cbhf.service.http.server import Server, listen
    from cbhf.journal.locations import shown
    from cbhf.questions import Queue
    from cbhf.service import tokens
    from cbhf.service.engine import Engine
    from cbhf.service.origin import Origin

    origin = Origin(
        actions=None if actions is None else action_names(actions),
        candidates=candidates,
        file=from_,
        gate=gate,
        experts=None if experts is None else prices(experts),
        agent=agent,
        feedback=feedback,
        fallback=fallback,
        horizon=horizon,
        seed=seed,
        embed=embed,
        reward_after=reward_after,
        default_reward=default_reward,
        answer_within=answer_within,
    )
    most = count("--max-questions", max_questions, 0)
    queue = Queue(most, seconds("--lease", lease), number("--sure", sure, 0, 1))
    keep_seconds = None if keep is None else seconds("--keep", keep)
    kept_versions = count("--versions", versions, 3)
    if url is not None and not url.startswith(("http://", "https://")):
        raise ValueError(f"--url must begin with http:// or https://, not {url!r}")
    llms = llm.models()
    token = os.environ.get("CBHF_TOKEN", "").strip() or None
    with listen(host, count("--port", port, 0, 65535)) as listener:
        address, port = ipaddress.ip_address(listener.getsockname()[0]), listener.getsockname()[1]
        if token:
            tokens.check_from_environment(token, is_public=not address.is_loopback)
        if not address.is_loopback:
            print_notes([f"other machines can reach {host}, and without TLS"])
        with Engine.open(store, origin, queue) as engine:
            print_notes([*engine.notes, *destinations(llms), *_idle_models(engine, llms)])
            engine.maintenance.kept_versions = kept_versions
            server = Server(engine, token, keep_seconds, llms)
            name = socket.gethostname() if address.is_unspecified else host
            url = (url or f"http://{f'[{name}]' if ':' in name else name}:{port}").rstrip("/")
            engine.journal.set_note("url", url)
            engine.journal.commit()
            made = tokens.add_missing(engine.journal, has_owner=token is not None)
            print(_welcome(engine, shown(store), url, made, token is not None), flush=True)
            server.run_until_signalled(listener)


def _idle_models(engine: "Engine", llms: "list[LLM]") -> list[str]:
    return [
        f"the default bandit will not ask {llm.model}, since it has no expert named {llm.name}. "
        f"Give a new store --experts {llm.name}=0.002,team=1.50, or send prices with PUT /experts"
        for llm in llms
        if llm.name not in engine.bandit.experts
    ]


def _welcome(engine: "Engine", store: str, url: str, made: dict[str, str], is_set: bool) -> str:
    actions, decisions = len(engine.bandit.actions), engine.timeline.decisions
    choices = f"{actions:,} actions" if actions else "candidates"
    ends = {name: f"#token={token}" for name, token in made.items()}
    once = "The tokens above are shown only this once. " * bool(made)
    return (
        f"Serving {store} on {url}: {choices}, gate {engine.gate}, "
        f"{decisions:,} decisions so far\n"
        f"  Experts' link  {url}/{ends.get('team', '')}\n"
        f"  Dashboard      {url}/dashboard{ends.get('owner', '')}\n"
        f"  API reference  {url}/docs\n"
        f"  Owner's token  {made.get('owner', 'in CBHF_TOKEN' if is_set else 'as before')}\n"
        f"{once}For an expert's own link: cbhf token add {store} NAME"
    )
