"""The gateway on the lab cluster, with a real API server, real pods and real clients."""
