"""The wm-* commands, which stand in for the programs of LIBSVM and LIBLINEAR."""
