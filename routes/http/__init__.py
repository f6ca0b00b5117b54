"""What all routes share: typed endpoints, requests, streams and the server."""
