"""What tests share: a real node, real processes and scriptable agents."""
