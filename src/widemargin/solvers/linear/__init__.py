"""Solvers for a penalised loss: everything linear, and landmarks."""
