import csv
import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import cymeans.study
from cymeans.cli import main

NAMES = ["name", "cluster", "it's, high", "-low\x1b[31m", "=温度"]
CELLS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "two\nlines", "-$12.5", "007"]


@pytest.fixture(autouse=True)
def rows(tmp_path, monkeypatch):
    """The rows of in.csv, in a folder of its own."""
    monkeypatch.chdir(tmp_path)
    X = np.random.default_rng(0).normal(size=(42, 3))
    X[:14] -= 9
    rows = [[CELLS[n % 7], "mine", *(f"{value:.2f}" for value in row)] for n, row in enumerate(X)]
    rows[20][2] = ""
    with open("in.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([NAMES, *rows])
    return rows


@pytest.fixture
def run(capsys):
    def run(*arguments):
        try:
            status = main(arguments)
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


def python(code, **streams):
    return subprocess.run([sys.executable, *code], stderr=subprocess.PIPE, text=True, **streams)


def test_the_summary_gives_the_verdict_and_what_was_left_out(run):
    status, out, err = run("in.csv")
    assert (status, err) == (0, "")
    assert out.startswith("2 well-separated clusters.")
    assert "Used 41 of 42 rows" in out
    assert "1 row with no value for it's, high (1) (line 25)" in out
    assert "\x1b" not in out
    assert run("in.csv")[1] == out


def test_labels_keep_every_cell_and_defuse_formulas(run, rows):
    assert run("in.csv", "--labels", "out.csv", "--report", "out.html", "--max-k", "2")[0] == 0
    with open("out.csv", newline="", encoding="utf-8-sig") as file:
        header, *written = csv.reader(file)
    assert header == [*NAMES[:3], "'" + NAMES[3], "'" + NAMES[4], "cluster_2"]
    assert [row[0] for row in written[:7]] == ["'" + cell for cell in CELLS[:4]] + CELLS[4:]
    assert [row[1:5] for row in written] == [row[1:] for row in rows]
    assert [int(row[5]) for row in written] == [1] * 14 + [0] * 6 + [-1] + [0] * 21
    assert sorted(os.listdir()) == ["in.csv", "out.csv", "out.html"]


def test_labels_keep_the_separator_and_decimal_commas(run):
    lines = ["a;b", "-1,5;2,0", "-1,25;2,5", "-1,0;2,25", "7,5;9,0", "7,25;9,5"]
    Path("in.csv").write_text("\n".join(lines))
    run("in.csv", "--labels", "out.csv")
    ends = ["cluster", 0, 0, 0, 1, 1]
    expected = [f"{line};{end}" for line, end in zip(lines, ends, strict=True)]
    assert Path("out.csv").read_text().splitlines() == expected


def test_keep_codes_takes_columns_as_the_other_options_do(run):
    rows = [f"{n % 5},{n * n % 7},{n**3 % 11}" for n in range(12)]
    Path("in.csv").write_text("\n".join(["a,b,c", *rows, "-999,-999,1", "1,1,-999"]))
    decisions = json.loads(run("in.csv", "--keep-codes", "a,B", "--json")[1])["decisions"]
    assert [each["column"] for each in decisions if "read as missing" in each["reason"]] == ["c"]


def test_the_command_in_the_json_reproduces_it(run):
    os.rename("in.csv", "-my $file.csv")
    options = [
        "-k",
        "3",
        "--max-k",
        "2",
        "--no-scale",
        "--seed",
        "7",
        "--na",
        "-99",
        "--header",
        "1",
    ]
    options += ["--columns", NAMES[2], f"--columns={NAMES[3]},{NAMES[4]}", "--log", NAMES[2]]
    options += ["--limit", f"{NAMES[4]}=-9.5:", "--labels", "out.csv"]
    result = json.loads(run("--json", *options, "--", "-my $file.csv")[1])
    assert (result["k"], result["columns"]) == (3, NAMES[2:])
    assert result["rows_used"] < 41
    assert json.loads(run(*shlex.split(result["command"])[1:], "--json")[1]) == result


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--labels", "./in.csv"], "it is the input"),
        (["--report", "soft.csv"], "it is the input"),
        (["--labels", "hard.csv"], "it is the input"),
        (["--labels", "out", "--report", "./out"], "two outputs"),
        (["--labels", "absent/out.csv"], "folder does not exist"),
        (["--labels", "out.XLSX"], "labels are CSV"),
        (["--report", ""], "not an ordinary file"),
        (["--report", "."], "not an ordinary file"),
    ],
)
@pytest.mark.skipif(os.name == "nt", reason="making links needs a privilege")
def test_a_bad_output_is_refused_before_the_work(run, monkeypatch, arguments, message):
    os.symlink("in.csv", "soft.csv")
    os.link("in.csv", "hard.csv")
    monkeypatch.setattr(cymeans.study, "analyze", None)
    status, _, err = run("in.csv", *arguments)
    assert status == 1
    assert message in err


def test_a_study_does_not_overwrite_its_input_from_another_folder(tmp_path, monkeypatch):
    study = cymeans.analyze("in.csv", max_k=2)
    monkeypatch.chdir(tmp_path.parent)
    with pytest.raises(ValueError, match="it is the input"):
        study.to_csv(tmp_path / "in.csv")


@pytest.mark.parametrize(
    ("failure", "status"), [(OSError(28, "Full"), 1), (KeyboardInterrupt, 130)]
)
def test_a_failed_write_leaves_the_old_files_and_no_new_ones(run, monkeypatch, failure, status):
    def fail(*paths):
        raise failure

    Path("old.csv").write_text("old")
    monkeypatch.setattr("cymeans.study.report.render", lambda study: "page")
    monkeypatch.setattr("shutil.copymode", fail)  # the second file's draft is open by then
    result = run("in.csv", "--max-k", "2", "--report", "new.html", "--labels", "old.csv")
    assert result == (status, "", "cymeans: old.csv: Full.\n" if status == 1 else "")
    assert (sorted(os.listdir()), Path("old.csv").read_text()) == (["in.csv", "old.csv"], "old")


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 2, "FILE"),
        (["in.csv", "--limit", "wind=60"], 2, "COLUMN=LOW:HIGH"),
        (["in.csv", "--header", "first"], 2, "line number"),
        (["absent\n.csv"], 1, "absent .csv"),
        (["in.csv", "--ignore", "nothing like it"], 1, "no column"),
        (["in.csv", "--columns", "name", "--json"], 1, "does not hold numbers"),
    ],
)
def test_an_error_is_one_line(run, arguments, status, message):
    result, out, err = run(*arguments)
    assert (result, out, err.count("\n")) == (status, "", 1)
    assert message in err


def test_without_the_extra_help_works_and_a_study_says_how_to_install_it():
    code = "import sys; sys.modules['pandas'] = None; from cymeans.cli import main; exit(main())"
    assert python(["-c", code, "--help"], stdout=subprocess.DEVNULL).returncode == 0
    done = python(["-c", code, "in.csv"])
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert 'pip install ".[study]"' in done.stderr


@pytest.mark.skipif(os.name == "nt", reason="Windows reports a closed pipe as another error")
def test_a_closed_pipe_ends_quietly_even_in_an_ascii_terminal():
    reader, writer = os.pipe()
    os.close(reader)
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    done = python(["-m", "cymeans", "in.csv", "--max-k", "2"], stdout=writer, env=environment)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, "")
