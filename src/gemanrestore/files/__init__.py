"""Images, matrices and tables, in and out. Only this package touches users' files."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
