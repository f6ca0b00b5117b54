"""Routes served only on the operator's Unix socket."""
