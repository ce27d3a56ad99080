"""The Python client. Its logic is written once, as coroutines, and runs blocking or in asyncio."""
