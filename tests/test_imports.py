import pytest

import feedline as fl
from support.processes import run_python


def test_importing_loads_nothing_yet():
    script = "import sys, feedline; print([m for m in sys.modules if m.startswith('feedline.')])"
    assert run_python(script).stdout == "[]\n"


def test_every_name_can_be_the_first_used():
    """An import cycle shows only from some starting points."""
    script = """
        import os, numpy, feedline as fl
        for name in fl.__all__:
            if os.fork() == 0:
                getattr(fl, name)
                os._exit(0)
            assert os.wait()[1] == 0, name
    """
    result = run_python(script)
    assert (result.returncode, result.stderr) == (0, "")


def test_only_the_listed_names_exist():
    assert {"Loader", "transforms"} < set(dir(fl)) == set(fl.__all__)
    with pytest.raises(AttributeError, match="ImageFolders"):
        _ = fl.ImageFolders


def test_the_pytorch_drop_in_names_its_extra():
    result = run_python("import sys; sys.modules['torchvision'] = None; import feedline.torch")
    assert result.stderr.endswith("install it with: pip install 'feedline[torch]'\n")


@pytest.mark.parametrize("order", ["feedline torch jax cv2", "cv2 jax torch feedline"])
def test_beside_other_libraries(folder, order):
    script = """
        import importlib, sys
        for name in sys.argv[2].split():
            getattr(importlib.import_module(name), "Loader", None)
        import feedline as fl
        source, crop = fl.ImageFolder(sys.argv[1]), fl.transforms.CenterCrop(8)
        for framework in ("torch", "jax"):
            loader = fl.Loader(source, crop, batch_size=23, framework=framework)
            print(int(loader.peek().image.sum()))
    """
    expected = fl.Loader(fl.ImageFolder(folder), fl.transforms.CenterCrop(8), batch_size=23).peek()
    assert run_python(script, folder, order).stdout == f"{expected.image.sum()}\n" * 2
