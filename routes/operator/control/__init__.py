"""What the operator's commands ask over the data folder's socket. These routes are not on the public port."""
