"""Users' text stays text: in a terminal, in a pipe, in a command to copy, and in any locale."""

import csv
import io
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import relatum

EVERY_TAIL = ("--head", "Port, North", "--relation", "to", "--known", "--top", "all")


@pytest.mark.parametrize("drawn_cells", [4000, 0])
@pytest.mark.parametrize("args", [("predict", *EVERY_TAIL), ("vectors",)])
def test_a_terminal_shows_names_literally(cli, odd_folder, monkeypatch, args, drawn_cells):
    monkeypatch.setattr("relatum.cli.printing.DRAWN_CELLS", drawn_cells)
    shown = cli(args[0], odd_folder, *args[1:], terminal=True).out
    for name in ("[red]alert[/red]", "[/closed]", ":smile:", r"two\nlines", r"\x1b]0;title\x07\x1b[2J", "=1+1", "東京"):
        assert name in shown
    assert "\x1b" not in shown


def test_json_holds_exact_names(cli, odd_folder, odd_names):
    assert sorted(row["tail"] for row in cli("predict", odd_folder, *EVERY_TAIL, "--json").json) == sorted(odd_names)
    for name in odd_names:
        assert cli("predict", odd_folder, f"--head={name}", "--relation==[b]", "--json").json[0]["head"] == name


def test_a_pipe_gets_tsv_in_which_no_name_is_a_formula(cli, odd_folder, odd_names):
    ran = cli("predict", odd_folder, *EVERY_TAIL)
    tails = {row["tail"] for row in csv.DictReader(io.StringIO(ran.out), delimiter="\t")}
    assert tails - set(odd_names) == {"'=1+1", "'@home", "'-flag"}
    assert "--exact-names" in ran.err


@pytest.mark.parametrize("file", ["p.tsv", "p.csv", "p.parquet"])
def test_written_predictions_can_be_scored_again(cli, odd_folder, file):
    cli("predict", odd_folder, *EVERY_TAIL, "--out", file, "--exact-names")
    expected = cli("predict", odd_folder, *EVERY_TAIL, "--json").json
    assert {row.pop("probability") for row in expected} == {None}  # The ring has no validation triples.
    assert cli("score", odd_folder, file, "--json").json == [pytest.approx(row, abs=1e-4) for row in expected]


def test_errors_hold_no_control_characters(cli, odd_folder):
    assert r"\x1b]0;title" in cli("vectors", odd_folder, "title").error
    assert "\x1b" not in cli("vectors", "\x1b[2J").error


@pytest.mark.parametrize("head", ["-it's $(pwd)", "[/b] \\"])
def test_the_next_command_is_quoted_for_a_shell(cli, head):
    with Path("facts.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("\x1b[2J", "r", "x"), (head, "r", "x")])
    out = cli("train", "facts.csv", "--dim", 4, "--epochs", 1).out
    assert "\x1b" not in out
    command = shlex.split(out.splitlines()[-1].removeprefix("Next: relatum"))
    assert cli(*command, "--json").json[0]["head"] == head


IN_ASCII = """
import os, sys
from relatum.cli import main
folder = os.fsdecode("mod\\xe8le".encode())
for args in (
    ["train", "facts.tsv", "--dim", "4", "--epochs", "1", "--out", folder],
    ["score", folder, "facts.tsv"],
    ["export", folder, "v.npy"],
    ["export", folder, "v.txt"],
):
    assert main(args) == 0
assert main(["vectors", folder, folder]) == 1
"""


def test_an_ascii_locale_loses_nothing(spawn, tmp_path):
    (tmp_path / "facts.tsv").write_text("Zoë\tvisits\t東京\n", encoding="utf-8")
    ran = spawn("-c", IN_ASCII, LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0")
    assert ran.status == 0, ran.err
    assert "Zoë\tvisits\t東京\t" in ran.out
    assert (tmp_path / "v.names.json").read_text(encoding="utf-8") == '["Zoë", "東京"]\n'
    assert relatum.load(tmp_path / "modèle").entities == ["Zoë", "東京"]


def test_a_reader_that_has_had_enough_is_no_error(synthetic_folder):
    command = [sys.executable, "-m", "relatum", "vectors", synthetic_folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.read(9) == b"name\tre_0"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)
