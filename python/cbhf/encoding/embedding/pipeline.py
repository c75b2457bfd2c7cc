"""What a model's folder says to compute, in the layout that sentence-transformers writes.

A text gets the prompt in front, is cut into tokens, and goes through the network. The tokens'
vectors are pooled into one, which then goes through any further layers. A setting that is not
understood is refused by name, since ignoring it would give other vectors.
"""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

_POOLING_FLAGS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
"""The older way to state the pooling. The results of several are joined in this order."""
_ACTIVATIONS = ("Identity", "Tanh", "ReLU", "Sigmoid")
_USUAL_MAX_TOKENS = 512
_LEGACY_MAX_TOKENS = 256
_MAX_GRAPH_BYTES = 20 << 20
"""An ONNX file larger than this holds its own weights."""


@dataclass(frozen=True)
class Layer:
    """A step after the pooling: activation(W x + b), or with no weights, x / ‖x‖."""

    weights: Path | None = None
    activation: str = "Normalize"


@dataclass(frozen=True)
class Pipeline:
    """The steps from a text to its vector.

    Attributes:
        folder: Holds tokenizer.json and config.json.
        weights: The network, as ONNX or as the safetensors of a BERT.
        max_tokens: Of a longer text, only the start is embedded.
        pooling: The names of the ways to pool, whose results are joined.
        prompt: Is put in front of every text.
        pools_prompt: Whether the prompt's tokens count in the pooling.
        lower_case: Whether the text is put in lower case first.
        layers: The steps after the pooling.
        max_width: The vector is cut to this many values.
        skips_unknown_scripts: Whether a text in a script that the model lacks gets no vector.
    """

    folder: Path
    weights: Path
    max_tokens: int
    pooling: tuple[str, ...] = ("mean",)
    prompt: str = ""
    pools_prompt: bool = True
    lower_case: bool = False
    layers: tuple[Layer, ...] = ()
    max_width: int | None = None
    skips_unknown_scripts: bool = True
    file_hashes: tuple[str, ...] = field(default=(), repr=False)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that determines the vectors, wherever the folder lies."""
        activations = [layer.activation for layer in self.layers]
        text_settings = [self.max_tokens, self.prompt, self.lower_case]
        vector_settings = [self.pooling, self.pools_prompt, activations, self.max_width]
        described = json.dumps([self.file_hashes, text_settings, vector_settings])
        return hashlib.sha256(described.encode()).hexdigest()[:32]


def weight_names(quantised: bool) -> list[str]:
    """Where a model's weights may lie in its folder, in the order of preference."""
    if quantised:
        return ["onnx/model_quantized.onnx", "model_quantized.onnx"]
    return ["onnx/model.onnx", "model.onnx", "model.safetensors"]


def read_pipeline(folder: Path, quantised: bool, max_tokens: int | None, legacy: bool) -> Pipeline:
    """Read a model's settings. `max_tokens` overrides its own; for `legacy`, see EmbeddingModel."""
    names = weight_names(quantised)
    weights = next((folder / name for name in names if (folder / name).is_file()), None)
    if weights is None or not (folder / "tokenizer.json").is_file():
        raise ValueError(f"embed: {folder} needs tokenizer.json, and one of {', '.join(names)}")
    if legacy:
        pipeline = _legacy_pipeline(folder, weights)
    else:
        pipeline = _with_modules(_text_steps(folder, weights, max_tokens))
    data = external_data(weights, sorted(path.name for path in weights.parent.iterdir()))
    files = [folder / "tokenizer.json", weights, *(weights.parent / name for name in data)]
    files += [layer.weights for layer in pipeline.layers if layer.weights]
    hashes = (_file_hash(path, (stat := path.stat()).st_size, stat.st_ctime_ns) for path in files)
    return replace(pipeline, file_hashes=tuple(hashes))


def read_json(path: Path) -> Any:
    """The content of a file of settings, or no settings if it does not exist."""
    try:
        return json.loads(path.read_bytes()) if path.is_file() else {}
    except ValueError as error:
        raise ValueError(f"embed: {path} is not valid JSON ({error})") from None


def has_all_modules(folder: Path) -> bool:
    """Whether the folder lists its modules, and holds the settings of each."""
    modules = read_json(folder / "modules.json")
    needed = [folder / one["path"] / "config.json" for one in modules if _kind(one) != "Normalize"]
    return bool(modules) and all(map(Path.is_file, [*needed, folder / "sentence_bert_config.json"]))


def external_data(weights: Path, names_beside: Iterable[str]) -> list[str]:
    """Of the files beside an ONNX graph, those that it names as holding its weights."""
    if weights.suffix != ".onnx" or weights.stat().st_size > _MAX_GRAPH_BYTES:
        return [name for name in names_beside if name == f"{weights.name}_data"]
    graph = weights.read_bytes()
    # In the graph's encoding, a file's name follows the key "location" and a byte for its length.
    return [
        name
        for name in names_beside
        if b"location\x12%c%s" % (len(name.encode()) % 128, name.encode()) in graph
    ]


