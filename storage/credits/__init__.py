"""The books, merchants and their offers."""
