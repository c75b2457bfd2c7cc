"""Finding, saving and caching a model, and what a bandit does with its vectors."""

import json
import pickle
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import cbhf
from cbhf._support.extras import MissingExtraError
from cbhf.encoding.contexts import Contexts
from cbhf.encoding.embedding import DEFAULT_MODEL, EmbeddingModel
from cbhf.encoding.embedding.embedder import Embedder, UnknownScriptWarning, load
from cbhf.encoding.embedding.networks import thread_count

hub = pytest.importorskip("huggingface_hub")
TEXTS = ["I lost my card", "Why was I charged twice?", "", "I lost my card", "word " * 2000]


@pytest.fixture(scope="module")
def model():
    model = EmbeddingModel(DEFAULT_MODEL)
    try:
        model.embed(["a"])
    except OSError as error:
        pytest.skip(str(error))
    return model


@pytest.fixture
def folder(model, tmp_path):
    """A folder that holds the default model's weights under the usual name."""
    source, folder = model._pipeline.folder, tmp_path / "model"
    folder.mkdir()
    for name in ("tokenizer.json", "config.json"):
        shutil.copy(source / name, folder)
    shutil.copy(model._pipeline.weights, folder / "model.onnx")
    return folder


def write(path, settings):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(settings))


def test_vectors_have_unit_length_whatever_their_batch(model):
    vectors = model.embed(TEXTS)
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), [1, 1, 0, 1, 1], atol=1e-5)
    np.testing.assert_allclose(vectors, [model.embed([text])[0] for text in TEXTS], atol=1e-6)
    assert model.embed([]).shape == (0, 384)


def test_vectors_that_the_caller_has_are_not_computed_again(model):
    own = EmbeddingModel(DEFAULT_MODEL)
    own.known[TEXTS[0]] = np.ones(384, np.float32)
    np.testing.assert_array_equal(own.embed(TEXTS[:2]), [np.ones(384), model.embed(TEXTS[1:2])[0]])
    assert pickle.loads(pickle.dumps(own)).known == {}


@pytest.mark.parametrize(("given", "threads"), [("1", 1), ("12", 12), ("0", 3), ("", 3), ("x", 3)])
def test_threads_follow_the_usual_variable_or_else_the_usable_cores(monkeypatch, given, threads):
    monkeypatch.setattr("joblib.cpu_count", lambda: 3)
    monkeypatch.setenv("OMP_NUM_THREADS", given)
    assert thread_count() == threads


def test_threads_that_start_together_share_one_copy_of_the_model(folder):
    pipeline = EmbeddingModel(str(folder))._pipeline
    with ThreadPoolExecutor(4) as threads:
        assert len(set(threads.map(load, [pipeline] * 4))) == 1


def test_a_long_job_shows_progress_on_a_terminal_alone(model, monkeypatch, capsys):
    monkeypatch.setattr("cbhf.encoding.embedding.embedder._QUIET_TEXTS", 1)
    for terminal in (False, True):
        monkeypatch.setenv("TTY_COMPATIBLE", str(int(terminal)))
        monkeypatch.setenv("TERM", "xterm")
        model.embed(TEXTS[:2])
        assert ("Embedding" in capsys.readouterr().err) == terminal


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


def test_a_saved_bandit_embeds_live_rows_as_the_table_was(model, tmp_path):
    rows = [{"text": text, "n": 1.5, "label": f"a{len(text)}"} for text in TEXTS[:4]]
    data = cbhf.read(rows, embed=True)
    assert data.features.shape[1] == 2**20 + 384
    cbhf.Bandit(data.actions).fit(data).save(tmp_path / "b.cbhf")
    bandit = cbhf.Bandit.load(tmp_path / "b.cbhf")
    assert bandit.contexts.embedding.revision == model._pipeline.folder.name
    assert abs(bandit.contexts.encode(rows) - data.features).max() < 1e-4
    expected = bandit.assess(data.features).scores
    np.testing.assert_allclose([bandit.scores(row) for row in rows], expected, atol=1e-4)
    assert pickle.loads(pickle.dumps(data.encoder)) == data.encoder


