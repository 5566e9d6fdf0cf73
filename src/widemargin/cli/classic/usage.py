"""Each command's flags, and the text that explains them."""

from typing import NamedTuple

from widemargin.cli.classic.flags import SWITCH, WEIGHT, Flag, real, whole


class Usage(NamedTuple):
    flags: dict[str, Flag]
    n_files: range
    text: str


SVM_TRAIN = Usage(
    {
        "s": Flag(whole, 0),
        "t": Flag(whole, 2),
        "d": Flag(whole, 3),
        "h": Flag(whole, 1),
        "g": Flag(real, 0.0),
        "r": Flag(real, 0.0),
        "c": Flag(real, 1.0),
        "n": Flag(real, 0.5),
        "p": Flag(real, 0.1),
        "m": Flag(real, 100.0),
        "e": Flag(real, 0.001),
        "b": Flag(whole, 0),
        "w": WEIGHT,
        "v": Flag(whole),
        "q": SWITCH,
    },
    range(1, 3),
    """\
Usage: wm-svm-train [options] training_set_file [model_file]
Trains a kernel SVM, as LIBSVM's svm-train does. Defaults are in brackets.
  -s TYPE     0 C-SVC, 1 nu-SVC, 2 one-class, 3 epsilon-SVR, 4 nu-SVR [0]
  -t KERNEL   0 u.v, 1 (gamma u.v + coef0)^degree, 2 exp(-gamma |u-v|^2),
              3 tanh(gamma u.v + coef0), 4 precomputed, in the data file [2]
  -d DEGREE   [3]
  -g GAMMA    [1 / the largest index]
  -r COEF0    [0]
  -c COST     C, for -s 0, 3 and 4 [1]
  -n NU       for -s 1, 2 and 4 [0.5]
  -p EPSILON  the error that costs nothing, for -s 3 [0.1]
  -m MB       the most memory for kernel values [100]
  -e TOL      the largest violation of the conditions for an optimum [0.001]
  -h 0|1      set aside rows that are unlikely to change [1]
  -b 0|1      also learn probabilities [0]
  -wLABEL W   multiply C by W for that class, for -s 0 [1]
  -v FOLDS    cross-validate, and save no model
  -q          print only warnings and the result of -v
model_file is by default the data file's name with .model added, in the current folder.""",
)

TRAIN = Usage(
    {
        "s": Flag(whole),
        "c": Flag(real),
        "p": Flag(real),
        "n": Flag(real, 0.5),
        "e": Flag(real),
        "B": Flag(real, -1.0),
        "R": SWITCH,
        "C": SWITCH,
        "w": WEIGHT,
        "v": Flag(whole),
        "q": SWITCH,
    },
    range(1, 3),
    """\
Usage: wm-train [options] training_set_file [model_file]
Trains a linear model, as LIBLINEAR's train does. Defaults are in brackets.
  -s TYPE     the loss and the penalty [1]
                0, 7    logistic, L2               6    logistic, L1
                1, 2    squared hinge, L2          5    squared hinge, L1
                3       hinge, L2                  21   one-class SVM
                11, 12  regression: squared error beyond -p, L2
                13      regression: absolute error beyond -p, L2
  -c COST     C [1]
  -p EPSILON  the error that costs nothing, for regression [0.1]
  -n NU       for -s 21 [0.5]
  -e TOL      a stricter tolerance than the usual one
  -B BIAS     if 0 or more, add a feature with this value to each row [-1]
  -R          do not penalise that feature; for -B 1 with -s 0, 2, 5, 6 or 11
  -wLABEL W   multiply C by W for that class [1]
  -v FOLDS    cross-validate, and save no model
  -C          search for C (and -p) by cross-validation, for -s 0, 2 or 11
  -q          print only warnings and the result of -v or -C
model_file is by default the data file's name with .model added, in the current folder.""",
)

_PREDICTION = """\
Usage: {} [options] test_file model_file output_file
Predicts with a {} model, and scores the predictions against the labels in test_file.
  -b 0|1  also write probabilities, if the model has them [0]
  -q      print no score"""
_PREDICTION_FLAGS = {"b": Flag(whole, 0), "q": SWITCH}
SVM_PREDICT = Usage(_PREDICTION_FLAGS, range(3, 4), _PREDICTION.format("wm-svm-predict", "LIBSVM"))
PREDICT = Usage(_PREDICTION_FLAGS, range(3, 4), _PREDICTION.format("wm-predict", "LIBLINEAR"))

SVM_SCALE = Usage(
    {
        "l": Flag(real, -1.0),
        "u": Flag(real, 1.0),
        "y": Flag(real, None, 2),
        "s": Flag(),
        "r": Flag(),
    },
    range(1, 2),
    """\
Usage: wm-svm-scale [options] data_filename
Scales each feature and writes to standard output, as LIBSVM's svm-scale does.
  -l LOWER        what a feature's least value becomes [-1]
  -u UPPER        what its greatest value becomes [1]
  -y LOWER UPPER  scale the labels too
  -s FILE         save the ranges
  -r FILE         use saved ranges, as test data should""",
)
