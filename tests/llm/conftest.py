import polars as pl
import pytest

from cbhf.experts import LLM
from llm.model_server import forget_openai_settings, serving


@pytest.fixture(autouse=True)
def _no_openai_settings(monkeypatch):
    forget_openai_settings(monkeypatch)


@pytest.fixture
def server():
    with serving() as running:
        yield running


@pytest.fixture
def llm(server):
    """Makes a model on the loopback server."""
    return lambda model="small", **settings: LLM(model, base_url=server.url, **settings)


@pytest.fixture
def banking(shared, server):
    """The recorded answers, which the server now gives as the models gpt4 and gpt35."""
    stream = pl.read_csv(shared("banking77-llm/stream.csv"))
    stream = stream.with_columns(pl.col("text").str.strip_chars())
    for model in ("gpt4", "gpt35"):
        server.models[model] = dict(zip(stream["text"], stream[model], strict=True)).get
    return stream
