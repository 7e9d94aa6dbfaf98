# An SSH jump host to the pods labelled skypilot-ssh-jump=sky-ssh-jump-pod. See docs/jump.md.
#   kubectl apply --namespace NAMESPACE -f deploy/jump.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: sky-ssh-jump-sa
  labels: {parent: skypilot}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sky-ssh-jump-role
  labels: {parent: skypilot}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods]
    resourceNames: [sky-ssh-jump-pod]
    verbs: [delete]
  # It puts its Service back if it is needed again before its pod has gone.
  - apiGroups: [""]
    resources: [services]
    resourceNames: [sky-ssh-jump-pod]
    verbs: [delete, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: sky-ssh-jump-rb
  labels: {parent: skypilot}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: sky-ssh-jump-role}
subjects:
  - {kind: ServiceAccount, name: sky-ssh-jump-sa}
---
apiVersion: v1
kind: Service
metadata:
  name: sky-ssh-jump-pod # the same as the pod's, which is how the pod finds it
  labels: {parent: skypilot}
spec:
  type: NodePort
  selector: {component: sky-ssh-jump-pod}
  ports:
    - {name: ssh, port: 22, targetPort: ssh}
---
# A bare pod, since a controller would bring it back after it has removed itself.
apiVersion: v1
kind: Pod
metadata:
  name: sky-ssh-jump-pod
  labels: {parent: skypilot, component: sky-ssh-jump-pod}
spec:
  serviceAccountName: sky-ssh-jump-sa
  securityContext:
    runAsNonRoot: true
    runAsUser: 65534
    runAsGroup: 65534
    fsGroup: 65534
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: jump
      image: localhost/fairlead:0.1.0 # yours, from ./dev image
      args:
        - jump
        - --listen=:2222
        - --admin=:9901
        - --keys=/etc/secret-volume
        - --host-key=/etc/host-key/key
        - --host-key=/var/lib/fairlead/host-key
      env:
        - name: MY_POD_NAME
          valueFrom: {fieldRef: {fieldPath: metadata.name}}
        - name: MY_POD_NAMESPACE
          valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
        - {name: ALERT_THRESHOLD, value: "600"}
      ports:
        - {name: ssh, containerPort: 2222}
        - {name: admin, containerPort: 9901}
      startupProbe:
        tcpSocket: {port: ssh}
        periodSeconds: 1
        failureThreshold: 60
      resources:
        requests: {cpu: 10m, memory: 32Mi}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: keys, mountPath: /etc/secret-volume, readOnly: true}
        - {name: host-key, mountPath: /etc/host-key, readOnly: true}
        - {name: state, mountPath: /var/lib/fairlead}
  volumes:
    - name: keys
      secret: {secretName: sky-ssh-keys, optional: true}
    # With this Secret the host key outlasts the pod. Without it, one is generated, and lasts as long as the pod.
    - name: host-key
      secret: {secretName: sky-ssh-jump-host-key, optional: true, defaultMode: 0440}
    - name: state
      emptyDir: {medium: Memory, sizeLimit: 1Mi}
