"""Cross-validated searches for C and gamma, and the automatic choice of a model."""
