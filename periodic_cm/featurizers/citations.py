"""BibTeX entries that the featurizers return from ``citations``."""

FABER_2015 = (
    "@article{faber2015, author={Faber, Felix and Lindmaa, Alexander and von Lilienfeld, O. Anatole and "
    "Armiento, Rickard}, title={Crystal structure representations for machine learning models of formation "
    "energies}, journal={International Journal of Quantum Chemistry}, volume={115}, pages={1094--1101}, "
    "year={2015}, doi={10.1002/qua.24917}}"
)
RUPP_2012 = (
    '@article{rupp2012, author={Rupp, Matthias and Tkatchenko, Alexandre and M{\\"u}ller, Klaus-Robert and '
    "von Lilienfeld, O. Anatole}, title={Fast and accurate modeling of molecular atomization energies with machine "
    "learning}, journal={Physical Review Letters}, volume={108}, pages={058301}, year={2012}, "
    "doi={10.1103/PhysRevLett.108.058301}}"
)
