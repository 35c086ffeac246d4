"""Scripts as rocAL's users write them, and the life of a pipeline."""

import gc
import threading
import weakref

import numpy as np
import pytest
import torch
from PIL import Image

import feedline.compat.rocal.fn as fn
import feedline.compat.rocal.types as types
from feedline import DataError
from feedline.compat.rocal.pipeline import Pipeline, pipeline_def
from feedline.compat.rocal.plugin import generic
from feedline.compat.rocal.plugin.pytorch import ROCALClassificationIterator, ROCALGenericIterator
from support.images import encode, picture
from support.rocal import PICTURES, built, difference, pipeline, samples, write_pngs

MEAN, STD = [123.7, 116.3, 103.5], [58.4, 57.1, 57.4]
SMOOTH = types.TRIANGULAR_INTERPOLATION


def files_of(folder):
    return sorted(folder.glob("*/*"))


def square(images, **output):
    return fn.crop(images, crop=(8, 12), crop_pos_x=0.0, crop_pos_y=0.0, **output)


SQUARES = np.stack([image[:8, :12] for image in PICTURES])


def test_imagenet_validation_script(folder):
    pipe = Pipeline(
        batch_size=5, seed=10, rocal_cpu=True, prefetch_queue_depth=6, mean=MEAN, std=STD
    )
    with pipe:
        jpegs, _ = fn.readers.file(file_root=str(folder))
        limit = {"max_decoded_width": 1000, "max_decoded_height": 1000}
        images = fn.decoders.image(jpegs, file_root=str(folder), **limit)
        images = fn.resize(images, resize_shorter=32, interpolation_type=SMOOTH)
        form = {"output_layout": types.NCHW, "output_dtype": types.FLOAT}
        pipe.set_outputs(
            fn.crop_mirror_normalize(images, crop=(28, 28), mirror=0, mean=MEAN, std=STD, **form)
        )
    batches = ROCALClassificationIterator(pipe.build(), device="cpu", device_id=0)
    assert len(batches) == 5 and batches.multiplier == pytest.approx(1 / np.array(STD))
    kept = list(batches)
    images, labels = torch.cat([x for [x], _ in kept]), torch.cat([y for _, y in kept])
    assert (images.dtype, labels.dtype) == (torch.float32, torch.int64)
    assert labels.tolist() == [0] * 8 + [1] * 8 + [2] * 9
    for result, path in zip(images.numpy(), files_of(folder), strict=False):
        with Image.open(path) as image:
            size = [int(side * 32 / min(image.size) + 0.5) for side in image.size]
            left, top = (round((side - 28) / 2) for side in size)
            part = np.asarray(image.resize(size, Image.BILINEAR))[top : top + 28, left : left + 28]
        assert difference(result.transpose(1, 2, 0), (part - np.array(MEAN)) / STD) < 1e-5


@pytest.mark.parametrize(
    ("layout", "dtype"), [(types.NCHW, types.FLOAT), (types.NHWC, types.FLOAT16)]
)
def test_training_script(folder, layout, dtype):
    def graph(window):
        small = fn.resize(
            window,
            resize_width=16,
            resize_height=16,
            interpolation_type=SMOOTH,
            output_layout=types.NCHW,
        )
        form = {"output_layout": layout, "output_dtype": dtype, "mean": MEAN, "std": STD}
        return fn.crop_mirror_normalize(
            small, crop=(16, 16), mirror=fn.random.coin_flip(), **form
        ), window

    limit = {"max_decoded_width": 100, "max_decoded_height": 100}
    pipe = built(folder, graph, 8, decoder="image_slice", random_shuffle=True, **limit)
    batches, mirrored = ROCALClassificationIterator(pipe), []
    for _ in range(2):
        for (images, _), labels in batches:
            names = pipe.get_image_name(pipe.get_image_name_length(np.empty(8, np.int32)))
            assert labels.tolist() == [int(names[at : at + 3]) % 3 for at in range(0, 56, 7)]
            images = images.permute(0, 2, 3, 1) if layout == types.NCHW else images
            for result, part in zip(
                images.numpy(), samples(batches.output_tensor_list[1]), strict=True
            ):
                small = np.asarray(Image.fromarray(part).resize((16, 16), Image.BILINEAR))
                errors = [
                    difference(result[:, ::way], (small - np.array(MEAN)) / STD) for way in (1, -1)
                ]
                assert min(errors) < 2e-3
                mirrored.append(np.argmin(errors))
        batches.reset()
    assert len(mirrored) == 48 and 12 < sum(mirrored) < 36
    assert pipe.run()[0].at(7).shape == ((3, 16, 16) if layout == types.NCHW else (16, 16, 3))
    assert pipe.timing_info().decode_time > 0


