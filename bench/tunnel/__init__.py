"""The tunnel beside `kubectl port-forward`."""
