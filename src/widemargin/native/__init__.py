"""Machinery under the compiled code: compilation, its disk cache, threads and vectors."""
