"""The estimators: thin doors, in scikit-learn's style, to `training` and `models`."""