@pytest.mark.parametrize("change", ["weights", "pooling"])
def test_a_saved_bandit_refuses_a_model_that_has_changed(folder, change):
    saved = cbhf.Bandit(["lost card", "invoice"], embed=folder).to_bytes()
    assert cbhf.Bandit.from_bytes(saved).best("send me the invoice") == "invoice"
    if change == "weights":
        weights = bytearray((folder / "model.onnx").read_bytes())
        weights[len(weights) // 2] ^= 1
        (folder / "model.onnx").write_bytes(weights)
    else:
        write(folder / "1_Pooling/config.json", {"pooling_mode_max_tokens": True})
    with pytest.raises(ValueError, match="has changed since this bandit learned with it"):
        cbhf.Bandit.from_bytes(saved).decide("the bill is wrong")


def test_an_encoder_of_version_1_keeps_the_vectors_that_it_learned_from(folder):
    by_mean = Contexts(folder).encode(TEXTS[:1])
    write(folder / "1_Pooling/config.json", {"pooling_mode_max_tokens": True})
    head = json.dumps({"version": 1, "model": str(folder)}).encode()
    old = Contexts.restore(head + b"\n" + Contexts().core.to_bytes())
    for encoder in (old, Contexts.restore(old.state())):
        assert (encoder.encode(TEXTS[:1]) != by_mean).nnz == 0
    assert (Contexts(folder).encode(TEXTS[:1]) != by_mean).nnz > 0


@pytest.mark.parametrize(
    "text", ["我的iPhone坏了", "فقدت بطاقتي", "я потерял карту", "カードをなくした", "บัตรหาย"]
)
def test_a_script_that_the_model_lacks_adds_nothing_to_the_words(model, text):
    with pytest.warns(UnknownScriptWarning, match="multilingual"):
        rows = Contexts(True).encode([text])
    words = Contexts().encode([text])
    assert (rows.indices.tolist(), rows.sum()) == (words.indices.tolist(), words.sum())


def test_accents_emoji_and_a_few_foreign_letters_are_still_embedded(model):
    texts = ["Où est ma carte ?", "thanks 😀😀😀", "I was charged twice in 北京"]
    np.testing.assert_allclose(np.linalg.norm(model.embed(texts), axis=1), 1, atol=1e-5)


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

    with monkeypatch.context() as patch:
        patch.setattr(Embedder, "_vectors", lambda *_: pytest.fail("a text was embedded again"))
        assert (cbhf.read(rows, embed=True).features != first.features).nnz == 0
    file.write_bytes(b"damaged")
    assert (cbhf.read(rows, embed=True).features != first.features).nnz == 0


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("modules.json", [{"type": "sentence_transformers.models.CNN", "path": "1"}], "CNN"),
        ("modules.json", [{"type": "sentence_transformers.Pooling", "path": "1"}], "lacks 1/conf"),
        ("1_Pooling/config.json", {"pooling_mode": "median"}, "the pooling median"),
        ("tokenizer_config.json", {"truncation_side": "left"}, "truncation_side"),
        ("config_sentence_transformers.json", {"model_type": "CrossEncoder"}, "CrossEncoder"),
    ],
)
def test_a_setting_that_is_not_understood_is_refused_by_name(folder, name, settings, message):
    write(folder / name, settings)
    with pytest.raises(ValueError, match=message):
        Contexts(folder).encode(["text"])


def test_a_folder_that_is_no_model_is_refused_with_what_it_lacks(folder, tmp_path):
    def refused(message):
        with pytest.raises(ValueError, match=message):
            Contexts(folder).encode(["text"])

    with pytest.raises(FileNotFoundError, match="does not exist"):
        Contexts(tmp_path / "absent").encode(["text"])
    (folder / "model.onnx").write_bytes(b"cut")
    refused("cannot be loaded")
    (folder / "model.onnx").rename(folder / "model.safetensors")
    refused("cannot be loaded")
    write(folder / "config.json", {"model_type": "mpnet"})
    refused("no ONNX export.*mpnet")
    (folder / "tokenizer.json").unlink()
    refused(r"needs tokenizer\.json")


def test_files_that_another_library_left_out_of_the_cache_are_fetched(folder, monkeypatch):
    remote = {"1_Pooling/config.json": {"pooling_mode_max_tokens": True}}
    listed = ["config.json", "tokenizer.json", "model.onnx", *remote]

    def download(repository, name, revision):
        if name in remote:
            write(folder / name, remote[name])
        return folder / name

    def offline(repository, revision):
        raise ConnectionError("no route")

    monkeypatch.setattr(hub, "try_to_load_from_cache", lambda _, name, revision: f"{folder}/{name}")
    monkeypatch.setattr(hub, "hf_hub_download", download)
    monkeypatch.setattr(hub, "list_repo_files", offline)
    with pytest.raises(OSError, match=r"our/model cannot be downloaded \(no route\).*folder"):
        EmbeddingModel("our/model").embed(["text"])
    monkeypatch.setattr(hub, "list_repo_files", lambda repository, revision: listed)
    assert EmbeddingModel("our/model")._pipeline.pooling == ("max",)


def test_a_missing_extra_is_named(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    with pytest.raises(MissingExtraError, match='"text"'):
        Contexts(folder).encode(["text"])


def test_a_bandit_is_not_fitted_further_on_the_vectors_of_another_model(folder):
    rows = {"text": TEXTS[:2], "label": ["a", "b"]}
    bandit = cbhf.Bandit(["a", "b"], embed=folder)
    write(folder / "1_Pooling/config.json", {"pooling_mode_max_tokens": True})
    with pytest.raises(ValueError, match="read the data with the same"):
        bandit.fit(cbhf.read(rows, embed=folder))
