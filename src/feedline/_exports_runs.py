from feedline._loader.batch_transform import BatchTransform
from feedline._loader.samplers import Repeated, Weighted
from feedline._sources.concat import Concat, Mix
from feedline._sources.external import External
from feedline._sources.subset import Subset, split

__all__ = ["BatchTransform", "Concat", "External", "Mix", "Repeated", "Subset", "Weighted", "split"]
