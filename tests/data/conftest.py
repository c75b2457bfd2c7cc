import pytest


@pytest.fixture
def saved(tmp_path):
    def save(text, name="rows.txt"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return save
