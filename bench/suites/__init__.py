"""One module a suite. Each has `async def measure(run)`."""