def test_diffusion_script(pictures):
    def graph(images):
        window = {"roi_w": 24, "roi_h": 24, "roi_pos_x": 5, "roi_pos_y": 4}
        face = fn.roi_resize(
            images, resize_width=8, resize_height=8, interpolation_type=SMOOTH, **window
        )
        half = {"mean": [127.5] * 3, "std": [127.5] * 3, "output_dtype": types.FLOAT}
        return fn.crop_mirror_normalize(face, crop=(8, 8), mirror=0, **half)

    pipe = built(pictures, graph, max_decoded_width=80, max_decoded_height=60)
    [images], _ = next(ROCALClassificationIterator(pipe))
    for result, image in zip(images.numpy(), PICTURES, strict=True):
        face = np.asarray(Image.fromarray(image[4:28, 5:29]).resize((8, 8), Image.BILINEAR))
        assert difference(result, face / 127.5 - 1) < 1e-6


def test_decorator_script(pictures):
    @pipeline_def(seed=7, batch_size=2)
    def decoding(path, device="cpu"):
        files, _ = fn.readers.file(file_root=path)
        return square(fn.decoders.image(files, file_root=path, device=device), device=device)

    unused = {"mean": [9] * 3, "std": [255] * 3, "reverse_channels": True, "debug": True}
    pipe = decoding(path=pictures, device="gpu", batch_size=4, rocal_cpu=True, **unused)
    [images], labels = next(iter(generic.ROCALClassificationIterator(pipe.build(), "cpu")))
    assert images.dtype == np.uint8 and np.array_equal(images, SQUARES)
    assert labels.dtype == np.int64 and labels.tolist() == [0] * 4
    with pytest.raises(TypeError, match="colour"):
        decoding(pictures, colour=1)
    with pytest.raises(TypeError, match="kwargs"):
        pipeline_def(lambda **rest: None)(batch_size=1)


@pytest.mark.parametrize(
    "source", [{}, {"output_layout": types.NCHW}, {"output_dtype": types.FLOAT}]
)
def test_only_the_arguments_that_are_passed_convert(pictures, source):
    def first(**arguments):
        [images], _ = next(
            ROCALGenericIterator(built(pictures, lambda x: square(x, **source)), **arguments)
        )
        return images.numpy()

    plain = first()
    own_layout = (lambda x: x.transpose(0, 3, 1, 2)) if "output_layout" in source else (lambda x: x)
    assert np.array_equal(plain, own_layout(SQUARES))
    assert plain.dtype == (np.float32 if "output_dtype" in source else np.uint8)
    reversed_ = first(reverse_channels=True)
    assert reversed_.dtype == plain.dtype and np.array_equal(
        reversed_, own_layout(SQUARES[..., ::-1])
    )
    assert np.array_equal(first(offset=[0.5] * 3), plain + 0.5)
    everything = first(
        tensor_layout=types.NCHW,
        tensor_dtype=types.FLOAT16,
        reverse_channels=True,
        multiplier=[1, 2, 3],
        offset=[0, 0, 5],
    )
    assert everything.dtype == np.float16
    assert np.array_equal(
        everything.transpose(0, 2, 3, 1), SQUARES[..., ::-1] * [1, 2, 3] + [0, 0, 5]
    )


def test_f7_one_hot_has_label_k_in_column_k(numbered):
    def batches(classes):
        def graph(images):
            fn.one_hot([], classes)
            return fn.crop(images, crop=(1, 1))

        return ROCALGenericIterator(
            built(numbered, graph, last_batch_policy=types.LAST_BATCH_PARTIAL)
        )

    labels = [own for _, own in batches(10)]
    assert torch.equal(torch.cat(labels, dim=1), torch.eye(10, dtype=torch.int32)[None])
    few, out = batches(6), np.empty((4, 6), np.int32)
    assert next(few)[1] is few.labels_tensor and few.labels_size == 24
    few.loader.get_one_hot_encoded_labels(out.ctypes.data, types.HOST_MEMORY)
    assert np.array_equal(out, np.eye(6)[:4])
    with pytest.raises(ValueError, match="label 6"):
        next(few)


