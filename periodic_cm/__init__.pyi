from .core.errors import StructureError as StructureError
from .featurizers.coulomb import CoulombMatrix as CoulombMatrix
from .featurizers.environment import EnvironmentFingerprint as EnvironmentFingerprint
from .featurizers.ewald import EwaldSumMatrix as EwaldSumMatrix
from .featurizers.extended import ExtendedCoulombMatrix as ExtendedCoulombMatrix
from .featurizers.sine import SineMatrix as SineMatrix
from .featurizers.site import SiteEnvironment as SiteEnvironment
from .models.crystal.classifier import CrystalClassifier as CrystalClassifier
from .models.crystal.regressor import CrystalRegressor as CrystalRegressor
from .models.krr.estimator import KRR as KRR
from .workflows.loading import load_model as load_model
from .workflows.properties import PredictedProperties as PredictedProperties

__version__: str
