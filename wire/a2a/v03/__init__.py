"""A2A 0.3, which is spoken only at the edges.

Each type is named after its 1.0 counterpart. `Type.of(current)` translates to 0.3, and `value.current()` back.
"""
