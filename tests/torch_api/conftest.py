import pytest
import torch

from support.images import encode, picture, write_folder


@pytest.fixture(autouse=True)
def seeded_on_one_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="session")
def root(tmp_path_factory):
    """Class folders with the forms of file that feedline itself reads otherwise than Pillow."""
    root = write_folder(tmp_path_factory.mktemp("classes"), 10)
    only_alpha = picture(40, 44, channels=4) * [0, 0, 0, 1]
    files = {
        "grey.jpg": encode(picture(50, 41, channels=1)),
        "deep.png": encode(picture(42, 43, channels=1).astype("uint16") * 3, "PNG"),
        "alpha.png": encode(only_alpha.astype("uint8"), "PNG"),
        "turned.tif": encode(picture(45, 60), "TIFF", orientation=6),
        "plain.bmp": encode(picture(44, 47), "BMP"),
        "trailer.jpg": encode(picture(48, 52)) + b"more",
        "short.jpg": encode(picture(64, 64))[:-300] + b"\xff\xd9",
    }
    for name, data in files.items():
        (root / "owl" / name).write_bytes(data)
    return root


@pytest.fixture
def jpeg(tmp_path):
    (path := tmp_path / "photo.jpg").write_bytes(encode(picture(70, 90), orientation=6))
    return path
