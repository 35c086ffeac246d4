"""rocAL pipelines that ask for the GPU, against the same pipelines on the CPU."""

import ctypes

import numpy as np
import pytest
import torch

from feedline import DataError
from feedline._backends import cpu
from feedline.compat.rocal import Pipeline, fn, types
from feedline.compat.rocal.plugin import generic, pytorch
from support.images import encode, picture, write_folder

HAS_CARD = torch.cuda.is_available()
DEVICE = torch.device("cuda:0" if HAS_CARD else "cpu")
on_a_card = pytest.mark.skipif(not HAS_CARD, reason="there is no GPU")
LAG = 200_000_000  # cycles: about a tenth of a second
FACTORS = (0.5, 2, 4, -3, 0, 5)


@pytest.fixture(scope="module")
def thumbnails(tmp_path_factory):
    root = tmp_path_factory.mktemp("thumbnails")
    for i, size in enumerate([(8, 14), (13, 8)]):
        (root / f"class{i}").mkdir()
        (root / f"class{i}" / "image.jpg").write_bytes(encode(picture(*size, i), quality=20))
    return root


def train(images):
    return fn.crop_mirror_normalize(
        fn.resize(images, resize_width=7, resize_height=6),
        mirror=fn.random.coin_flip(),
        mean=[124, 116, 104],
        std=[64, 32, 128],
        output_layout=types.NCHW,
        output_dtype=types.FLOAT,
    )


def corner(images):
    return fn.crop(images, crop=(5, 6), crop_pos_x=0, crop_pos_y=0)


def test_the_kernels_are_not_the_default(thumbnails, build, monkeypatch):
    from feedline._backends.gpu.work import Work

    monkeypatch.setattr(Work, "run", None)
    ours, expected = (build(thumbnails, train, backend="auto", rocal_cpu=c) for c in (False, True))
    np.testing.assert_array_equal(ours.run()[0].at(1), expected.run()[0].at(1))


@pytest.fixture
def build():
    pipes = []

    def build(root, graph, decoder=fn.decoders.image, batch_size=2, **options):
        options.setdefault("backend", "auto" if options.get("rocal_cpu") else "gpu")
        with Pipeline(batch_size, num_threads=2, **options) as pipe:
            outputs = graph(decoder(file_root=root, decode_size_policy=types.MAX_SIZE))
            pipe.set_outputs(*outputs if isinstance(outputs, tuple) else [outputs])
        pipes.append(pipe)
        return pipe.build()

    yield build
    for pipe in pipes:
        pipe.rocal_release()


def arrays(tensors):
    return [np.stack([tensor.at(row) for row in range(tensor.batch_size())]) for tensor in tensors]


def assert_same(ours, expected):
    ours = ours.cpu().numpy() if isinstance(ours, torch.Tensor) else ours
    np.testing.assert_array_equal(ours, expected, strict=True)


def test_the_kernels_make_every_output_from_one_decode(thumbnails, build, monkeypatch):
    def graph(images):
        return train(images), fn.flip(images, horizontal=1)

    expected = arrays(build(thumbnails, graph, rocal_cpu=True).run())
    monkeypatch.setattr(cpu, "render", None)
    batches = pytorch.ROCALClassificationIterator(build(thumbnails, graph), device="gpu")
    [(outputs, labels)] = batches
    assert batches.output_memory_type == types.DEVICE_MEMORY
    assert {tensor.device for tensor in (*outputs, labels)} == {DEVICE}
    assert labels.tolist() == [0, 1]
    for pair in zip(outputs, expected, strict=True):
        assert_same(*pair)
    whole, rois = batches.output_tensor_list[1], np.empty((2, 4), np.int32)
    whole.copy_roi(rois)
    assert (whole.dimensions(), whole.dtype()) == ([2, 13, 14, 3], "uint8")
    assert rois.tolist() == [[0, 0, 14, 8], [0, 0, 8, 13]]
    assert torch.from_dlpack(whole).data_ptr() == outputs[1].data_ptr()


def test_steps_after_a_numpy_function_run_on_the_gpu(thumbnails, build, monkeypatch):
    def graph(images):
        return corner(images), train(fn.vignette(images)), corner(images) * 0.5

    expected = arrays(build(thumbnails, graph, rocal_cpu=True).run())
    render, formats = cpu.render, []

    def spy(images, targets, workers):
        formats.extend(str(target.format.dtype) for target in targets)
        render(images, targets, workers)

    monkeypatch.setattr(cpu, "render", spy)
    tensors = build(thumbnails, graph).run()
    assert set(formats) == {"uint8"}
    for tensor, values in zip(tensors, expected, strict=True):
        ours = torch.from_dlpack(tensor)
        assert ours.device == DEVICE
        assert_same(ours, values)


