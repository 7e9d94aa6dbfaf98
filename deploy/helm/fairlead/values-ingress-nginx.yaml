# Takes the place of ingress-nginx. Install it in the namespace ingress-nginx; see docs/guides/ingress-nginx.md.
ingressClass:
  name: nginx
  controller: k8s.io/ingress-nginx
configMapName: ingress-nginx-controller
service:
  name: ingress-nginx-controller # SkyPilot reads its address from this Service
