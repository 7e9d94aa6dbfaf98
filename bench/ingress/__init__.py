"""The benchmark of the Ingress controller: `./dev bench ingress`."""
