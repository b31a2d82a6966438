"""The web pages, which the gateway serves."""
