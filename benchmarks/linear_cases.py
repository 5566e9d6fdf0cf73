"""The linear cases: name -> (data recipe, estimator or path function, parameters).

`ratio` is the penalty as a share of the least that zeroes every coefficient.
"""

_NO_INTERCEPT = {"C": 1, "fit_intercept": False}

TUNED = {
    "lasso-riboflavin": ("riboflavin std stdy", "Lasso", {"ratio": 0.01}),
    "lasso-news20": ("news20 tfidf odd", "Lasso", {"ratio": 0.01}),
    "lasso-diamonds": ("diamonds std poly3 std stdy", "Lasso", {"ratio": 0.001}),
    "path-leukemia": ("leukemia all std stdy", "lasso_path", {"ratio": 0.01}),
    "path-bike": ("bike_hour std poly3 std stdy", "lasso_path", {"ratio": 0.001}),
    "logit-a9a": ("a9a", "LogisticRegression", {"C": 1}),
    "logit-magic-raw": ("magic04 poly2", "LogisticRegression", {"C": 1}),
    "logit-news20": ("news20 tfidf odd", "LogisticRegression", {"C": 100}),
    "logit-l1-news20": ("news20 tfidf odd", "LogisticRegression", {"C": 10, "l1_ratio": 1}),
    "softmax-usps": ("usps", "LogisticRegression", {"C": 1}),
    "linsvc-news20": ("news20 tfidf", "LinearSVC", _NO_INTERCEPT),
    "linsvc-fashion": ("fashion_mnist pixels odd", "LinearSVC", _NO_INTERCEPT),
    "hinge-a9a": ("a9a", "LinearSVC", _NO_INTERCEPT | {"loss": "hinge"}),
    "lasso-prostate": ("prostate_ge std stdy", "Lasso", {"ratio": 0.02}),
    "lasso-reuters": ("reuters tfidf", "Lasso", {"ratio": 0.005}),
    "path-cpusmall": ("cpusmall std poly2 std stdy", "lasso_path", {"ratio": 0.001}),
    "logit-w8a": ("w8a", "LogisticRegression", {"C": 1}),
    "logit-l1-spam": ("ng_spam", "LogisticRegression", {"C": 1, "l1_ratio": 1}),
    "softmax-covtype-raw": ("covtype_15k", "LogisticRegression", {"C": 1}),
    "linsvc-reuters": ("reuters tfidf", "LinearSVC", _NO_INTERCEPT),
    "hinge-ijcnn1": ("ijcnn1", "LinearSVC", _NO_INTERCEPT | {"loss": "hinge"}),
    "logit-made": ("made-binary", "LogisticRegression", {"C": 1}),
    "lasso-made": ("made-friedman std poly3 std stdy", "Lasso", {"ratio": 0.001}),
    "lasso-california": ("california std poly3 std stdy", "Lasso", {"ratio": 0.001}),
    "logit-l1-mushrooms": ("mushrooms", "LogisticRegression", {"C": 1, "l1_ratio": 1}),
    "softmax-mnist": ("mnist_10k pixels", "LogisticRegression", {"C": 0.1}),
    "linsvc-made-30-classes": ("made-30-classes", "LinearSVC", _NO_INTERCEPT),
}

# LinearSVC's own default, an unpenalised intercept.
FREE_INTERCEPT = {
    f"{name}-free": (recipe, model, parameters | {"fit_intercept": True})
    for name, (recipe, model, parameters) in TUNED.items()
    if model == "LinearSVC"
}

# No constant in the solvers is chosen on these.
HELD_OUT = {
    "lasso-colon": ("colon std stdy", "Lasso", {"ratio": 0.02}),
    "path-srbct": ("srbct std stdy", "lasso_path", {"ratio": 0.01}),
    "path-abalone": ("abalone std poly3 std stdy", "lasso_path", {"ratio": 0.001}),
    "logit-codrna": ("cod_rna_scaled", "LogisticRegression", {"C": 10}),
    "logit-phishing": ("phishing poly2", "LogisticRegression", {"C": 1}),
    "linsvc-phishing": ("phishing", "LinearSVC", _NO_INTERCEPT),
    "hinge-codrna": ("cod_rna_scaled", "LinearSVC", _NO_INTERCEPT | {"loss": "hinge"}),
    "lasso-magic": ("magic04 std poly3 std stdy", "Lasso", {"ratio": 0.003}),
    "lasso-mnist": ("mnist_10k pixels stdy", "Lasso", {"ratio": 0.01}),
    "path-concrete": ("concrete std poly3 std stdy", "lasso_path", {"ratio": 0.001}),
    "logit-ijcnn1": ("ijcnn1 poly2", "LogisticRegression", {"C": 10}),
    "logit-l1-reuters": ("reuters tfidf", "LogisticRegression", {"C": 30, "l1_ratio": 1}),
    "logit-l1-usps": ("usps odd", "LogisticRegression", {"C": 0.5, "l1_ratio": 1}),
    "softmax-pendigits": ("pendigits std poly2", "LogisticRegression", {"C": 0.3}),
    "linsvc-spam": ("ng_spam tfidf", "LinearSVC", _NO_INTERCEPT | {"C": 3}),
    "linsvc-covtype": ("covtype_15k std", "LinearSVC", _NO_INTERCEPT | {"C": 0.1}),
    "hinge-svmguide1": ("svmguide1 std poly3", "LinearSVC", _NO_INTERCEPT | {"loss": "hinge"}),
}

_LOG_LOSS = {"scoring": "neg_log_loss"}

SEARCHES = {
    "lassocv-riboflavin": ("riboflavin std stdy", "LassoCV", {"eps": 0.01}),
    "lassocv-bike": ("bike_hour std poly3 std stdy", "LassoCV", {}),
    "lassocv-california": ("california std stdy", "LassoCV", {}),
    "logitcv-a9a": ("a9a", "LogisticRegressionCV", _LOG_LOSS),
    "logitcv-reuters": ("reuters tfidf", "LogisticRegressionCV", _LOG_LOSS),
    "logitcv-pendigits": ("pendigits std", "LogisticRegressionCV", _LOG_LOSS),
}

GROUPS = {
    "case": TUNED,
    "free intercept": FREE_INTERCEPT,
    "held-out case": HELD_OUT,
    "search": SEARCHES,
}
CASES = TUNED | FREE_INTERCEPT | HELD_OUT | SEARCHES
