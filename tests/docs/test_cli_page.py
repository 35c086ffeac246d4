from pathlib import Path

import typer

from feedline.cli._application import assembled

PAGE = (Path(__file__).parents[2] / "docs" / "cli.md").read_text(encoding="utf-8")


def test_every_option_is_described():
    for command in typer.main.get_command(assembled()).commands.values():
        assert f"\n## {command.name}\n" in PAGE
        for parameter in command.params:
            spellings = [
                name for name in parameter.opts + parameter.secondary_opts if name[0] == "-"
            ]
            assert not spellings or any(name in PAGE for name in spellings), spellings
