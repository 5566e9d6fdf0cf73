"""Everything that users call, beside a peer, on inputs of every awkward shape."""
