"""Rows of data, dense or sparse, and the forms in which compiled code reads them."""
