"""Lists a folder of images, or packs such lists into RecordIO files.

usage: python -m feedline.compat.mxnet.im2rec PREFIX ROOT [options]
"""

import argparse
import dataclasses
import os
import random
import signal
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from feedline import DataError
from feedline._interface.support import plain, write_whole
from feedline.compat.mxnet._lists import Entry, can_be_listed
from feedline.compat.mxnet._packing import Packer

__all__ = ["main"]

# This is MXNet's, so that a folder gives the same list.
_SHUFFLE_SEED = 100


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs the command and returns its exit status. Bad images are reported and left out."""
    options = _parse(arguments)
    try:
        if not options.root.is_dir():
            raise DataError("no such folder; check ROOT", options.root)
        if options.list:
            _write_lists(options)
        else:
            _pack_lists(options)
    except (DataError, OSError) as error:
        _complain(str(error))
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0


def _say(line: str) -> None:
    sys.stdout.write(f"{plain(line)}\n")


def _complain(line: str) -> None:
    sys.stderr.write(f"im2rec: {plain(line)}\n")


def _parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    # Not Typer: scripts pass several values to one --exts, and abbreviate the options.
    parser = argparse.ArgumentParser(
        "im2rec", description="List a folder of images, or pack lists into .rec and .idx files."
    )
    parser.add_argument("prefix", help="the start of the lists' paths")
    parser.add_argument("root", type=Path, help="the folder of images")

    add = parser.add_argument_group("listing").add_argument
    add("--list", action="store_true", help="write PREFIX.lst instead of packing")
    add("--exts", nargs="+", default=[".jpeg", ".jpg", ".png"], help="extensions to list")
    add("--recursive", action="store_true", help="give each folder of images its own label")
    add("--no-shuffle", dest="shuffle", action="store_false", help="keep the order of the names")
    add("--chunks", type=int, default=1, help="number of lists")
    add("--train-ratio", type=float, default=1.0, help="share of images for training")
    add("--test-ratio", type=float, default=0.0, help="share of images for testing")

    add = parser.add_argument_group("packing").add_argument
    add("--pass-through", action="store_true", help="store the files as they are")
    add("--color", type=int, default=1, choices=[-1, 0, 1], help="as stored, grey, or colour")
    add("--center-crop", action="store_true", help="cut the central square")
    add("--resize", type=int, default=0, help="length of the shorter side")
    add("--encoding", default=".jpg", choices=[".jpg", ".png"], help="format of the records")
    add("--quality", type=int, default=95, help="JPEG quality, or PNG compression level")
    add("--pack-label", action="store_true", help="keep all labels of a line")
    add("--num-thread", type=int, default=1, help="threads that prepare images")

    options = parser.parse_args(arguments)
    if min(options.chunks, options.num_thread) < 1 or options.resize < 0:
        parser.error("--chunks and --num-thread must be at least 1, and --resize at least 0")
    if not (0 <= options.train_ratio <= 1 and 0 <= options.test_ratio <= 1):
        parser.error("--train-ratio and --test-ratio must be from 0 to 1")
    return options


def _write_lists(options: argparse.Namespace) -> None:
    extensions = {extension.lower() for extension in options.exts}
    entries: list[Entry] = []
    for label, paths in enumerate(_image_folders(options.root, extensions, options.recursive)):
        if options.recursive:
            _say(f"{paths[0].parent} {label}")
        entries += [
            Entry(0, id_, [label], str(path)) for id_, path in enumerate(paths, len(entries))
        ]
    if not entries:
        raise DataError("it holds no images; check --recursive and --exts", options.root)
    if options.shuffle:
        random.Random(_SHUFFLE_SEED).shuffle(entries)

    size = -(-len(entries) // options.chunks)
    for number in range(options.chunks):
        stem = f"{options.prefix}_{number}" if options.chunks > 1 else options.prefix
        for suffix, part in _splits(size, options.train_ratio, options.test_ratio).items():
            lines = (f"{entry}\n" for entry in entries[number * size :][:size][part])
            write_whole(Path(f"{stem}{suffix}.lst"), os.fsencode("".join(lines)))


def _image_folders(root: Path, extensions: set[str], recursive: bool) -> Iterator[list[Path]]:
    """Lists the images of each folder that has any, relative to the root."""

    def fail(error: OSError) -> None:
        raise error

    for name, subfolders, names in os.walk(root, onerror=fail, followlinks=True):
        subfolders[:] = sorted(subfolders) if recursive else []
        images = []
        for path in (Path(name, file) for file in sorted(names)):
            if path.suffix.lower() not in extensions or not path.is_file():
                continue
            if can_be_listed(str(relative := path.relative_to(root))):
                images.append(relative)
            else:
                _complain(f"skipped {path}: a list cannot hold this name; rename it")
        if images:
            yield images


def _splits(size: int, train: float, test: float) -> dict[str, slice]:
    if train == 1:
        return {"": slice(None)}
    start = int(size * test)
    stop = start + int(size * train)
    splits = {"_train": slice(start, stop)}
    if test:
        splits["_test"] = slice(start)
    if train + test < 1:
        splits["_val"] = slice(stop, None)
    return splits


def _pack_lists(options: argparse.Namespace) -> None:
    prefix = Path(options.prefix).absolute()
    folder = prefix if prefix.is_dir() else prefix.parent
    lists = sorted(path for path in folder.glob("*.lst") if str(path).startswith(str(prefix)))
    if prefix.is_dir() and not lists:
        # The folder of images often has the same name as its lists.
        lists = sorted(p for p in prefix.parent.glob("*.lst") if p.name.startswith(prefix.name))
    if not lists:
        raise DataError("no .lst file starts with this; run with --list first", options.prefix)

    packer = Packer(
        **{field.name: vars(options)[field.name] for field in dataclasses.fields(Packer)}
    )
    for list_file in lists:
        count, errors = packer.pack_list(list_file)
        for error in errors:
            _complain(f"skipped {error}")
        if errors and not count:
            raise DataError(f"none of its {len(errors):,} images can be packed", list_file)
        written = list_file.with_suffix(".rec") if count else f"{list_file} is empty"
        _say(f"{written}: {count:,} records, {len(errors):,} bad files skipped")


if __name__ == "__main__":
    # It exits through an exception, so that partial files are deleted.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    sys.exit(main())
