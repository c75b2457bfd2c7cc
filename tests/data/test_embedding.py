import json
import shutil
import sys

import numpy as np
import pytest

import cbhf
from cbhf._support.extras import MissingExtraError
from cbhf.encoding.contexts import DEFAULT_MODEL, Contexts
from cbhf.encoding.embedding import Embedder, embedder

hub = pytest.importorskip("huggingface_hub")
ORIGINAL = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS = ["I lost my card", "Why was I charged twice?", "", "I lost my card", "word " * 2000]


def available(model):
    try:
        return embedder(model)
    except OSError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="module")
def model():
    return available(DEFAULT_MODEL)


@pytest.fixture
def folder(model, tmp_path):
    cached = hub.try_to_load_from_cache(DEFAULT_MODEL, "tokenizer.json")
    return shutil.copytree(cached.removesuffix("tokenizer.json"), tmp_path / "model")


def test_vectors_have_unit_length_whatever_their_batch(model):
    vectors = model(TEXTS)
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), [1, 1, 0, 1, 1], atol=1e-5)
    np.testing.assert_allclose(vectors, [model([text])[0] for text in TEXTS], atol=1e-6)


def test_a_long_job_shows_progress_on_a_terminal_alone(model, monkeypatch, capsys):
    monkeypatch.setattr("cbhf.encoding.embedding._QUIET_BATCHES", 1)
    for terminal in (False, True):
        monkeypatch.setenv("TTY_COMPATIBLE", str(int(terminal)))
        monkeypatch.setenv("TERM", "xterm")
        model(TEXTS[:2])
        assert ("Embedding" in capsys.readouterr().err) == terminal


def test_bert_in_numpy_agrees_with_the_onnx_export(model):
    np.testing.assert_allclose(available(ORIGINAL)(TEXTS), model(TEXTS), atol=1e-5)


def test_actions_start_from_their_names_and_descriptions(model):
    descriptions = {"q3": "exchange rates for foreign currency"}
    bandit = cbhf.Bandit(["lost_card", "invoice", "q3"], embed=True, descriptions=descriptions)
    bandit.add_action("password reset")
    asked = {
        "my Mastercard has gone missing": "lost_card",
        "the bill is wrong": "invoice",
        "how many euros for a dollar?": "q3",
        "I cannot log in": "password reset",
    }
    for text, action in asked.items():
        assert bandit.best(text) == bandit.best({"body": text, "country": "DE"}) == action


def test_a_saved_bandit_embeds_live_rows_as_the_table_was(folder, tmp_path):
    rows = [{"text": text, "n": 1.5, "label": f"a{len(text)}"} for text in TEXTS[:4]]
    data = cbhf.read(rows, embed=folder)
    assert data.features.shape[1] == 2**20 + 384
    cbhf.Bandit(data.actions).fit(data).save(tmp_path / "b.cbhf")
    bandit = cbhf.Bandit.load(tmp_path / "b.cbhf")
    assert abs(bandit.contexts.encode(rows) - data.features).max() < 1e-4
    expected = bandit.assess(data.features).scores
    np.testing.assert_allclose([bandit.scores(row) for row in rows], expected, atol=1e-4)


def test_a_model_may_pool_its_first_token(model, folder):
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text(json.dumps({"pooling_mode_cls_token": True}))
    assert 0.1 < Embedder(str(folder))(TEXTS[:1])[0] @ model(TEXTS[:1])[0] < 0.99


def test_a_folder_that_is_no_model_is_refused_with_what_it_lacks(folder, tmp_path):
    with pytest.raises(FileNotFoundError, match="does not exist"):
        Contexts(tmp_path / "absent").encode(["text"])
    (folder / "onnx/model.onnx").write_bytes(b"cut")
    with pytest.raises(ValueError, match="cannot be loaded"):
        Embedder(str(folder))
    (folder / "onnx/model.onnx").rename(folder / "model.safetensors")
    with pytest.raises(ValueError, match="cannot be loaded"):
        Embedder(str(folder))
    (folder / "config.json").write_text('{"model_type": "mpnet"}')
    with pytest.raises(ValueError, match="no ONNX export"):
        Embedder(str(folder))
    (folder / "tokenizer.json").unlink()
    with pytest.raises(ValueError, match=r"needs tokenizer\.json"):
        Embedder(str(folder))


def test_offline_the_message_says_to_give_a_folder(monkeypatch):
    def offline(model):
        raise ConnectionError("no route")

    monkeypatch.setattr(hub, "list_repo_files", offline)
    with pytest.raises(OSError, match=r"nobody/nothing cannot be downloaded \(no route\).*folder"):
        Embedder("nobody/nothing")


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    with pytest.raises(MissingExtraError, match='"text"'):
        Embedder(DEFAULT_MODEL)


def test_a_second_read_embeds_nothing_and_live_contexts_are_not_kept(model, tmp_path, monkeypatch):
    monkeypatch.setenv("CBHF_EMBEDDING_CACHE", str(tmp_path / "cache"))
    rows = {"text": ["I lost my card", "Why was I charged twice?"], "label": ["a", "b"]}
    first = cbhf.read(rows, embed=True)
    (file,) = (tmp_path / "cache").iterdir()
    assert (file.stat().st_mode & 0o777, file.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    before = file.read_bytes()
    bandit = cbhf.Bandit(first.actions).fit(first)
    bandit.decide("a live text")
    bandit.assess(["another live text"])
    assert file.read_bytes() == before
    assert b"lost my card" not in before

    monkeypatch.setattr(Embedder, "__call__", lambda *_: pytest.fail("a text was embedded again"))
    assert (cbhf.read(rows, embed=True).features != first.features).nnz == 0