@pytest.mark.parametrize("on_cpu", [False, True])
@pytest.mark.parametrize("memory", [types.HOST_MEMORY, types.PINNED_MEMORY, types.DEVICE_MEMORY])
def test_every_memory_type_from_either_back_end(build, on_cpu, memory):
    images = np.stack([picture(5, 6, seed) for seed in range(2)])
    raw = types.EXTSOURCE_RAW_UNCOMPRESSED
    with Pipeline(2, num_threads=1, rocal_cpu=on_cpu, output_memory_type=memory) as pipe:
        fed, _ = fn.external_source(None, mode=raw, max_height=5, max_width=6)
        pipe.set_outputs(fed)
    batches = pytorch.ROCALGenericIterator(pipe, device="cpu")
    on_device = pytorch.ROCALGenericIterator(pipe, device="cuda")
    as_numpy = generic.ROCALGenericIterator(pipe)
    padded = images.copy()
    padded[1, 3:] = padded[1, :, 4:] = 0
    for expected, second in (images, (0, 0, 6, 5)), (padded, (0, 0, 4, 3)):
        for _ in range(3):
            rois = [(0, 0, 6, 5), second]
            pipe.rocalExternalSourceFeedInput([], False, images, rois, 6, 5, 3, raw, 0, False)
        [[host], [uploaded], [array]] = (next(it)[0] for it in (batches, on_device, as_numpy))
        assert host.is_cpu and uploaded.device == DEVICE and isinstance(array, np.ndarray)
        if HAS_CARD and memory == types.PINNED_MEMORY:
            assert host.is_pinned()
        [tensor] = pipe.get_output_tensors()
        assert torch.from_dlpack(tensor).is_cuda == (HAS_CARD and memory == types.DEVICE_MEMORY)
        for ours in (host, uploaded, array, *arrays([tensor])):
            assert_same(ours, expected)

        floats = (
            (expected[..., ::-1] * FACTORS[:3] + FACTORS[3:]).astype("f4").transpose(0, 3, 1, 2)
        )
        for out in np.empty(floats.shape, "f4"), torch.empty(floats.shape, device=DEVICE):
            pipe.rocalToTensor(out, types.NCHW, types.FLOAT, *FACTORS, True)
            assert_same(out, floats)
        out = torch.zeros(expected.shape, dtype=torch.uint8, device=DEVICE)
        tensor.copy_data(ctypes.c_void_p(out.data_ptr()), types.DEVICE_MEMORY)
        assert_same(out, expected)
        tensor.copy_data(
            window := torch.empty(2, 2, 3, 3, dtype=out.dtype, device=DEVICE), 1, 2, 3, 2
        )
        assert_same(window, expected[:, 2:4, 1:4])
        pipe.rocalCopyToOutput(copied := bytearray(expected.size), expected.size)
        assert copied == expected.tobytes()
    pipe.rocal_release()


@pytest.mark.parametrize("memory", [types.PINNED_MEMORY, types.DEVICE_MEMORY])
@pytest.mark.parametrize(("graph", "dtype"), [(corner, types.FLOAT16), (train, types.FLOAT16)])
def test_an_iterator_converts_where_the_outputs_lie(thumbnails, build, memory, graph, dtype):
    def converted(device, **options):
        pipe = build(thumbnails, graph, rocal_cpu=True, **options)
        layout = types.NCHW if graph is corner else types.NHWC
        factors = ([2, 32, 64], [0, 100, 128]) if graph is corner else (None, None)
        arguments = layout, True, *factors, dtype, device
        return next(pytorch.ROCALGenericIterator(pipe, *arguments))[0][0]

    is_pinned = memory == types.PINNED_MEMORY
    ours = converted("cpu" if is_pinned else "gpu", output_memory_type=memory)
    assert_same(ours, converted("cpu").numpy())
    assert not HAS_CARD or (ours.is_pinned() if is_pinned else ours.is_cuda)


def test_a_bad_file_is_named(tmp_path, build):
    (tmp_path / "class").mkdir()
    (tmp_path / "class" / "cut.jpg").write_bytes(encode(picture(32, 32))[:-200])
    with pytest.raises(DataError, match=r"cut\.jpg"):
        build(tmp_path, corner, batch_size=1).run()


def test_device_id_is_checked_only_if_a_gpu_is_used():
    assert Pipeline(1, device_id=None, rocal_cpu=True)._device_id is None
    with pytest.raises(ValueError, match="device_id"):
        Pipeline(1, device_id=-1)


@on_a_card
def test_device_id_names_the_card(thumbnails, build):
    last = torch.cuda.device_count() - 1
    expected = arrays(build(thumbnails, train, rocal_cpu=True).run())[0]
    batches = pytorch.ROCALGenericIterator(build(thumbnails, train, device_id=last), device="gpu")
    [images], _ = next(batches)
    made = torch.from_dlpack(batches.output_tensor_list[0])
    assert (made.device.index, images.device.index) == (last, 0)
    assert_same(made, expected)
    assert_same(images, expected)
    with pytest.raises(RuntimeError, match="does not exist"):
        Pipeline(2, device_id=last + 1)


