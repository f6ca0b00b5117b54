"""The types, errors and state tables that cross a boundary. No I/O."""
