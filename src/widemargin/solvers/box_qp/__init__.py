"""The solver of every kernel SVM: working sets, SMO and Newton steps on box-constrained QPs."""
