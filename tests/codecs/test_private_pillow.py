"""feedline replaces private names of Pillow, and must notice when a release renames one."""

import shutil
from pathlib import Path

import PIL
import pytest

from support.images import encode, picture
from support.processes import run_python


@pytest.mark.parametrize(
    "name", ["_decompression_bomb_check", "LOAD_TRUNCATED_IMAGES", "_safe_zlib_decompress"]
)
def test_a_renamed_name_stops_the_run_and_is_no_bad_sample(tmp_path, name):
    installed = Path(PIL.__file__).parent
    shutil.copytree(installed, tmp_path / "PIL", ignore=shutil.ignore_patterns("__pycache__"))
    for libraries in installed.parent.glob("pillow.libs"):
        (tmp_path / libraries.name).symlink_to(libraries)
    for module in (tmp_path / "PIL").glob("*.py"):
        module.write_bytes(module.read_bytes().replace(name.encode(), b"renamed"))
    (tmp_path / "a.bmp").write_bytes(encode(picture(8, 8), "BMP"))
    script = """
        import sys
        sys.path.insert(0, sys.argv[1])
        import feedline as fl
        source = fl.ImageList([sys.argv[1] + "/a.bmp"])
        list(fl.Loader(source, batch_size=1, on_error="skip"))
    """
    last_line = run_python(script, tmp_path).stderr.splitlines()[-1]
    assert last_line.startswith(f"ImportError: Pillow {PIL.__version__} has no {name}")
