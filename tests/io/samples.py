"""Small structure files, each written for these tests."""

import io
import json

import ase.io
import numpy as np
from ase import Atoms
from pymatgen.core import Lattice, Structure

from periodic_cm.io import read_structures

SITE_TAGS = ("label", "fract_x", "fract_y", "fract_z")


def cif(sites, tags=SITE_TAGS, group="P 1", cell=(5.64, 5.64, 5.64, 90, 90, 90), extra="", name="sample"):
    names = [f"length_{axis}" for axis in "abc"] + [f"angle_{angle}" for angle in ("alpha", "beta", "gamma")]
    lines = [f"data_{name}", *(f"_cell_{tag} {value}" for tag, value in zip(names, cell, strict=True)), extra]
    lines += [f"_symmetry_space_group_name_H-M '{group}'"] if group else []
    return "\n".join([*lines, "loop_", *(f"_atom_site_{tag}" for tag in tags), *sites, ""])


def poscar(names="Na Cl", counts="1 1", title="salt", scale="1.0", mode="Direct", atoms=("0 0 0", ".5 .5 .5")):
    lattice = ["0 2.82 2.82", "2.82 0 2.82", "2.82 2.82 0"]
    return "\n".join([title, scale, *lattice, *filter(None, [names, counts, mode]), *atoms, ""])


ROCK_SALT = cif(["Na1 0 0 0", "Cl1 .5 .5 .5"], group="F m -3 m")
MIXED = cif(["Cu1 0 0 0 0.6", "Ni1 0 0 0 0.4"], (*SITE_TAGS, "occupancy"), "F m -3 m", (3.6, 3.6, 3.6, 90, 90, 90))
WATER = "3\nwater\nO 0 0 0\nH 0.96 0 0\nH -0.24 0.93 0\n"


def triclinic(seed=0, species=("Li", "Fe", "O", "O")):
    """A crystal with no symmetry, so that a transposed lattice or a swapped site shows."""
    rng = np.random.default_rng(seed)
    lattice = Lattice.from_parameters(*(4 + rng.random(3)), *(80 + 20 * rng.random(3)))
    corners = np.array([[0, 0, 0], [0.5, 0.5, 0], [0.5, 0, 0.5], [0, 0.5, 0.5], [0.5, 0.5, 0.5]])[: len(species)]
    return Structure(lattice, species, corners + 0.1 * rng.random(corners.shape))


def text_of(structure, kind):
    """A structure as pymatgen or ASE writes it."""
    if kind == "extxyz":
        stream = io.StringIO()
        atoms = Atoms(structure.atomic_numbers, structure.cart_coords, cell=structure.lattice.matrix, pbc=True)
        ase.io.write(stream, atoms, format="extxyz")
        return stream.getvalue()
    return json.dumps(structure.as_dict()) if kind == "json" else structure.to(fmt=kind)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return path


def read_one(path, text):
    (row,) = read_structures(write(path, text)).itertuples()
    return row


def assert_same(found, expected):
    assert [site.specie.Z for site in found] == [site.specie.Z for site in expected]
    np.testing.assert_allclose(found.lattice.parameters, expected.lattice.parameters, atol=1e-6)
    np.testing.assert_allclose(found.distance_matrix, expected.distance_matrix, atol=1e-6)