def augmented(images):
    images = fn.resize(images, resize_width=64, resize_height=48)
    images = fn.color_twist(fn.rotate(images, angle=fn.uniform(range=[-30, 30])))
    return fn.blur(fn.gamma_correction(fn.brightness(images)))


@on_a_card
@pytest.mark.parametrize("graph", [train, augmented, lambda images: images])
def test_two_epochs_of_mixed_files(tmp_path, build, graph):
    root = write_folder(tmp_path, 23)
    ours, expected = (
        build(root, graph, fn.decoders.image_slice, 4, rocal_cpu=on_cpu) for on_cpu in (False, True)
    )
    for _ in range(2):
        for _ in range(6):
            assert_same(*arrays([*ours.run(), *expected.run()]))
        ours.rocal_reset_loaders()
        expected.rocal_reset_loaders()


@on_a_card
@pytest.mark.parametrize("on_cpu", [False, True])
@pytest.mark.parametrize("memory", [types.PINNED_MEMORY, types.DEVICE_MEMORY])
def test_a_lagging_stream_reads_batches_that_the_host_has_let_go(folder, build, on_cpu, memory):
    expected = [x for [x], _ in generic.ROCALGenericIterator(build(folder, train, rocal_cpu=True))]
    pipe = build(folder, train, rocal_cpu=on_cpu, output_memory_type=memory)
    device, copies = "cpu" if memory == types.PINNED_MEMORY else "gpu", []
    with torch.cuda.stream(torch.cuda.Stream()):
        for [images], _ in pytorch.ROCALGenericIterator(pipe, device=device):
            torch.cuda._sleep(LAG // 4)
            copies.append(images[1:].to("cuda", non_blocking=True, copy=True))
    torch.cuda.synchronize()
    assert_same(torch.cat(copies), np.concatenate([images[1:] for images in expected]))


@on_a_card
def test_the_consumers_stream_waits_for_a_late_batch(thumbnails, build, monkeypatch):
    from feedline._backends.gpu import render as kernels

    expected = arrays(build(thumbnails, train, seed=5, rocal_cpu=True).run())[0]
    render, streams = kernels.render, []

    def late(images, targets, workers):
        streams.append(torch.cuda.current_stream())
        targets[0].memory.zero_()
        torch.cuda._sleep(LAG)
        render(images, targets, workers)

    monkeypatch.setattr(kernels, "render", late)
    [tensor] = build(thumbnails, train, seed=5).run()
    with torch.cuda.stream(torch.cuda.Stream()):
        tensor.copy_data(out := torch.empty(expected.shape, device="cuda"))
        assert_same(out, expected)
    assert streams and torch.cuda.default_stream() not in streams


@on_a_card
@pytest.mark.filterwarnings("ignore:Synchronization debug mode")
def test_device_batches_do_not_hold_up_the_host(folder, build):
    batches = pytorch.ROCALGenericIterator(build(folder, corner), multiplier=[2], device="gpu")
    assert len(list(batches)) == 12  # compiles the kernels, and fills the allocators' caches
    batches.reset()
    next(batches)
    torch.cuda.set_sync_debug_mode("error")
    try:
        rest = list(batches)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert len(rest) == 11 and all(x.is_cuda and labels.is_cuda for [x], labels in rest)


@on_a_card
def test_device_addresses_and_foreign_arrays(thumbnails, build):
    def graph(images):
        fn.one_hot([], 2)
        return corner(images)

    class Foreign:
        def __init__(self, tensor):
            self.__cuda_array_interface__ = tensor.__cuda_array_interface__

    pipe = build(thumbnails, graph)
    [expected] = arrays(tensors := pipe.run())
    for wrap in (torch.Tensor.data_ptr, Foreign):
        out = torch.zeros(expected.shape, dtype=torch.uint8, device="cuda")
        tensors[0].copy_data(wrap(out))
        assert_same(out, expected)
        halves = torch.zeros(expected.shape, dtype=torch.float16, device="cuda")
        pipe.copyToExternalTensor(wrap(halves), [2], [1], False, types.NHWC, types.FLOAT16)
        assert_same(halves, expected.astype("f2") * 2 + 1)
    labels = torch.zeros(2, 2, dtype=torch.int32, device="cuda")
    pipe.get_one_hot_encoded_labels(labels.data_ptr(), types.DEVICE_MEMORY)
    assert labels.tolist() == [[1, 0], [0, 1]]
    with pytest.raises(ValueError, match="on the host"):
        tensors[0].copy_data(np.empty_like(expected), types.DEVICE_MEMORY)
    with pytest.raises(ValueError, match="no GPU has it"):
        tensors[0].copy_data(expected.ctypes.data, types.DEVICE_MEMORY)
