import copy
import inspect
import pickle
import random
import re
import shutil

import datasets
import numpy as np
import PIL.Image
import pytest
import timm.data
import torch
import torchvision
from torch.utils import data
from torchvision import transforms as v1
from torchvision.datasets import ImageFolder
from torchvision.transforms import v2

from feedline.torch import DataLoader, Image, NativeDataset, transforms
from support.images import encode, picture
from support.statistics import assert_same_distribution
from support.torch_api import MEAN, STD, Own, assert_same, evaluation, training, way_of

pytestmark = pytest.mark.filterwarnings("ignore:.*(pin_memory|worker processes|multi-threaded)")


class Stream(data.IterableDataset):
    def __iter__(self):
        info = data.get_worker_info()
        return iter([(info.id if info else -1, number, torch.rand(2)) for number in range(7)])


class Doubling(ImageFolder):
    def __getitem__(self, index):
        image, label = super().__getitem__(index)
        return image * 2, label


def as_list(samples):
    info = data.get_worker_info()
    return [*samples, info and (info.id, info.seed, type(info.dataset).__name__)]


def mark_worker(worker):
    data.get_worker_info().dataset.target_transform = lambda label: label + 10 * worker


def outcome(kind, make_dataset, **options):
    """Two epochs' batches or error, and the random numbers that follow."""
    torch.manual_seed(5)
    try:
        loader = kind(make_dataset(kind is DataLoader), **copy.deepcopy(options))
        made = [list(loader), list(loader)]
    except Exception as error:
        return type(error)
    return made, torch.rand(1), torch.rand(1, generator=loader.generator)


def compare(make_dataset, **options):
    theirs = outcome(data.DataLoader, make_dataset, **options)
    assert_same(outcome(DataLoader, make_dataset, **options), theirs)
    return theirs


def data_sets(root):
    folder = ImageFolder(root, evaluation())
    table = data.TensorDataset(torch.arange(51.0).view(3, 17).T, torch.arange(17))
    other = ImageFolder(root, v1.Compose([v1.Resize((24, 24)), v1.ToTensor()]))
    return [
        lambda ours: folder,
        lambda ours: table,
        lambda ours: data.Subset(table, torch.arange(16, -1, -1)),
        lambda ours: data.Subset(data.ConcatDataset([folder, other]), range(1, 34, 2)),
        lambda ours: data.ConcatDataset(
            [data.Subset(folder, [3, 1]), Doubling(root, evaluation())]
        ),
        lambda ours: ImageFolder(root, v1.Compose([training(), torch.abs]), float),
        lambda ours: Own(
            root, (Image if ours else PIL.Image).open, training(transforms if ours else v1)
        ),
        lambda ours: Stream(),
    ]


@pytest.mark.parametrize("seed", range(48))
def test_any_arguments_give_what_pytorch_gives(root, seed):
    draw = random.Random(seed)
    options = draw.choice(
        [
            {"batch_size": draw.choice([1, 4, 30, None]), "drop_last": draw.random() < 0.3},
            {"batch_size": 5, "shuffle": True},
            {"batch_size": 4, "sampler": data.WeightedRandomSampler(range(1, 17), 9)},
            {"batch_size": 3, "sampler": data.DistributedSampler(range(17), 2, 1)},
            {"batch_sampler": [[0, 5], [-1], [2, 2, 16]]},
        ]
        if seed % 8 != 7
        else [{"batch_size": 3, "drop_last": draw.random() < 0.5}]
    )
    sometimes = {"generator": torch.Generator().manual_seed(seed), "pin_memory": True}
    sometimes |= {"collate_fn": as_list} if options.get("batch_size", 1) else {}
    if draw.random() < 0.4:
        options["num_workers"] = draw.choice([1, 2])
        sometimes |= {"persistent_workers": True, "prefetch_factor": draw.choice([1, 3])}
        sometimes |= draw.choice([{"timeout": 100}, {"worker_init_fn": mark_worker}])
    options |= {name: value for name, value in sometimes.items() if draw.random() < 0.35}
    theirs = compare(data_sets(root)[seed % 8], **options)
    assert not isinstance(theirs, type) or (options["drop_last"] and not options["batch_size"])


