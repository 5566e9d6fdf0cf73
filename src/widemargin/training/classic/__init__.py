"""Training with the conventions of LIBSVM and LIBLINEAR, on our own solvers."""
