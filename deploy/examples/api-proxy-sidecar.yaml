# An Ansible operator with `fairlead api-proxy` in place of its own proxy. See docs/guides/ansible-operator.md.
# This is a patch for the operator's Deployment:
#   kubectl patch deployment NAME --patch-file deploy/examples/api-proxy-sidecar.yaml
spec:
  template:
    spec:
      # With this restart policy it starts before the operator and stops after it. Kubernetes 1.29 or later.
      initContainers:
        - name: api-proxy
          image: localhost/fairlead:0.1.0 # yours
          restartPolicy: Always
          args: [api-proxy, --touch-owner]
          env:
            - {name: WATCH_NAMESPACE, value: ""} # as for the operator
          resources:
            requests: {cpu: 10m, memory: 32Mi}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
