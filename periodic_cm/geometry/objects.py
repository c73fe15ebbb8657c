"""pymatgen and ASE objects become one validated batch."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import chain, groupby
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np
from pymatgen.core import Element, IMolecule, IStructure

from ..core.compiled import Floats
from .batch import Batch, Mixture
from .validation import CARTESIAN, FRACTIONAL, MOLECULE, validate, with_vacuum

_NO_LATTICE = np.zeros((3, 3))
_NOT_PERIODIC = (
    "the structure has no lattice, and this representation is periodic. "
    "Use CoulombMatrix for molecules, or give it a cell (for ase.Atoms, also set pbc=True)."
)


class _Reader:
    """Collects the arrays of runs of objects of one type. Work per site stays out of Python loops."""

    __slots__ = ("charges", "coordinates", "errors", "kinds", "lattices", "mixtures", "offsets")

    def __init__(self) -> None:
        self.lattices: list[Any] = []
        self.kinds = bytearray()
        self.offsets = [0]
        self.coordinates: list[Any] = []
        self.charges: list[Any] = []
        self.mixtures: dict[tuple[int, int], Mixture] = {}
        self.errors: dict[int, str] = {}

    def add_row(self, lattice: Any, kind: int, size: int) -> None:
        self.lattices.append(lattice)
        self.kinds.append(kind)
        self.offsets.append(self.offsets[-1] + size)

    def read_others(self, entries: Sequence[Any]) -> None:
        for entry in entries:
            missing = entry is None or isinstance(entry, float)
            self.errors[len(self.kinds)] = (
                f"the structure is missing ({entry}). Fill in or remove the row."
                if missing
                else f"expected a pymatgen Structure or Molecule, or ase.Atoms, not {type(entry).__name__}. Convert it."
            )
            self.add_row(_NO_LATTICE, MOLECULE, 0)

    def read_atoms(self, entries: Sequence[Any]) -> None:
        for atoms in entries:
            arrays, pbc = atoms.arrays, atoms.pbc.tobytes()
            numbers = arrays["numbers"]
            if "occupancy" in atoms.info:
                numbers = self._read_occupancies(atoms)
            self.coordinates.append(arrays["positions"].ravel())
            self.charges.append(numbers)
            if pbc == b"\1\1\1":
                self.add_row(atoms.cell.array, CARTESIAN, len(numbers))
            else:
                self._add_open_row(atoms.cell.array, arrays["positions"], pbc)

    def _add_open_row(self, lattice: Any, positions: Floats, pbc: Sequence[int]) -> None:
        if any(pbc):
            self.add_row(with_vacuum(lattice, positions, list(pbc)), CARTESIAN, len(positions))
        else:
            self.add_row(_NO_LATTICE, MOLECULE, len(positions))

    def read_dictionaries(self, entries: Sequence[dict[str, Any]]) -> None:
        for entry in entries:
            try:
                # Without the properties, whose "@module" pymatgen would import.
                plain = entry | {"sites": [site | {"properties": {}} for site in entry["sites"]], "properties": {}}
                structure = (IStructure if entry.get("lattice") else IMolecule).from_dict(plain)
            except (KeyError, TypeError, ValueError, AttributeError, IndexError) as error:
                self.errors[len(self.kinds)] = f"the dictionary is not from a structure's as_dict() ({error!r})."
                self.add_row(_NO_LATTICE, MOLECULE, 0)
            else:
                _method_for(type(structure))(self, [structure])  # type: ignore[arg-type]

    def _read_occupancies(self, atoms: Any) -> Any:
        # ASE shows a mixed site as its main element, and keeps the truth in `info` under the site's kind or tag.
        numbers = atoms.numbers.astype(float)
        for site, kind in enumerate(atoms.arrays.get("spacegroup_kinds", atoms.get_tags())):
            shares = atoms.info["occupancy"].get(str(kind), {})
            mixture = [(Element(s).Z if s in Element.__members__ else 0, share) for s, share in shares.items()]
            if mixture and not _is_ordered(mixture):
                numbers[site] = self._add_mixture(len(self.kinds), site, mixture)
        return numbers

    def read_structures(self, entries: Sequence[IStructure]) -> None:
        for periodic, run in groupby(entries, lambda structure: all(structure.lattice.pbc)):
            structures = list(run)
            for structure in structures:
                lattice = structure.lattice
                if periodic:
                    self.add_row(lattice.matrix, FRACTIONAL, len(structure.sites))
                else:
                    self._add_open_row(lattice.matrix, structure.cart_coords, lattice.pbc)
            self._read_sites(structures, "frac_coords" if periodic else "coords")

    def read_molecules(self, entries: Sequence[IMolecule]) -> None:
        for molecule in entries:
            self.add_row(_NO_LATTICE, MOLECULE, len(molecule.sites))
        self._read_sites(entries, "coords")

    def _read_sites(self, entries: Sequence[Any], coordinates: str) -> None:
        sites = list(chain.from_iterable([entry.sites for entry in entries]))
        self.coordinates.extend(map(attrgetter(coordinates), sites))
        # Composition's public accessors hash each element in Python, which triples the time to read a structure.
        species = list(map(attrgetter("_species._data"), sites))
        if all(species) and set(chain.from_iterable(map(dict.values, species))) <= {1}:
            self.charges.append(np.fromiter(map(attrgetter("Z"), chain.from_iterable(species)), float, len(sites)))
            return
        for row, entry in enumerate(entries, len(self.kinds) - len(entries)):
            mixtures = [[(element.Z, share) for element, share in site._species._data.items()] for site in entry.sites]
            self.charges.append(
                [m[0][0] if _is_ordered(m) else self._add_mixture(row, i, m) for i, m in enumerate(mixtures)]
            )

    def _add_mixture(self, row: int, site: int, mixture: list[tuple[int, float]]) -> float:
        """Record a disordered site and return its occupancy-weighted Z, or 0 if it holds a dummy species."""
        if not all(0 < z <= 118 for z, _ in mixture):
            return 0.0
        merged = {z: sum(share for other, share in mixture if other == z) for z in sorted({z for z, _ in mixture})}
        if _is_ordered(list(merged.items())):  # One element in several oxidation states or isotopes.
            return float(mixture[0][0])
        self.mixtures[row, site] = tuple(merged.items())
        return sum(z * share for z, share in merged.items())


def _is_ordered(mixture: list[tuple[int, float]]) -> bool:
    return len(mixture) == 1 and abs(mixture[0][1] - 1) < 1e-8


def _joined(parts: list[Any]) -> Floats:
    return np.array(parts[0], float) if len(parts) == 1 else np.concatenate(parts or [[]], dtype=float)


@cache
def _method_for(kind: type) -> Callable[[_Reader, Sequence[Any]], None]:
    if issubclass(kind, IStructure):
        return _Reader.read_structures
    if issubclass(kind, IMolecule):
        return _Reader.read_molecules
    if issubclass(kind, dict):
        return _Reader.read_dictionaries
    # By name, so that ASE is imported only by those who use it.
    if any(base.__module__ == "ase.atoms" and base.__name__ == "Atoms" for base in kind.__mro__):
        return _Reader.read_atoms
    return _Reader.read_others


def is_structure(entry: object) -> bool:
    """Whether this is a pymatgen ``Structure`` or ``Molecule``, or ``ase.Atoms``."""
    return not isinstance(entry, dict) and _method_for(type(entry)) is not _Reader.read_others  # type: ignore[arg-type]


def disorder_errors(batch: Batch, way_out: str = "Pass disorder='average'") -> dict[int, str]:
    """Say, for each row with partly occupied sites, what they hold."""
    errors, sites = {}, sorted(batch.mixtures)
    rows = np.searchsorted(batch.offsets, sites, side="right") - 1
    for row, group in groupby(zip(rows.tolist(), sites, strict=True), itemgetter(0)):
        held = [site for _, site in group]
        mixtures = list(dict.fromkeys(batch.mixtures[site] for site in held))[:5]
        kinds = "; ".join(", ".join(f"{Element.from_Z(z)} {share:.3g}" for z, share in m) for m in mixtures)
        errors[row] = (
            f"{len(held)} site(s) have partial or mixed occupancy, first site {held[0] - batch.offsets[row]} "
            f"({kinds}). {way_out} to weight by occupancy, or order the sites."
        )
    return errors


def _read_objects(entries: Sequence[Any], n_jobs: int | None) -> Batch:
    reader = _Reader()
    if len(entries) == 1:
        _method_for(type(entries[0]))(reader, entries)  # type: ignore[arg-type]
    else:
        for kind, run in groupby(entries, type):
            _method_for(kind)(reader, list(run))
    batch = Batch(
        np.array(reader.lattices or np.empty((0, 3, 3)), float),
        np.array(reader.offsets, np.int64),
        _joined(reader.coordinates).reshape(-1, 3),
        _joined(reader.charges),
        {reader.offsets[row] + site: mixture for (row, site), mixture in reader.mixtures.items()},
        reader.errors,
    )
    return validate(batch, np.frombuffer(reader.kinds, np.uint8), n_jobs)


def read_batch(
    entries: Sequence[Any] | Batch, disorder: str = "error", *, need_lattice: bool = False, n_jobs: int | None = None
) -> Batch:
    """Copy structures into one batch. Nothing is raised for a bad row: it is emptied and listed in ``errors``.

    Args:
        entries: pymatgen ``Structure`` and ``Molecule`` objects, their ``as_dict()`` and ``ase.Atoms``, in any mix.
            Or a batch, which is not validated again; the result may share its arrays.
        disorder: ``"error"`` rejects partial occupancy; ``"average"`` weights Z by occupancy.
        need_lattice: Reject molecules.
        n_jobs: Threads for the checks.
    """
    if disorder not in ("error", "average"):
        raise ValueError(f"disorder must be 'error' or 'average', not {disorder!r}")
    if isinstance(entries, Batch):
        batch = Batch(*entries.arrays, entries.mixtures, dict(entries.errors))
    else:
        batch = _read_objects(entries, n_jobs)
    if batch.mixtures and disorder == "error":
        batch = batch.rejecting(disorder_errors(batch))
    # One valid lattice settles a single row, in a tenth of the time.
    if need_lattice and not (len(batch.lattices) == 1 and np.count_nonzero(batch.lattices)):
        batch = batch.rejecting(dict.fromkeys(np.flatnonzero(~batch.periodic).tolist(), _NOT_PERIODIC))
    return batch
