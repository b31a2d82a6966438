"""The analytics service: recorded answers and their composition."""
