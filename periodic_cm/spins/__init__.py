"""Order parameters from support vector machines, after Ponte and Melko, Phys. Rev. B 96, 205146 (2017)."""

import lazy_loader

# The names in __init__.pyi load on first use, because matminer and pymatgen take seconds to import.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
