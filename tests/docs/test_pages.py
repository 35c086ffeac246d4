"""Runs each page's code blocks in order, and compares what they print with what the page says."""

import doctest
import inspect
import io
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
import torch

from docs.sample_files import write_all
from support.command import run_command
from support.servers import Gateway

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
REMOTE_ROOTS = re.compile(r"s3://bucket|https://example\.com")
# These set up a machine, or run this suite.
SET_UP = {"git", "cd", "make", "pip"}
# Each loop would otherwise run for as long as real work does.
SHORTER = {"range(90)": "range(2)", "feedline bench ": "feedline bench --seconds 0 --no-torch "}


class Block(NamedTuple):
    language: str
    text: str
    line: int


def blocks_of(page):
    text = page.read_text(encoding="utf-8")
    return [
        Block(found[1], found[2], text.count("\n", 0, found.start(2)))
        for found in re.finditer(r"(?ms)^```([^\n]*)\n(.*?)^```", text)
    ]


def assert_matches(expected, printed):
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    is_same = doctest.OutputChecker().check_output(expected.strip(), printed.strip(), flags)
    assert is_same, f"the page says {expected!r}, and the code prints {printed!r}"


def run_python(block, page, names):
    """Checks each `print(...)  # expected`, and returns what the other calls have printed."""
    code = "\n" * block.line + block.text  # so that tracebacks have the page's line numbers
    expected = {
        number: found[1]
        for number, line in enumerate(code.split("\n"), 1)
        if (found := re.match(r" *print\(.*\)  # (.*)", line))
    }
    unreached, rest = set(expected), io.StringIO()

    def checked_print(*values, **options):
        line = inspect.currentframe().f_back.f_lineno
        out = io.StringIO() if line in expected else rest
        print(*values, **options, file=out)
        if line in expected:
            assert_matches(expected[line], out.getvalue())
            unreached.discard(line)

    names["print"] = checked_print
    exec(compile(code, str(page), "exec"), names)
    assert not unreached, "these lines have an expected output, and did not run"
    return rest.getvalue()


def run_shell(block, capsys):
    """Returns what the commands have printed."""
    printed = ""
    for line in block.text.splitlines():
        program, *arguments = shlex.split(line, comments=True)
        if program == "feedline":
            outcome = run_command(capsys, *arguments)
            assert outcome.code == 0, (line, outcome.out, outcome.err)
            printed += outcome.out
        elif program == "python":
            printed += subprocess.check_output([sys.executable, *arguments], text=True)
        else:
            assert program in SET_UP, f"no test runs {line!r}"
    return printed


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    return write_all(tmp_path_factory.mktemp("manual"))


@pytest.fixture
def server(originals, tmp_path, monkeypatch):
    """Gives a page its own copy of the files, in the current folder and on a web server."""
    files = shutil.copytree(originals, tmp_path / "files")
    monkeypatch.chdir(files)
    monkeypatch.setenv("FEEDLINE_CACHE", str(tmp_path / "cache"))
    with Gateway(files).running() as gateway:
        yield gateway


def has_code(page):
    return any(block.language in ("python", "sh") for block in blocks_of(page))


@pytest.mark.parametrize("page", [*filter(has_code, PAGES)], ids=lambda page: page.name)
def test_the_code_does_what_the_page_says(page, server, monkeypatch, capsys):
    if page.name == "gpu.md" and not torch.cuda.is_available():
        monkeypatch.setenv("FEEDLINE_GPU_EMULATE", "1")
    names, printed = {"__name__": "manual"}, ""
    for block in blocks_of(page):
        text = REMOTE_ROOTS.sub(server.url, block.text)
        for long, short in SHORTER.items():
            text = text.replace(long, short)
        if block.language == "python":
            printed = run_python(only_local(block._replace(text=text), server), page, names)
        elif block.language == "sh":
            printed = run_shell(only_local(block._replace(text=text), server), capsys)
        elif block.language == "text":
            assert_matches(block.text, printed)


def only_local(block, server):
    assert "://" not in block.text.replace(server.url, ""), "it would reach for the network"
    return block


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_block_escapes_that_test(page):
    """A block without a language is a diagram, and one in braces is a directive of the site."""
    for block in blocks_of(page):
        assert re.fullmatch(r"python|sh|text||\{.*", block.language), block


def test_a_wrong_or_unreached_expectation_fails():
    for code in ("print(1 + 1)  # 3", "for _ in ():\n    print(2)  # 2"):
        with pytest.raises(AssertionError):
            run_python(Block("python", code, 0), "page", {})
