"""What every layer rests on: compilation, threads, vectors, memory and parameter checks."""
