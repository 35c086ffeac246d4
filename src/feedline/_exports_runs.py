from feedline._loader.samplers import Repeated, Weighted

__all__ = ["Repeated", "Weighted"]
