from feedline._sources.tables.csv import CSV
from feedline._sources.tables.libsvm import LibSVM
from feedline._sources.tables.mnist import MNIST
from feedline._sources.tables.tensors import TensorDataset

__all__ = ["CSV", "MNIST", "LibSVM", "TensorDataset"]
