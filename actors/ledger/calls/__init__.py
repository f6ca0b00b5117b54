"""Paying for calls of the models and APIs that the operator has added."""
