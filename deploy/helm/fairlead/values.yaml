image:
  # What `./dev image` makes. Push it to a registry that your nodes can reach, and name that here.
  repository: localhost/fairlead
  tag: "" # the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: [] # names

replicas: 2

ingressClass:
  name: fairlead
  # Empty for fairlead.dev/ingress-controller, or for fairlead.dev/NAME if the class has another name.
  controller: ""
  create: true
  default: false
  watchWithoutClass: false

gatewayApi:
  # Needs the Gateway API's CRDs, which this chart does not install.
  enabled: false
  className: fairlead
  # Empty for fairlead.dev/gateway-controller, or for fairlead.dev/NAME if the class has another name.
  controller: ""
  createClass: true

# Empty for all. With a list, the gateway has rights in those namespaces only.
watchNamespaces: []

# Write the Service's addresses in the status of Ingresses and Gateways, or these addresses in their place.
publishService: true
publishAddresses: []

# A TLS Secret in the release's namespace, for names that have no certificate. Without it, each replica signs its own.
defaultCertificate: ""
sslPassthrough: false

# ingress-nginx's global settings, such as use-proxy-protocol. See docs/annotations.md.
config: {}
# Their ConfigMap. If one of this name exists and is not the release's, it is read as it is. `helm template`
# cannot tell, so it makes one that is named here only if `config` has something.
configMapName: ""

# TCP ports to forward, such as "5432": shop/postgres:5432
tcp: {}

service:
  name: "" # the release's
  type: LoadBalancer
  annotations: {}
  # port: 0 leaves one out of the Service, and nodePort pins it. If the load balancer ends TLS, give https
  # `targetPort: http`; backends are then told port 80, unless a trusted load balancer names another.
  http: {port: 80}
  https: {port: 443}
  # For Gateway listeners on other ports, such as {name: postgres, port: 5432}.
  extraPorts: []
  # Further fields of the Service's spec, such as externalTrafficPolicy, loadBalancerSourceRanges or externalIPs.
  spec: {}

# SSH and TCP to pods. See docs/tunnels.md.
tunnels:
  enabled: false
  hosts: [] # on which SkyPilot's paths are the gateway's
  # A Secret whose key tokens.csv holds users beside the cluster's own.
  tokenSecret: ""
  # The TLS Secret that replicas share. The chart makes one and keeps it across upgrades; `helm template` cannot keep it,
  # so with Argo CD or the like, name your own.
  peerSecret: ""

shutdown:
  # A stopping replica accepts connections until none has come for this long.
  delaySeconds: 5
  # The longest that it then keeps streams. It exits as soon as the last one ends.
  graceSeconds: 3600

# Further flags of `fairlead serve`, and what they may need.
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

resources:
  requests: {cpu: 100m, memory: 64Mi}
podAnnotations: {}
podLabels: {}
# Merged over the restricted defaults. On OpenShift, set runAsUser, runAsGroup and fsGroup to null.
podSecurityContext: {runAsUser: 65532, runAsGroup: 65532, fsGroup: 65532}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
# Each gets the pods' labelSelector, unless it has its own.
topologySpreadConstraints:
  - {topologyKey: kubernetes.io/hostname, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway}
  - {topologyKey: topology.kubernetes.io/zone, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway}

disruptionBudget:
  enabled: true
  maxUnavailable: 1

autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 10
  cpuPercent: 80

serviceMonitor:
  # Needs the Prometheus operator's CRDs.
  enabled: false
  interval: 30s
  labels: {}

# A permanent SSH jump host. See docs/jump.md.
jump:
  enabled: false
  # The pods that it reaches.
  namespace: "" # the release's
  selector: fairlead.dev/jump=true
  # A Secret in the release's namespace, each of whose values is an authorized_keys file.
  keysSecret: jump-keys
  # A Secret whose `key` is the host's private key. Without it, the chart makes one and keeps it, as for peerSecret.
  hostKeySecret: ""
  replicas: 1
  service:
    type: LoadBalancer
    annotations: {}
    ssh: {port: 22}
    spec: {}
  resources:
    requests: {cpu: 10m, memory: 32Mi}
