from feedline._sources.coco import Coco

__all__ = ["Coco"]
