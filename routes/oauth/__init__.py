"""The OAuth server's endpoints and pages."""
