"""A model's files from the Hugging Face hub. The name of a folder of its cache is the commit."""

from functools import lru_cache
from pathlib import Path, PurePosixPath

from cbhf._support.extras import needs
from cbhf.encoding.embedding.pipeline import external_data, has_all_modules, weight_names

_SETTINGS = {
    "config.json",
    "config_sentence_transformers.json",
    "modules.json",
    "sentence_bert_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
}


def cached(repository: str, revision: str | None, quantised: bool) -> Path | None:
    """The model's folder in the cache, if it has the tokenizer and the weights."""
    with needs("text"):
        from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(repository, "tokenizer.json", revision=revision)
    if not isinstance(found, str):
        return None
    folder = Path(found).parent
    return folder if any((folder / name).is_file() for name in weight_names(quantised)) else None


def download(repository: str, revision: str | None, quantised: bool) -> Path:
    """The model's folder, after fetching the files that the cache lacks.

    Raises:
        OSError: The hub does not give the model, and the cache does not hold all of it.
    """
    try:
        return _download(repository, revision, quantised)
    except Exception as error:  # The hub's errors are those of whichever HTTP client it uses.
        if (folder := cached(repository, revision, quantised)) and has_all_modules(folder):
            return folder
        cause = str(error).strip().partition("\n")[0]
        raise OSError(
            f"embed: the model {repository} cannot be downloaded ({cause}). Check its name, or "
            "give a folder that holds it"
        ) from None


@lru_cache
def _download(repository: str, revision: str | None, quantised: bool) -> Path:
    from huggingface_hub import hf_hub_download, list_repo_files

    def fetch(name: str) -> Path:
        return Path(hf_hub_download(repository, name, revision=revision))

    listed = list_repo_files(repository, revision=revision)
    for path in map(PurePosixPath, listed):
        if path.name in _SETTINGS or path.match("*_Dense/model.safetensors"):
            fetch(str(path))
    # The weights come last, so that an interrupted download does not look whole.
    for name in [name for name in weight_names(quantised) if name in listed][:1]:
        folder = PurePosixPath(name).parent
        beside = [path.name for path in map(PurePosixPath, listed) if path.parent == folder]
        for data in external_data(fetch(name), beside):
            fetch(str(folder / data))
    return fetch("config.json").parent
