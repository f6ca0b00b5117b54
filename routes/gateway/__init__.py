"""Models and APIs that the operator has added."""
