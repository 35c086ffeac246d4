"""feedline turns the files you already have into training batches.

A source knows where samples are, transforms say what to make of each, and the loader decides the
order and delivers batches.
"""

import lazy_loader

__version__ = "0.2.0"

# A name's module is imported when the name is first used, so a program pays only for what it uses.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
