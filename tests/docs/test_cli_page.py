import re
import shlex
import shutil
from pathlib import Path

import typer

from feedline.cli._application import assembled
from support.command import run_command

PAGE = (Path(__file__).parents[2] / "docs" / "cli.md").read_text(encoding="utf-8")


def test_every_option_is_described():
    for command in typer.main.get_command(assembled()).commands.values():
        assert f"\n## {command.name}\n" in PAGE
        for parameter in command.params:
            spellings = [
                name for name in parameter.opts + parameter.secondary_opts if name[0] == "-"
            ]
            assert not spellings or any(name in PAGE for name in spellings), spellings


def test_the_commands_and_the_code_run(folder, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FEEDLINE_CACHE", str(tmp_path / "cache"))
    shutil.copytree(folder, "pets")
    Path("iris.csv").write_text("id,length,species\n1,5.1,setosa\n2,7.0,versicolor\n")
    lines = re.findall(r"(?m)^feedline (.*)", "".join(re.findall(r"(?s)```sh\n(.*?)```", PAGE)))
    assert len(lines) > 8
    for arguments in (shlex.split(line, comments=True) for line in lines):
        quickly = ["--seconds", "0", "--no-torch"] * (arguments[0] == "bench")
        assert run_command(capsys, *arguments, *quickly).code == 0, arguments
    for code in re.findall(r"(?s)```python\n(.*?)```", PAGE):
        exec(code, {})
