"""Solvers: each takes a problem and a start, and gives a solution with its certificate."""
