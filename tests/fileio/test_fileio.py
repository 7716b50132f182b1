import json
import os

import pytest

from pmuscan.errors import InputError
from pmuscan.fileio.atomic import atomic_file, check_spares
from pmuscan.fileio.documents import load_document
from pmuscan.fileio.files import DiskFiles, MemoryFiles, read_file
from pmuscan.fileio.jsontext import json_pieces, json_text


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (path := tmp_path / "out").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_file(str(path), overwrite=True) as output:
        output.write(b"new")
        raise KeyboardInterrupt
    assert (path.read_text(), os.listdir(tmp_path)) == ("old", ["out"])


def test_a_replaced_file_keeps_its_mode_and_its_link(tmp_path):
    (path := tmp_path / "out").touch(0o640)
    (link := tmp_path / "link").symlink_to(path)
    with pytest.raises(InputError, match="already exists"), atomic_file(str(link), overwrite=False):
        pass
    with atomic_file(str(link), overwrite=True) as output:
        output.write(b"new")
    assert (path.read_text(), path.stat().st_mode & 0o777, link.is_symlink()) == ("new", 0o640, True)


def test_an_output_may_not_lie_in_an_input_but_may_share_the_start_of_its_name(tmp_path):
    (folder := tmp_path / "in").mkdir()
    (inside := folder / "a").touch()
    (beside := tmp_path / "in2").touch()
    check_spares(str(beside), [str(folder)])
    for output, source in (inside, folder), (folder, inside):
        with pytest.raises(InputError, match="overlaps the input"):
            check_spares(str(output), [str(source)])


def test_files_in_memory_read_as_those_on_disk(tmp_path):
    contents = {"a/b": b"12", "a/.hidden": b"", "c": b"3"}
    for path, data in contents.items():
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_bytes(data)
    for files in MemoryFiles("m", contents), DiskFiles(str(tmp_path)):
        assert (list(files.walk()), files.read("a/b", 2), files.read("d", 2)) == (["a/b", "c"], b"12", None)
        with pytest.raises(OSError, match="larger than the limit"):
            files.read("a/b", 1)


def test_a_fifo_is_refused_without_waiting(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    with pytest.raises(OSError, match="not a regular file"):
        read_file(str(tmp_path / "fifo"), 10)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(("name", "text"), [("a.yaml", "a:\r\n  b: 0x030"), ("a.json", '{"a": {\r\n"b": "0x030"}}')])
def test_a_value_stays_as_typed_and_knows_its_line(name, text, encoding):
    value = load_document(text.encode(encoding), name, InputError).fields(["a"])["a"].fields(["b"])["b"]
    assert (value.text(), value.key, value.line) == ("0x030", "a > b", 2)


@pytest.mark.parametrize("count", [0, 1, 64, 65])
def test_json_in_pieces_is_the_same_text(count):
    rows = [{"n": n} for n in range(count)]
    assert "".join(json_pieces(rows)) == json_text(rows) and json.loads(json_text(rows)) == rows
