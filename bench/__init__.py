"""Side-by-side measurements, on loopback. docs/performance.md has the method."""
