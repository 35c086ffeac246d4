"""Writes LMDB databases. Caffe's and Caffe2's records are made by the protobuf package."""

import lmdb
from google.protobuf import descriptor_pb2, message_factory

# A field is (name, number, type). A type that ends in * repeats, and one that ends in + is packed.
_MESSAGES = {
    "Datum": [
        ("channels", 1, "int32"),
        ("height", 2, "int32"),
        ("width", 3, "int32"),
        ("data", 4, "bytes"),
        ("label", 5, "int32"),
        ("float_data", 6, "float*"),
        ("encoded", 7, "bool"),
    ],
    "Box": [
        *((name, at + 1, "float") for at, name in enumerate(["xmin", "ymin", "xmax", "ymax"])),
        ("label", 5, "int32"),
        ("difficult", 6, "bool"),
    ],
    "Annotation": [("instance_id", 1, "int32"), ("bbox", 2, "Box")],
    "Group": [("group_label", 1, "int32"), ("annotation", 2, "Annotation*")],
    "AnnotatedDatum": [("datum", 1, "Datum"), ("type", 2, "int32"), ("groups", 3, "Group*")],
    "Tensor": [
        ("dims", 1, "int64*"),
        ("data_type", 2, "int32"),
        ("float_data", 3, "float+"),
        ("int32_data", 4, "int32+"),
        ("byte_data", 5, "bytes"),
        ("string_data", 6, "bytes*"),
        ("int64_data", 10, "int64+"),
    ],
    "TensorProtos": [("protos", 1, "Tensor*")],
}


def _classes():
    file = descriptor_pb2.FileDescriptorProto(name="caffe.proto")
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for field_name, number, kind in fields:
            field = message.field.add(name=field_name, number=number)
            field.label = field.LABEL_REPEATED if kind[-1] in "*+" else field.LABEL_OPTIONAL
            if kind[-1] == "+":
                field.options.packed = True
            if (kind := kind.rstrip("*+")) in _MESSAGES:
                field.type, field.type_name = field.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = getattr(field, f"TYPE_{kind.upper()}")
    return message_factory.GetMessages([file])


_CLASSES = _classes()


def datum(**fields):
    return _CLASSES["Datum"](**fields).SerializeToString()


def annotated_datum(image, groups):
    """`groups` maps a label to the fields of its boxes."""
    groups = [
        {"group_label": label, "annotation": [{"bbox": box} for box in boxes]}
        for label, boxes in groups.items()
    ]
    inner = {"data": image, "encoded": True, "label": -1}
    return _CLASSES["AnnotatedDatum"](datum=inner, type=0, groups=groups).SerializeToString()


def tensor_protos(*tensors):
    return _CLASSES["TensorProtos"](protos=tensors).SerializeToString()


def write_lmdb(path, entries, **options):
    """`entries` is a dictionary, or a list of values that get Caffe's numbered keys."""
    if not isinstance(entries, dict):
        entries = {f"{number:08}": value for number, value in enumerate(entries)}
    path.parent.mkdir(parents=True, exist_ok=True)
    options |= {"map_size": 1 << 30, "lock": False, "sync": False}
    with lmdb.open(str(path), **options) as database, database.begin(write=True) as writer:
        for key, value in entries.items():
            writer.put(key.encode() if isinstance(key, str) else key, value)
    return path
