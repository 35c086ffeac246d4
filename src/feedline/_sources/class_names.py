"""What a source calls its labels."""


def class_names(source: object) -> dict[int, str]:
    """COCO's categories have gaps in their numbers. Other sources list their classes."""
    if isinstance(categories := getattr(source, "categories", None), dict):
        return categories
    return dict(enumerate(map(str, getattr(source, "classes", ()))))