@pytest.mark.parametrize("persistent", [False, True])
@pytest.mark.parametrize("generator", [None, torch.Generator().manual_seed(1)])
def test_threads_use_the_generators_as_worker_processes_do(root, persistent, generator):
    options = {"num_workers": 2, "persistent_workers": persistent, "generator": generator}
    assert way_of(DataLoader(data_sets(root)[0](True), **options)) == "threads"
    compare(data_sets(root)[0], batch_size=4, shuffle=True, **options)


@pytest.mark.parametrize("t", [v1, v2])
@pytest.mark.parametrize("options", [{}, {"num_workers": 1, "timeout": 100}])
def test_usual_random_recipes_take_pytorchs_own_numbers(root, t, options):
    tensor = [v1.ToTensor(), t.Normalize(MEAN, STD)]
    for geometry in (
        [t.RandomResizedCrop((9, 12), interpolation=3), t.RandomHorizontalFlip()],
        [t.Resize(20), t.RandomVerticalFlip(), t.RandomCrop(20), t.ColorJitter(0.4, 0, 0.4, 0.1)],
    ):
        folder = ImageFolder(root, t.Compose([*geometry, *tensor]))
        assert way_of(DataLoader(folder, **options)) == ("batches" if options else "threads")
        compare(lambda ours, folder=folder: folder, batch_size=6, shuffle=True, **options)


def test_spawned_workers(root):
    own = Own(root, Image.open, evaluation(transforms))
    dataset = data.ConcatDataset([ImageFolder(root, evaluation()), own])
    options = {"batch_sampler": [[0, 1], [17, 18]], "num_workers": 1}
    ours = DataLoader(dataset, multiprocessing_context="spawn", **options)
    assert_same(list(ours), list(data.DataLoader(dataset, **options)))


def test_it_has_pytorchs_arguments_and_attributes(root):
    assert inspect.signature(DataLoader.__init__) == inspect.signature(data.DataLoader.__init__)
    options = {"sampler": range(5), "num_workers": 1, "worker_init_fn": mark_worker}
    theirs = data.DataLoader(folder := ImageFolder(root, evaluation()), **options)
    batches = list(ours := DataLoader(folder, **options))
    assert {name for name in vars(theirs) if vars(ours)[name] != vars(theirs)[name]} == {
        "batch_sampler"
    }
    assert_same(list(pickle.loads(pickle.dumps(ours))), batches)


FLOATS = [v2.ToImage(), v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD)]


@pytest.mark.parametrize(
    ("transform", "way"),
    [
        (v2.Compose([v2.Resize((20, 30), "bicubic"), *FLOATS]), "threads"),
        (v2.Compose([FLOATS[0], v2.CenterCrop(30), *FLOATS[1:], v2.ToPureTensor()]), "threads"),
        (v1.Compose([v1.Grayscale(), v1.CenterCrop(50), v1.PILToTensor()]), "threads"),
        (evaluation(transforms), "threads"),
        (v1.ToTensor(), "threads"),
        (timm.data.create_transform(24, interpolation="bicubic"), "threads"),
        (
            torchvision.models.ResNet50_Weights.DEFAULT.transforms(crop_size=9, resize_size=20),
            "threads",
        ),
        (v1.Compose([v1.RandomCrop(99), v1.ToTensor()]), "threads"),
        (v2.Compose([FLOATS[0], v2.Resize((20, 30)), *FLOATS[1:]]), "lazy"),
        (v1.Compose([v1.CenterCrop(30), v1.GaussianBlur(3, 1), v1.ToTensor()]), "lazy"),
        (v1.Compose([v1.CenterCrop(30), v1.Normalize(MEAN, STD)]), "lazy"),
        (v1.Compose([v1.CenterCrop(30), v1.PILToTensor(), v1.Normalize(MEAN, STD)]), "lazy"),
        (None, "lazy"),
    ],
)
@pytest.mark.parametrize("collate", [None, list])
def test_transforms_give_torchvisions_result_or_error(root, transform, way, collate):
    folder = ImageFolder(root, transform)
    assert way_of(DataLoader(folder, 6)) == way
    compare(lambda ours: folder, batch_size=6, collate_fn=collate)


