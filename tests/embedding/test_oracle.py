"""Our vectors against those of sentence-transformers, for small models with random weights."""

import json

import numpy as np
import pytest

from cbhf.encoding.embedding import DEFAULT_MODEL, EmbeddingModel

st = pytest.importorskip("sentence_transformers")
torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
from sentence_transformers.base.modules import Dense, Normalize, Transformer  # noqa: E402
from sentence_transformers.sentence_transformer.modules import Pooling  # noqa: E402

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "my", "card", "Card", "is", "lost", "query"]
TEXTS = ["my Card is lost", "card", " is my bill lost ", "my card is lost " * 20]
WIDTH = 8


def saved(folder, *modules, dtype="float32", max_length=64, **options):
    """Save a model with these modules after its BERT, and give the folder."""
    torch.manual_seed(0)
    sizes = {"hidden_size": WIDTH, "intermediate_size": 16, "max_position_embeddings": 64}
    config = transformers.BertConfig(
        vocab_size=len(WORDS), num_hidden_layers=2, num_attention_heads=2, **sizes
    )
    config.initializer_range = 0.5
    transformers.BertModel(config).save_pretrained(folder / "bert")
    vocabulary = {word: number for number, word in enumerate(WORDS)}
    tokenizer = transformers.BertTokenizer(
        vocab=vocabulary, do_lower_case=False, model_max_length=max_length
    )
    tokenizer.save_pretrained(folder / "bert")
    if not modules:
        return folder / "bert"
    model = st.SentenceTransformer(modules=[Transformer(str(folder / "bert")), *modules], **options)
    model.to(getattr(torch, dtype)).save(str(folder / "model"), create_model_card=False)
    return folder / "model"


def check(folder):
    theirs = st.SentenceTransformer(str(folder), model_kwargs={"dtype": torch.float32}).float()
    expected = theirs.encode(TEXTS, normalize_embeddings=True)
    np.testing.assert_allclose(EmbeddingModel(str(folder)).embed(TEXTS), expected, atol=1e-5)


@pytest.mark.parametrize("mode", [*Pooling.POOLING_MODES, Pooling.POOLING_MODES])
@pytest.mark.parametrize("prompt", [None, "pooled", "not pooled"])
def test_each_pooling_with_and_without_a_prompt(tmp_path, mode, prompt):
    options = {"prompts": {"q": "query is "}, "default_prompt_name": "q"} if prompt else {}
    check(saved(tmp_path, Pooling(WIDTH, mode, include_prompt=prompt != "not pooled"), **options))


@pytest.mark.parametrize("activation", ["Tanh", "Identity", "ReLU", "Sigmoid"])
def test_dense_and_normalising_modules(tmp_path, activation):
    torch.manual_seed(0)
    first = Dense(WIDTH, 6, activation_function=getattr(torch.nn, activation)())
    modules = Pooling(WIDTH), Normalize(), first, Dense(6, 5, bias=False)
    check(saved(tmp_path, *modules, truncate_dim=4))


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_weights_of_half_precision(tmp_path, dtype):
    check(saved(tmp_path, Pooling(WIDTH), dtype=dtype))


@pytest.mark.parametrize("max_length", [9, int(1e30)])
def test_a_plain_bert_is_cut_at_the_limit_of_its_tokenizer_or_network(tmp_path, max_length):
    check(saved(tmp_path, max_length=max_length))


def test_settings_in_their_older_form(tmp_path):
    folder = saved(tmp_path, Pooling(WIDTH))
    flags = {"pooling_mode_mean_tokens": True, "pooling_mode_cls_token": True}
    pooling = {"word_embedding_dimension": WIDTH, **flags}
    (folder / "1_Pooling/config.json").write_text(json.dumps(pooling))
    settings = {"max_seq_length": 12, "do_lower_case": True}
    (folder / "sentence_bert_config.json").write_text(json.dumps(settings))
    check(folder)


def test_the_default_model_and_its_original():
    texts = ["Why was I charged twice?", "I lost my card in Zürich. " * 60]
    try:
        expected = st.SentenceTransformer("all-MiniLM-L6-v2").encode(texts)
    except OSError as error:
        pytest.skip(str(error))
    np.testing.assert_allclose(EmbeddingModel("all-MiniLM-L6-v2").embed(texts), expected, atol=1e-5)
    assert np.vecdot(EmbeddingModel(DEFAULT_MODEL).embed(texts), expected).min() > 0.97
