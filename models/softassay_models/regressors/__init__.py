"""The methods as scikit-learn regressors. `fit` takes `groups`, each row's batch, and validates by whole batch."""

from softassay_models.regressors.kta_lssvr import KTALSSVR

__all__ = ["KTALSSVR"]
