"""Fitted models: frozen arrays that predict, with no knowledge of solvers or scikit-learn."""