def test_f1_labels_travel_with_samples_and_links_are_followed(tmp_path):
    for name, value in (("cat", 1), ("dog", 2)):
        (tmp_path / name).mkdir()
        (tmp_path / name / "1.png").write_bytes(encode(np.full((9, 13, 3), value, "u1"), "PNG"))
    (tmp_path / "dog" / "2.png").symlink_to(tmp_path / "cat" / "1.png")
    [images], labels = next(ROCALGenericIterator(built(tmp_path, square, 3)))
    assert (images[:, 0, 0, 0].tolist(), labels.tolist()) == ([1, 2, 1], [0, 1, 1])


def test_f6_f17_bad_files_are_named_and_the_epoch_goes_on(tmp_path):
    root = write_pngs(tmp_path, PICTURES[:1])
    (root / "class0" / "001.jpg").write_bytes(encode(picture(64, 64))[:-400])
    (root / "class0" / "002.jpg").write_bytes(b"not a picture")
    (root / "class0" / "003.bmp").write_bytes(encode(PICTURES[1], "BMP"))
    pipe = built(root, square, 1)
    assert np.array_equal(pipe.run()[0].at(0), SQUARES[0])
    for name in ("001", "002"):
        with pytest.raises(DataError, match=rf"{name}\.jpg"):
            pipe.run()
    assert np.array_equal(pipe.run()[0].at(0), SQUARES[1])


def test_f17_faults_in_a_graph_are_exceptions(pictures):
    with pytest.raises(RuntimeError, match="no outputs"):
        pipeline(1).build()
    with pytest.raises(RuntimeError, match="not built"):
        pipeline(1).run()
    with pytest.raises(ValueError, match="batch_size"):
        Pipeline(rocal_cpu=True)
    with pytest.raises(FileNotFoundError):
        built(pictures / "missing")
    for graph, message in [
        (fn.resize, "exactly one of"),
        (lambda x: fn.flip(x, horizontl=1), "horizontl"),
        (lambda x: fn.flip(x, output_layout=types.FLOAT), "output_layout"),
        (lambda x: fn.flip([]), "result of a decoder"),
        (lambda x: (x, []), "labels and boxes"),
        (lambda x: fn.decoders.image(file_root=pictures), "one source"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            built(pictures, graph)


def test_f18_batches_and_pipelines_have_safe_owners(numbered):
    before = threading.active_count()
    pipe = built(numbered, lambda x: fn.resize(x, resize_width=200, resize_height=200))
    batches = ROCALGenericIterator(pipe)
    [first], _ = next(batches)
    del batches
    gc.collect()
    for _ in range(8):
        while pipe.run():
            pass
        pipe.rocal_reset_loaders()
    pipe.rocal_release()
    assert first[:, 0, 0, 0].tolist() == [0, 1, 2, 3] and threading.active_count() <= before
    with pytest.raises(RuntimeError, match="released"):
        pipe.run()
    dropped = weakref.ref(built(numbered, square))
    assert dropped() is None


def test_f19_a_missing_gpu_is_one_warning_and_nothing_is_printed(pictures, capfd):
    with pytest.warns(UserWarning, match="runs on the CPU") as caught:
        with Pipeline(batch_size=4, output_memory_type=types.DEVICE_MEMORY) as pipe:
            pipe.set_outputs(square(fn.decoders.image(file_root=pictures)))
        [images], _ = next(ROCALClassificationIterator(pipe.build(), device="cuda"))
    assert len(caught) == 1 and np.array_equal(images, SQUARES)
    out = np.empty_like(SQUARES)
    pipe.get_output_tensors()[0].copy_data(out.ctypes.data, types.DEVICE_MEMORY)
    assert np.array_equal(out, SQUARES) and capfd.readouterr() == ("", "")


def test_f20_dlpack_has_the_right_type(pictures):
    [tensor] = built(pictures, lambda x: square(x, output_dtype=types.FLOAT)).run()
    for exported in (torch.from_dlpack(tensor), torch.from_dlpack(tensor.__dlpack__(0))):
        assert exported.dtype == torch.float32 and np.array_equal(exported, SQUARES)


def test_what_is_absent_says_what_to_do():
    with pytest.raises(NotImplementedError, match=r"fn\.python_function; .* fl\.Loader"):
        fn.python_function([], function=print)
    with pytest.raises(NotImplementedError, match=r"Pipeline\.checkpoint; use state_dict"):
        Pipeline(1, rocal_cpu=True).checkpoint()


def test_constants_have_rocals_numbers():
    assert (types.OK, types.CPU, types.UINT8, types.NCHW, types.GRAY) == (0, 1, 2, 1, 2)
    assert (types.TRIANGULAR_INTERPOLATION, types.USER_GIVEN_SIZE_ORIG) == (5, 3)
    assert types.data_type_function(types.FLOAT16) == "FLOAT16"
