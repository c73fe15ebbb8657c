"""The least that each code's files must hold, for CsCl with a = 4.1 Å and an energy of -6.5 eV."""

import io

import ase.db
import ase.io
from ase import Atoms
from ase.calculators.singlepoint import SinglePointCalculator
from ase.units import create_units

_UNITS = create_units("2006")  # as ASE reads Quantum ESPRESSO
_EDGE = 4.1 / _UNITS["Bohr"]
_CELL = "4.1 0 0\n0 4.1 0\n0 0 4.1"
_VECTORS = "".join(f"<v>{row}</v>" for row in _CELL.split("\n"))
_STRUCTURE = (
    f'<crystal><varray name="basis">{_VECTORS}</varray></crystal>'
    '<varray name="positions"><v>0 0 0</v><v>.5 .5 .5</v></varray>'
)
_ENERGY = '<energy><i name="e_fr_energy">-6.5</i><i name="e_0_energy">-6.5</i></energy>'

TEXTS = {
    "vasprun.xml": f"""<?xml version="1.0" encoding="ISO-8859-1"?>
<modeling>
<kpoints><varray name="kpointlist"><v>0 0 0</v></varray><varray name="weights"><v>1</v></varray></kpoints>
<atominfo><array name="atoms"><set><rc><c>Cs</c></rc><rc><c>Cl</c></rc></set></array></atominfo>
<structure name="initialpos">{_STRUCTURE}</structure>
<calculation><scstep>{_ENERGY}</scstep><structure>{_STRUCTURE}</structure>{_ENERGY}</calculation>
</modeling>
""",
    "OUTCAR": f""" vasp.6.3.0
 POTCAR:    PAW_PBE Cs_sv 08Apr2002
 POTCAR:    PAW_PBE Cl 06Sep2000
 POTCAR:    PAW_PBE Cs_sv 08Apr2002
 POTCAR:    PAW_PBE Cl 06Sep2000
   ions per type =               1   1
--------------------------------------- Iteration      1(   1)  ---------------------------------------
      direct lattice vectors                 reciprocal lattice vectors
{_CELL}

 POSITION                                       TOTAL-FORCE (eV/Angst)
 -----------------------------------------------------------------------------------
      0.00000      0.00000      0.00000         0.000000      0.000000      0.100000
      2.05000      2.05000      2.05000         0.000000      0.000000     -0.100000
 -----------------------------------------------------------------------------------
  FREE ENERGIE OF THE ION-ELECTRON SYSTEM (eV)
  ---------------------------------------------------
  free  energy   TOTEN  =        -6.50000000 eV

  energy  without entropy=       -6.50000000  energy(sigma->0) =       -6.50000000
""",
    "XDATCAR": f"CsCl\n1\n{_CELL}\nCs Cl\n1 1\nDirect configuration=     1\n0 0 0\n.5 .5 .5\n",
    "scf.in": f"""&control\n/\n&system\n ibrav=0, nat=2, ntyp=2\n/
ATOMIC_SPECIES\nCs 132.9 Cs.upf\nCl 35.45 Cl.upf
CELL_PARAMETERS angstrom\n{_CELL}\nATOMIC_POSITIONS crystal\nCs 0 0 0\nCl .5 .5 .5
""",
    "scf.out": f"""     Program PWSCF v.7.2 starts
     number of atoms/cell      =            2
     number of atomic types    =            2
     celldm(1)=   {4.1 / _UNITS["Bohr"]:.9f}  celldm(2)=   0.000000  celldm(3)=   0.000000
     crystal axes: (cart. coord. in units of alat)
               a(1) = (   1.000000   0.000000   0.000000 )
               a(2) = (   0.000000   1.000000   0.000000 )
               a(3) = (   0.000000   0.000000   1.000000 )
     site n.     atom                  positions (alat units)
         1           Cs  tau(   1) = (   0.0000000   0.0000000   0.0000000  )
         2           Cl  tau(   2) = (   0.5000000   0.5000000   0.5000000  )
!    total energy              =     {-6.5 / _UNITS["Ry"]:.9f} Ry
""",
    "a.cell": f"%BLOCK LATTICE_CART\n{_CELL}\n%ENDBLOCK LATTICE_CART\n"
    "%BLOCK POSITIONS_FRAC\nCs 0 0 0\nCl .5 .5 .5\n%ENDBLOCK POSITIONS_FRAC\n",
    "a.res": "TITL CsCl 0 68.9 -6.5 0 0 2 (Pm-3m) n - 1\nCELL 1.54 4.1 4.1 4.1 90 90 90\nLATT -1\nSFAC Cs Cl\n"
    "Cs 1 0.0 0.0 0.0 1.0\nCl 2 0.5 0.5 0.5 1.0\nEND\n",
    "geometry.in": "".join(f"lattice_vector {row}\n" for row in _CELL.split("\n"))
    + "atom_frac 0 0 0 Cs\natom_frac .5 .5 .5 Cl\n",
    "a.xsf": f"CRYSTAL\nPRIMVEC\n{_CELL}\nPRIMCOORD\n2 1\n55 0 0 0\n17 2.05 2.05 2.05\n",
    "a.geom": f""" BEGIN header\n\n END header\n
 0  F F F T  <-- c
 {-6.5 / _UNITS["Hartree"]} {-6.5 / _UNITS["Hartree"]}  <-- E
 {_EDGE} 0 0  <-- h
 0 {_EDGE} 0  <-- h
 0 0 {_EDGE}  <-- h
 Cs 1 0 0 0  <-- R
 Cl 1 {_EDGE / 2} {_EDGE / 2} {_EDGE / 2}  <-- R
 Cs 1 0 0 0  <-- F
 Cl 1 0 0 0  <-- F

""",
}
WITH_ENERGY = ("vasprun.xml", "OUTCAR", "scf.out", "a.res")


def frames(count):
    """CsCl at growing volumes, with an energy, a key and an array for each."""
    for step in range(count):
        atoms = Atoms("CsCl", scaled_positions=[[0, 0, 0], [0.5] * 3], cell=[4.1 + step / 10] * 3, pbc=True)
        atoms.info["gap"] = 5.0 - step
        atoms.calc = SinglePointCalculator(atoms, energy=-6.5 + step, charges=[0.8, -0.8])
        yield atoms


def extended_xyz(count):
    ase.io.write(stream := io.StringIO(), list(frames(count)), format="extxyz")
    return stream.getvalue()


def write_database(path, count):
    database = ase.db.connect(path)
    for atoms in frames(count):
        database.write(atoms, gap=atoms.info["gap"])
    return path
