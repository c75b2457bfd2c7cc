import gzip

import pytest


@pytest.fixture
def file(tmp_path):
    def write(text, name="log.csv"):
        content = text.encode()
        (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
        return tmp_path / name

    return write