def _text_steps(folder: Path, weights: Path, max_tokens: int | None) -> Pipeline:
    """The pipeline with the settings that apply before the network, and the default pooling."""
    network = read_json(folder / "config.json")
    tokenizer = read_json(folder / "tokenizer_config.json")
    transformer = read_json(folder / "sentence_bert_config.json")
    model = read_json(folder / "config_sentence_transformers.json")
    if model.get("model_type", "SentenceTransformer") != "SentenceTransformer":
        raise _unsupported(folder, f"is a {model['model_type']}")
    if tokenizer.get("truncation_side") == "left":
        raise _unsupported(folder, "has truncation_side left")
    for setting in ("processing_kwargs", "query_length", "document_length"):
        if transformer.get(setting):
            raise _unsupported(folder, f"has the setting {setting}")
    # A tokenizer with no limit states a huge one, and a network with none states −1.
    limits = tokenizer.get("model_max_length"), network.get("max_position_embeddings")
    stated = [int(limit) for limit in limits if limit and 0 < limit < 1e9]
    limit = transformer.get("max_seq_length") or min(stated, default=_USUAL_MAX_TOKENS)
    architecture = (network.get("architectures") or [""])[0]
    is_causal = architecture.endswith("ForCausalLM") and network.get("is_causal", True)
    return Pipeline(
        folder,
        weights,
        max_tokens or limit,
        pooling=("lasttoken" if is_causal else "mean",),
        prompt=(model.get("prompts") or {}).get(model.get("default_prompt_name")) or "",
        lower_case=bool(transformer.get("do_lower_case")),
        max_width=model.get("truncate_dim"),
    )


def _with_modules(pipeline: Pipeline) -> Pipeline:
    """The pipeline with the pooling and the layers that modules.json lists."""
    folder = pipeline.folder
    modules = read_json(folder / "modules.json")
    if not modules and (folder / "1_Pooling").is_dir():
        modules = [{"type": "Pooling", "path": "1_Pooling"}]
    for module in modules:
        kind, path = _kind(module), folder / module["path"]
        settings = read_json(path / "config.json")
        if kind in ("Pooling", "Dense") and not settings:
            raise ValueError(f"embed: {folder} lacks {module['path']}/config.json")
        if kind == "Pooling":
            pools_prompt = settings.get("include_prompt", True)
            pipeline = replace(
                pipeline, pooling=_pooling(path, settings), pools_prompt=pools_prompt
            )
        elif kind in ("Dense", "Normalize"):
            layer = _dense(path, settings) if kind == "Dense" else Layer()
            pipeline = replace(pipeline, layers=(*pipeline.layers, layer))
        elif kind != "Dropout" and (kind, path) != ("Transformer", folder):
            raise _unsupported(folder, f"has the module {module['type']}")
    return pipeline


def _kind(module: dict[str, str]) -> str:
    """The class of one of sentence-transformers' modules, or the full name of another's."""
    name = module["type"]
    return name.rpartition(".")[2] if name.startswith("sentence_transformers.") else name


def _pooling(path: Path, settings: dict[str, Any]) -> tuple[str, ...]:
    flagged = [mode for flag, mode in _POOLING_FLAGS.items() if settings.get(flag)]
    stated = settings.get("pooling_mode") or flagged or "mean"
    modes = (stated,) if isinstance(stated, str) else tuple(stated)
    if unknown := set(modes) - set(_POOLING_FLAGS.values()):
        raise _unsupported(path, f"has the pooling {unknown.pop()}")
    return modes


def _dense(path: Path, settings: dict[str, Any]) -> Layer:
    activation = settings.get("activation_function", "Tanh").rpartition(".")[2]
    if activation not in _ACTIVATIONS:
        raise _unsupported(path, f"is a Dense module with the activation {activation}")
    if settings.get("use_residual"):
        raise _unsupported(path, "is a Dense module with use_residual")
    for key in ("module_input_name", "module_output_name"):
        if settings.get(key) not in (None, "sentence_embedding"):
            raise _unsupported(path, f"is a Dense module for {settings[key]}")
    if not (path / "model.safetensors").is_file():
        raise _unsupported(path, "is a Dense module without model.safetensors")
    return Layer(path / "model.safetensors", activation)


def _legacy_pipeline(folder: Path, weights: Path) -> Pipeline:
    """The pipeline as cbhf 0.2 read it."""
    limit = read_json(folder / "sentence_bert_config.json").get("max_seq_length")
    pooling = read_json(folder / "1_Pooling/config.json")
    is_first = pooling.get("pooling_mode_cls_token") or pooling.get("pooling_mode") == "cls"
    modes = ("cls" if is_first else "mean",)
    return Pipeline(
        folder, weights, limit or _LEGACY_MAX_TOKENS, modes, skips_unknown_scripts=False
    )


def _unsupported(path: Path, what: str) -> ValueError:
    return ValueError(f"embed: {path} {what}, which is not supported. Choose another model")


@lru_cache
def _file_hash(path: Path, size: int, changed_at: int) -> str:
    """The last two arguments are part of the cache's key, so that a changed file is read again."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
