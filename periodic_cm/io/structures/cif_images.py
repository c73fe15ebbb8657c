"""The cell that symmetry operations generate from a CIF's listed sites."""

import math
from collections.abc import Sequence

import numpy as np

from ...core.compiled import Floats, Ints, kernel
from ...core.limits import MAX_COORDINATE
from ...geometry.neighbors import SITE, site_grid, sites_near
from ..text import InputError
from .sites import Occupants, check_site_count

MAX_IMAGES = 2_000_000
# Å. Images of one site this close are a special position with rounded coordinates, such as 0.333 for a third.
SAME_IMAGE = 0.4
SAME_SPLIT_IMAGE = 0.05  # Å, for a site that is at most half full: it may really be split in two
SAME_POSITION = 5e-4  # Å. Different listed sites this close share one position.


@kernel
def _wrap(points: Floats) -> bool:
    """Move points into the cell, unless one is no ordinary number."""
    for i in range(len(points)):
        for k in range(3):
            if not abs(points[i, k]) <= MAX_COORDINATE:
                return False
            points[i, k] -= math.floor(points[i, k])
    return True


@kernel
def _is_near(one: Floats, other: Floats, lattice: Floats, tolerance: float, shift: Floats) -> bool:
    """Whether two points are close, counting whole translations. ``shift`` gets the step from one to the other."""
    square = 0.0
    for k in range(3):
        shift[k] = other[k] - one[k] - math.floor(other[k] - one[k] + 0.5)
    for x in range(3):
        square += (shift[0] * lattice[0, x] + shift[1] * lattice[1, x] + shift[2] * lattice[2, x]) ** 2
    return square < tolerance**2


@kernel
def _apply(operation: Floats, point: Floats, image: Floats) -> None:
    for k in range(3):
        moved = operation[k, 0] * point[0] + operation[k, 1] * point[1] + operation[k, 2] * point[2] + operation[k, 3]
        image[k] = moved - math.floor(moved)


@kernel
def _orbits(points: Floats, tolerances: Floats, operations: Floats, lattice: Floats) -> tuple[Floats, Ints]:
    """Each point's distinct images, once it is on the special position that it was rounded from; and their points."""
    images, owners = np.empty((len(points) * len(operations), 3)), np.empty(len(points) * len(operations), np.int64)
    point, shift, total, count = np.empty(3), np.empty(3), np.empty(3), 0
    for row in range(len(points)):
        for k in range(3):
            point[k] = points[row, k]
        for _ in range(2):  # The first move may bring more images within reach.
            total[:] = 0.0
            fixing = 0
            for operation in operations:
                _apply(operation, point, images[count])
                if _is_near(point, images[count], lattice, tolerances[row], shift):
                    fixing += 1
                    for k in range(3):
                        total[k] += shift[k]
            for k in range(3):
                point[k] += total[k] / max(fixing, 1)
        start = count
        for operation in operations:
            _apply(operation, point, images[count])
            owners[count], is_new = row, True
            for earlier in range(start, count):
                if _is_near(images[earlier], images[count], lattice, tolerances[row], shift):
                    is_new = False
                    break
            count += is_new
    return images[:count], owners[:count]


@kernel
def _first_at_position(images: Floats, lattice: Floats) -> Ints:
    positions, firsts = np.empty((len(images), 3)), np.arange(len(images))
    for i in range(len(images)):
        for x in range(3):
            positions[i, x] = images[i, 0] * lattice[0, x] + images[i, 1] * lattice[1, x] + images[i, 2] * lattice[2, x]
    grid, found = site_grid(lattice, positions, SAME_POSITION), np.empty((4, 5))
    for i in range(len(images)):
        if firsts[i] == i:
            found, count = sites_near(grid, i, SAME_POSITION, found)
            for k in range(count):
                firsts[int(found[k, SITE])] = min(i, firsts[int(found[k, SITE])])
    return firsts


def expand(
    sites: Sequence[Occupants], points: np.ndarray, operations: np.ndarray, lattice: np.ndarray
) -> tuple[list[Occupants], np.ndarray]:
    """Apply the operations, and merge the sites that share a position."""
    if len(points) * len(operations) > MAX_IMAGES:
        raise InputError(f"{len(points):,} sites with {len(operations):,} operations is past the limit; export in P1")
    images, listed = points.copy(), list(sites)
    if not _wrap(images):
        raise InputError("the coordinates hold NaN, infinite or enormous numbers")
    if len(operations) > 1:
        tolerances = [SAME_IMAGE if sum(share for _, share in site) > 0.6 else SAME_SPLIT_IMAGE for site in sites]
        images, owners = _orbits(images, np.array(tolerances), operations, lattice)
        check_site_count(len(images))
        listed = [sites[row] for row in owners.tolist()]
    firsts = _first_at_position(images, lattice).tolist()
    if len(set(firsts)) == len(firsts):
        return listed, images
    merged: dict[int, Occupants] = {}
    for first, occupants in zip(firsts, listed, strict=True):
        held = merged.get(first, ())
        is_repeat = held == occupants and held[0][1] == 1  # some programs list equivalent atoms too
        merged[first] = held if is_repeat or len(held) > 100 else held + occupants
    return list(merged.values()), images[list(merged)]
