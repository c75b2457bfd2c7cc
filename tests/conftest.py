import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _own_embedding_cache(tmp_path_factory):
    os.environ["CBHF_EMBEDDING_CACHE"] = str(tmp_path_factory.mktemp("embeddings"))


@pytest.fixture(scope="session")
def shared():
    """Gives the path of a file of outside test data; skips without it, but fails in CI."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("CBHF_TEST_DATA", default))

    def find(name):
        path = folder / name
        if not path.exists():
            stop = pytest.fail if os.environ.get("CI") and folder.exists() else pytest.skip
            stop(f"{path} is missing: set CBHF_TEST_DATA to the folder of test data")
        return path

    return find
