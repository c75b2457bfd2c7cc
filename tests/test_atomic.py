import os

import pytest

from cbhf._support.atomic import replacing

posix = pytest.mark.skipif(os.name != "posix", reason="it needs POSIX files")


def write(path):
    with replacing(path) as draft:
        draft.write_text("new")


@posix
@pytest.mark.parametrize("mode", [0o600, 0o666, 0o444])
def test_a_replaced_file_keeps_its_permissions(tmp_path, mode):
    (path := tmp_path / "file").touch()
    path.chmod(mode)
    write(path)
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", mode)


@posix
def test_what_is_no_plain_file_is_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    for path in (pipe, tmp_path):
        with pytest.raises(OSError, match="not a file"):
            write(path)
    assert pipe.is_fifo()


@posix
def test_the_longest_name_can_be_written(tmp_path):
    write(path := tmp_path / ("x" * 255))
    assert path.read_text() == "new"
