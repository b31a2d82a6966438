"""What every service needs: settings, the gRPC server, databases, logs and sites."""
