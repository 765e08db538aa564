import json
import re
import shlex

import pytest

from neurosim.cli import main


@pytest.fixture
def inspect(tmp_path, capsys):
    def inspect(content, *flags):
        (tmp_path / "t.csv").write_bytes(content.encode("cp1252"))
        status = main(["inspect", str(tmp_path / "t.csv"), *flags])
        return status, *capsys.readouterr()

    return inspect


def test_json_output_lists_columns_and_notices(inspect):
    _, out, _ = inspect("id;dose;ward\n1;1,5;a\n2;-200;b\n3;2,5;a\n", "--json", "--missing", "-200")
    result = json.loads(out)
    assert result["rows"] == 3
    assert result["columns"] == [
        {"name": "id", "kind": "number", "role": "id", "missing": 0, "mean": 2},
        {"name": "dose", "kind": "number", "role": "input", "missing": 1, "mean": 2},
        {"name": "ward", "kind": "category", "role": "target", "missing": 0},
    ]
    assert any("1 missing cell" in notice for notice in result["notices"])


def test_text_output_reports_detected_format(inspect):
    _, out, err = inspect("Title\na;b\n1,5;2\n2,5;7\n")
    assert "separator semicolon, decimal comma and column names in row 2" in out
    assert "Title" in err


@pytest.mark.parametrize(
    "content",
    ["a;b\n1,234;1\n", "a,b\n01/02/2024,1\n", "a,b\n1,2\n3,4\n5 kg,6\n", "a,b\n1,2\n3\n4,5\n", "1,5\n2,5\n"],
)
def test_each_suggested_flag_resolves_the_ambiguous_format(inspect, content):
    status, _, err = inspect(content)
    assert status == 2
    for flags in re.search(r"add (.*)\.$", err)[1].split(" or "):
        assert inspect(content, *shlex.split(flags))[0] == 0


def test_legacy_encoding_requires_the_encoding_flag(inspect):
    assert inspect("größe\n1\n")[0] == 2
    assert "größe" in inspect("größe\n1\n", "--encoding", "cp1252")[1]
