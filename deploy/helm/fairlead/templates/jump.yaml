{{- if .Values.jump.enabled }}
{{- $jump := .Values.jump }}
{{- $name := printf "%s-jump" (include "fairlead.name" .) }}
{{- $reached := $jump.namespace | default .Release.Namespace }}
{{- $hostKey := $jump.hostKeySecret | default (printf "%s-host-key" $name) -}}
apiVersion: v1
kind: ServiceAccount
{{ include "fairlead.metadata" (list . "jump" $name) }}
{{- include "fairlead.grant" (list . "jump" (printf "%s:%s" $name .Release.Namespace) $reached $name `- {apiGroups: [""], resources: [pods], verbs: [list, watch]}`) }}
{{- if not $jump.hostKeySecret }}
---
apiVersion: v1
kind: Secret
{{ include "fairlead.metadata" (list . "jump" $hostKey) }}
data: {{ (lookup "v1" "Secret" .Release.Namespace $hostKey).data | default (dict "key" (genPrivateKey "ecdsa" | b64enc)) | toJson }}
{{- end }}
---
{{ include "fairlead.service" (list . "jump" $name $jump.service (list (merge (dict "name" "ssh") $jump.service.ssh))) }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "fairlead.metadata" (list . "jump" $name) }}
spec:
  replicas: {{ int $jump.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 100%}
  selector:
    matchLabels: {{- include "fairlead.selector" (list . "jump") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "fairlead.labels" (list . "jump") | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      {{- include "fairlead.pod" (list . "jump" dict) | nindent 6 }}
      containers:
        - name: jump
          {{- include "fairlead.container" . | nindent 10 }}
          args:
            - jump
            - --listen=:2222
            - --admin=127.0.0.1:9901
            - --keys=/etc/fairlead/keys
            - --host-key=/etc/fairlead/host-key/key
            - --namespace={{ $reached }}
            - {{ printf "--selector=%s" $jump.selector | quote }}
            - {{ include "fairlead.drainTimeout" (sub .Values.shutdown.graceSeconds .Values.shutdown.delaySeconds) }}
          ports:
            - {name: ssh, containerPort: 2222}
          readinessProbe:
            tcpSocket: {port: ssh}
            periodSeconds: 2
          {{- if and .Values.shutdown.delaySeconds (semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version) }}
          lifecycle:
            preStop: {sleep: {seconds: {{ int .Values.shutdown.delaySeconds }}}}
          {{- end }}
          resources: {{ toJson $jump.resources }}
          volumeMounts:
            - {name: keys, mountPath: /etc/fairlead/keys, readOnly: true}
            - {name: host-key, mountPath: /etc/fairlead/host-key, readOnly: true}
      volumes:
        - name: keys
          secret: {secretName: {{ quote $jump.keysSecret }}, optional: true}
        - name: host-key
          secret: {secretName: {{ quote $hostKey }}}
{{- end }}
