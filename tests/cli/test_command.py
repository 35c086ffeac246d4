import os
import pty
import signal
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import feedline as fl
from support.images import write_folder
from support.processes import run_python

ON_DATA = ["info", "check", "preview", "stats", "bench"]


def test_importing_the_library_leaves_the_command_and_drawing_out():
    script = """
        import sys, feedline
        feedline.Loader
        print([m for m in ("typer", "rich", "PIL.ImageDraw", "PIL.ImageFont") if m in sys.modules])
    """
    assert run_python(script).stdout == "[]\n"


def test_the_demo_runs_without_torch(tmp_path):
    script = """
        import runpy, sys
        try:
            runpy.run_module("feedline", run_name="__main__")
        finally:
            assert not {"torch", "jax", "scipy"} & set(sys.modules)
    """
    result = run_python(script, "demo", cwd=tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    assert "Epoch 2: " in result.stdout
    assert len(fl.ImageFolder(tmp_path / "feedline-demo" / "shapes")) == 256
    with Image.open(tmp_path / "feedline-demo" / "batch.png") as picture:
        assert picture.width > picture.height > 4 * 224


def test_version_and_help(feedline):
    assert feedline("--version")[:2] == (0, f"feedline {fl.__version__}\n")
    for command in [*ON_DATA, "pack", "cache", "demo"]:
        assert command in feedline("-h").out
        assert "--json" in feedline(command, "--help").out


@pytest.mark.parametrize("command", ON_DATA)
def test_a_missing_path_is_one_line_and_exit_code_3(feedline, tmp_path, command):
    message = f"{tmp_path / 'nowhere'}: no such file or folder; check the path"
    assert feedline(command, "nowhere") == (3, "", f"error: {message}\n")
    assert feedline(command, "nowhere", "--json").json["error"]["message"] == message


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "label"], "write NAME=VALUE"),
        (["-t", "Resise(3)"], "did you mean Resize?"),
        (["-t", "Resize(3"], "parenthesis"),
        (["-t", "Resize(-3)"], "Resize's size"),
        (["-t", "open('made', 'w')"], "there is no transform open"),
        (["-t", "Resize.__init__"], "neither a transform nor a plain value"),
        (["-t", "trian"], "did you mean train?"),
        (["-t", "Resize"], "write Resize(...)"),
        (["-o", "labels=1"], "takes no 'labels'"),
        (["--count", "0"], "--count"),
        (["--output", "sheet"], "name a picture"),
    ],
)
def test_a_wrong_command_line_is_exit_code_2(feedline, folder, tmp_path, arguments, message):
    result = feedline("preview", folder, *arguments)
    assert result.code == 2
    assert message in result.err
    assert not list(tmp_path.iterdir())


def test_transforms_may_be_pasted_from_a_script(feedline, folder):
    recipe = "ByEpoch({0: [v2.CenterCrop(8)]}), transforms.ToDtype(torch.float32, scale=True)"
    pasted, plain = (
        feedline("stats", folder, "-t", t, "--json") for t in (recipe, "CenterCrop(8)")
    )
    np.testing.assert_allclose(pasted.json["std"], plain.json["std"], 1e-6)


@pytest.mark.parametrize("command", ON_DATA)
def test_data_without_samples(feedline, command):
    np.save("none.npy", np.zeros((0, 3)))
    assert feedline(command, "none.npy") == (3, "", "error: none.npy: it holds no samples\n")


def test_nothing_is_written_among_the_images(feedline, copy, monkeypatch):
    before = sorted(copy.rglob("*"))
    monkeypatch.chdir(copy)
    for result in (feedline("preview", "."), feedline("pack", ".", "shards")):
        assert (result.code, "would become part of the data" in result.err) == (2, True)
    assert "name a new folder" in feedline("demo", ".").err
    assert sorted(copy.rglob("*")) == before


def test_the_root_of_coco_is_not_silently_a_folder_of_classes(feedline, tmp_path):
    root = write_folder(tmp_path / "coco", 2, ["train2017", "val2017"])
    assert "-o split=train2017" in feedline("info", root).err
    (root / "annotations").mkdir()
    (file := root / "annotations" / "instances_train2017.json").touch()
    assert f"{file}, line 1: it is not valid JSON" in feedline("info", root).err


def test_output_that_nobody_takes(monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)

    def outcome(descriptor, *form):
        command = [sys.executable, "-m", "feedline", "cache", *form]
        result = subprocess.run(command, stdout=descriptor, stderr=subprocess.PIPE, text=True)
        os.close(descriptor)
        return result.returncode, result.stderr

    reader, writer = os.pipe()
    os.close(reader)
    assert outcome(writer) == (128 + signal.SIGPIPE, "")
    full = os.open("/dev/full", os.O_WRONLY)
    assert outcome(full, "--json") == (3, "error: No space left on device\n")


def test_a_remedy_in_python_is_translated(feedline, tmp_path):
    (tmp_path / "t.csv").write_text("x,kind\n1.5,ash\n2.5,elm\n")
    result = feedline("info", "t.csv")
    assert result.code == 3
    assert "-o label=kind" in result.err
    assert feedline("info", "t.csv", "-o", "label=kind").code == 0


def test_names_are_never_markup(feedline, tmp_path):
    names = ["[bold red]x", ":smile:", "\x1b[2Jclear", "two\nlines", os.fsdecode(b"caf\xe9")]
    root = write_folder(tmp_path / "[red]", 5, names)
    for name in names:
        (root / name / "[i].jpg").write_bytes(b"")
    for command in ("info", "check"):
        out = feedline(command, root).out
        for shown in ("[bold red]x", ":smile:", r"\x1b[2Jclear", r"two\nlines", "caf\\", "[red]"):
            assert shown in out
        assert "\x1b" not in out
    assert {entry["name"] for entry in feedline("info", root, "--json").json["classes"]} == {*names}
    assert feedline("preview", root).code == 0


def test_progress_shows_on_a_terminal_and_stays_out_of_the_result(folder):
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "feedline", "check", folder, "--json"]
    environment = os.environ | {"TERM": "xterm"}
    with open(screen, "rb", 0) as shown, open(terminal, "wb") as stderr:  # noqa: PTH123
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=stderr, env=environment)
        stderr.close()
        seen = b""
        with process, pytest.raises(OSError, match="Input/output"):
            while True:
                seen += shown.read(1 << 16)
                if b"100%" in seen and not process.stdout.closed:
                    out = process.communicate()[0]
    assert b"Checking" in seen
    assert out.startswith(b'{\n  "samples": 23,')
