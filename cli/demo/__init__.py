"""What `posthouse demo` plays. Its agents use tunnels and HTTP, as anyone's do."""
