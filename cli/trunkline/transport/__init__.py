"""The way to the server: requests and their retries, addresses and proxies, files, and names as people type them."""
