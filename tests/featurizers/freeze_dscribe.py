"""Write dscribe.json. It needs the bench extra: python -m tests.featurizers.freeze_dscribe"""

import json
from pathlib import Path

from .samples import formaldehyde, triclinic

FROZEN = Path(__file__).with_name("dscribe.json")
CASES = {"CoulombMatrix": formaldehyde, "SineMatrix": triclinic, "EwaldSumMatrix": triclinic}
PERMUTATIONS = {"unsorted": "none", "sorted": "sorted_l2", "eigenvalues": "eigenspectrum"}

if __name__ == "__main__":
    from dscribe import descriptors

    values = {}
    for name, make in CASES.items():
        options = {"accuracy": 1e-12} if name == "EwaldSumMatrix" else {}
        for output, permutation in PERMUTATIONS.items():
            descriptor = getattr(descriptors, name)(5, permutation=permutation)
            values[f"{name} {output}"] = descriptor.create(make().to_ase_atoms(), **options).tolist()
    FROZEN.write_text("{\n" + ",\n".join(f'"{key}": {json.dumps(row)}' for key, row in values.items()) + "\n}\n")
