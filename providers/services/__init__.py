"""The services that the node sells, one module each."""
