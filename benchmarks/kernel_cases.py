"""The kernel cases: name -> (data recipe, estimator, parameters)."""

TUNED = {
    "svc-a9a": ("a9a", "SVC", {"C": 1}),
    "svc-w8a": ("w8a", "SVC", {"C": 8, "gamma": 0.05}),
    "svc-ijcnn1": ("ijcnn1", "SVC", {"C": 32, "gamma": 2}),
    "svc-codrna": ("cod_rna_scaled", "SVC", {"C": 10}),
    "svc-magic-hard": ("magic04 std", "SVC", {"C": 300}),
    "svc-fashion": ("fashion_mnist pixels", "SVC", {"C": 10}),
    "svc-covtype": ("covtype_15k std", "SVC", {"C": 100, "gamma": 0.1}),
    "svc-usps-poly": ("usps", "SVC", {"C": 10, "kernel": "poly", "coef0": 1}),
    "svc-reuters": ("reuters tfidf", "SVC", {"C": 10, "gamma": 1}),
    "svc-small": ("svmguide3 std", "SVC", {"C": 8}),
    "svr-california": ("california std stdy", "SVR", {"C": 10}),
    "oneclass-ijcnn1": ("ijcnn1", "OneClassSVM", {"nu": 0.1}),
}

# Text of many rows, and small fits.
ALSO_TUNED = {
    "svc-news20-odd": ("news20 tfidf odd", "SVC", {"C": 10, "gamma": 1}),
    "svc-news20": ("news20 tfidf", "SVC", {"C": 10, "gamma": 1}),
    "svc-leukemia": ("leukemia all std", "SVC", {"C": 10}),
    "svr-diabetes": ("diabetes std stdy", "SVR", {}),
}

# No constant in the solver is chosen on these.
HELD_OUT = {
    "svc-mnist": ("mnist_10k pixels", "SVC", {"C": 5}),
    "svc-pendigits": ("pendigits std", "SVC", {"C": 10}),
    "svc-phishing": ("phishing", "SVC", {"C": 10}),
    "svc-spam": ("ng_spam", "SVC", {"C": 3}),
    "nusvc-svmguide1": ("svmguide1 all std", "NuSVC", {"nu": 0.15}),
    "svr-bike": ("bike_hour std stdy", "SVR", {"C": 3}),
    "nusvr-cpusmall": ("cpusmall std stdy", "NuSVR", {"C": 3}),
    "svc-made": ("made-binary", "SVC", {"C": 3}),
    "svc-made-30-classes": ("made-30-classes", "SVC", {}),
    "svr-made": ("made-friedman std stdy", "SVR", {}),
}

CASES = TUNED | ALSO_TUNED | HELD_OUT
