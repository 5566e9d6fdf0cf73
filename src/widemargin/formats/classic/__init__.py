"""The model and range files of LIBSVM and LIBLINEAR."""
