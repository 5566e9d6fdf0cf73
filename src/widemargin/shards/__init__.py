"""Data in pieces: on disk, in a memory map or on a cluster. Only sums over a piece travel."""
