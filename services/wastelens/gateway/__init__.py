"""HTTP in front of the gRPC contracts, and the web pages."""
