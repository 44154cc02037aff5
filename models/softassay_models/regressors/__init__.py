"""The methods as scikit-learn regressors. `fit` takes `groups`, each row's batch, and validates by whole batch."""

from softassay_models.regressors.kta_lssvr import KTALSSVR
from softassay_models.regressors.mlssvr import MLSSVR
from softassay_models.regressors.rvm import GRAKFCMDRVM, RVM

__all__ = ["GRAKFCMDRVM", "KTALSSVR", "MLSSVR", "RVM"]
