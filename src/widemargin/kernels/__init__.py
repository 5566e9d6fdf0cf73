"""Kernels, and the products of their matrices that solvers and models ask for."""
