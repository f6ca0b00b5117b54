"""HTTP: parse, authenticate, ask an actor or a reader, reply."""