def test_the_evaluation_recipe_on_photos(photo_folder):
    folder = ImageFolder(photo_folder, evaluation(side=224))
    own = Own(photo_folder, Image.open, evaluation(transforms, 224))
    loaders = (
        DataLoader(folder, 20, num_workers=2),
        DataLoader(own, 20),
        data.DataLoader(folder, 20),
    )
    for ours, lazy, theirs in zip(*loaders, strict=True):
        assert_same([ours, lazy["image"]], [theirs, theirs[0]])


@pytest.fixture(scope="module")
def ramp(tmp_path_factory):
    """One picture, whose red and green tell where a window was."""
    (folder := tmp_path_factory.mktemp("ramp") / "class").mkdir()
    y, x = np.mgrid[:50, :60]
    (folder / "ramp.jpg").write_bytes(encode(np.uint8(np.dstack([4 * x, 5 * y, x + y]))))
    return folder.parent


TIMMS = {"auto_augment": "rand-m9-mstd0.5-inc1", "re_prob": 0.5, "re_mode": "pixel"}


@pytest.mark.parametrize(
    "transform",
    [
        training(side=8),
        timm.data.create_transform(8, is_training=True, interpolation="random"),
        timm.data.create_transform(8, is_training=True, interpolation="bicubic", **TIMMS),
    ],
)
def test_random_recipes_match_in_distribution(ramp, transform):
    random.seed(0), np.random.seed(0)  # noqa: NPY002
    many = data.Subset(ImageFolder(ramp, transform), [0] * 600)
    assert way_of(DataLoader(many)) == "threads"
    ours, theirs = (next(iter(kind(many, 600)))[0] for kind in (DataLoader, data.DataLoader))
    for pixel in [(0, 1, 1), (1, 6, 4), (2, 3, 7)]:
        assert_same_distribution(*(x[:, *pixel].round(decimals=3) for x in (ours, theirs)))


@pytest.mark.parametrize("collate", [None, lambda samples: data.default_collate(samples)])
@pytest.mark.parametrize(
    "options", [{}, {"num_workers": 2}, {"num_workers": 2, "persistent_workers": True}]
)
def test_draws_follow_the_seed_and_never_repeat(ramp, options, collate):
    def rng(seed):
        torch.manual_seed(seed)
        many = data.Subset(ImageFolder(ramp, training()), [0] * 12)
        loader = DataLoader(many, 3, collate_fn=collate, **options)
        return [x.numpy().tobytes() for _ in range(2) for images, _ in loader for x in images]

    assert (first := rng(1)) == rng(1)
    assert len({*first, *rng(2)}) == 48


def test_a_changed_transform_takes_effect(root):
    loader = DataLoader(folder := ImageFolder(root, evaluation()), 4)
    next(iter(loader))
    folder.transform.transforms[1].size = (9, 9)
    assert next(iter(loader))[0].shape == (4, 3, 9, 9)


@pytest.mark.parametrize("content", [b"", b"no image", encode(picture(90, 90))[:-900], None])
@pytest.mark.parametrize(
    "options", [{}, {"num_workers": 1}, {"num_workers": 1, "collate_fn": list}]
)
def test_a_bad_file_raises_pytorchs_error_with_its_name(root, tmp_path, content, options):
    shutil.copytree(root / "cat", tmp_path / "cat")
    (bad := tmp_path / "cat/001.jpg").write_bytes(content or b"")
    folder = ImageFolder(tmp_path, evaluation())
    if content is None:
        bad.unlink()
    with pytest.raises(OSError) as theirs:
        list(data.DataLoader(folder))
    next(batches := iter(DataLoader(folder, **options)))
    with pytest.raises(theirs.type, match=r"001\.jpg"):
        next(batches)
    assert len(list(batches)) == len(folder) - 2


@pytest.mark.filterwarnings("ignore::ResourceWarning")  # timm leaves its files open
def test_timms_data_set_passes_over_a_bad_file(root, tmp_path):
    shutil.copytree(root / "cat", tmp_path / "cat")
    (tmp_path / "cat/001.jpg").write_bytes(b"no image")
    dataset = timm.data.ImageDataset(str(tmp_path), transform=evaluation())
    assert way_of(DataLoader(dataset)) == "threads"
    assert len(compare(lambda ours: dataset, batch_size=2)[0][0]) == 3


@pytest.mark.parametrize("embedded", [False, True])
@pytest.mark.parametrize("mode", [None, "RGB"])
def test_hugging_faces_image_columns(root, embedded, mode):
    paths = sorted(root.glob("*/*.[jp]*"))
    cells = [{"bytes": p.read_bytes() if embedded else None, "path": str(p)} for p in paths]
    features = datasets.Features(image=datasets.Image(mode=mode))
    table, lazy = datasets.Dataset.from_dict({"image": cells}, features), []

    def dataset(ours):
        def prepared(batch):
            images = [image.convert("RGB") for image in batch["image"]]
            lazy.extend(type(image) is not PIL.Image.Image for image in images)
            made = list(map(training(transforms if ours else v1), images))
            return {"pixels": made, "mode": [image.mode for image in batch["image"]]}

        return data.Subset(table.with_transform(prepared), range(len(table)))

    assert way_of(DataLoader(dataset(True))) == "lazy"
    assert len(compare(dataset, batch_size=4)[0]) == 2
    assert any(lazy)


@pytest.mark.parametrize("kept", [slice(None), slice(None, None, 3)])
def test_lent_memory_is_not_written_while_a_view_of_it_lives(root, kept):
    own, wanted = Own(root, Image.open, evaluation(transforms, 220)), range(16)[kept]
    options = {"batch_sampler": [[at, at + 1] for at in range(16)]}
    batches = enumerate(DataLoader(own, num_workers=1, **options))
    views = [batch["image"][1].numpy() for at, batch in batches if at in wanted]
    assert_same(views, [own[at + 1]["image"].numpy() for at in wanted])


def test_a_native_data_set_in_pytorchs_loader(root, monkeypatch):
    folder = data.Subset(ImageFolder(root, evaluation()), range(8))
    theirs, native = list(data.DataLoader(folder, 4)), NativeDataset(folder)
    assert_same(native[3], folder[3])
    monkeypatch.delattr(v1.Resize, "forward")
    assert_same(list(data.DataLoader(copy.deepcopy(native), 4)), theirs)
    native.indices = native.indices[:3]
    assert len(folder) == len(native) == 3


@pytest.mark.parametrize(
    ("make", "options", "words"),
    [
        (
            lambda r: ImageFolder(r, training()),
            {},
            "every transform has a native equivalent.*pass num_workers",
        ),
        (lambda r: ImageFolder(r, v1.Lambda(abs)), {}, "lazy.*Lambda has no.*replace Lambda"),
        (lambda r: ImageFolder(r, training()), {"collate_fn": list}, "collate_fn.*to the batches"),
        (lambda r: ImageFolder(r, loader=PIL.Image.open), {}, "PyTorch's own.*`loader`"),
        (lambda r: Own(r, PIL.Image.open, training()), {}, "Own is not known.*import Image"),
        (lambda r: Doubling(r, training()), {}, "Doubling is not known.*from feedline.torch"),
    ],
)
def test_explain(root, make, options, words):
    assert re.search(words, DataLoader(make(root), **options).explain(), re.DOTALL)


@pytest.mark.parametrize(("t", "words"), [(v1, "build its Compose"), (transforms, "fl.Loader")])
def test_explain_sees_the_imports_of_an_own_data_set(t, words):
    class Photos(list):
        transform = None

        def __getitem__(self, index):
            return self.transform(Image.open(super().__getitem__(index)))

    (photos := Photos()).transform = training(t)
    assert re.search(f"lazy.*Photos is not known.*{words}", DataLoader(photos).explain(), re.DOTALL)


def test_a_relative_of_image_folder(root, tmp_path):
    shutil.copytree(root, tmp_path / "dtd/dtd/images")
    (labels := tmp_path / "dtd/dtd/labels").mkdir()
    names = [path.relative_to(root).as_posix() for path in sorted(root.glob("*/*"))]
    (labels / "train1.txt").write_text("\n".join(names))
    textures = torchvision.datasets.DTD(tmp_path, transform=evaluation())
    assert way_of(DataLoader(textures)) == "threads"
    assert len(compare(lambda ours: textures, batch_size=6)[0][0]) == 3
