{{- $name := include "fairlead.name" . }}
{{- $ns := .Release.Namespace }}
{{- $extraPorts := include "fairlead.extraPorts" . | fromJsonArray }}
{{- $security := dict }}
{{- range $extraPorts }}
{{- if lt (int .port) 1024 }}
{{- $security = dict "sysctls" (list (dict "name" "net.ipv4.ip_unprivileged_port_start" "value" "0")) }}
{{- end }}
{{- end }}
{{- if lt (int .Values.shutdown.graceSeconds) (add (int .Values.shutdown.delaySeconds) 5) }}
{{- fail "shutdown.graceSeconds must be at least 5 more than shutdown.delaySeconds" }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
{{ include "fairlead.metadata" (list . "gateway" $name) }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ int .Values.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 100%}
  selector:
    matchLabels: {{- include "fairlead.selector" (list . "gateway") | nindent 6 }}
  template:
    metadata:
      labels: {{ merge (include "fairlead.labels" (list . "gateway") | fromYaml) .Values.podLabels | toJson }}
      {{- with .Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      {{- include "fairlead.pod" (list . "gateway" $security) | nindent 6 }}
      containers:
        - name: fairlead
          {{- include "fairlead.container" . | nindent 10 }}
          args:
            - serve
            - --cluster
            - --listen=:8080
            - --listen-tls=:8443
            {{- with .Values.service.http.port }}
            - --public-port={{ int . }}
            {{- end }}
            {{- with .Values.service.https.port }}
            - --public-tls-port={{ int . }}
            {{- end }}
            - --admin=:9901
            - --shutdown-delay={{ int .Values.shutdown.delaySeconds }}s
            - {{ include "fairlead.drainTimeout" .Values.shutdown.graceSeconds }}
            - --election-id={{ $name }}
            - --ingress-class={{ .Values.ingressClass.name }}
            - --controller-class={{ include "fairlead.ingressController" . }}
            - --configmap={{ $ns }}/{{ include "fairlead.configMapName" . }}
            {{- if .Values.ingressClass.watchWithoutClass }}
            - --watch-ingress-without-class
            {{- end }}
            {{- if .Values.gatewayApi.enabled }}
            - --gateway-controller={{ include "fairlead.gatewayController" . }}
            {{- else }}
            - --no-gateway-api
            {{- end }}
            {{- range .Values.watchNamespaces }}
            - --watch-namespace={{ . }}
            {{- end }}
            {{- if .Values.publishAddresses }}
            - {{ printf "--publish-status-address=%s" (join "," .Values.publishAddresses) | quote }}
            {{- else if .Values.publishService }}
            - --publish-service={{ $ns }}/{{ include "fairlead.serviceName" . }}
            {{- end }}
            {{- with .Values.defaultCertificate }}
            - --default-ssl-certificate={{ $ns }}/{{ . }}
            {{- end }}
            {{- if .Values.sslPassthrough }}
            - --enable-ssl-passthrough
            {{- end }}
            {{- if .Values.tcp }}
            - --tcp-services-configmap={{ $ns }}/{{ $name }}-tcp
            {{- end }}
            {{- if .Values.tunnels.enabled }}
            - --tunnels
            - --peer-listen=:9443
            - --peer-address=$(POD_IP)
            - --peer-cert=/etc/fairlead/peers/tls.crt
            - --peer-key=/etc/fairlead/peers/tls.key
            {{- range .Values.tunnels.hosts }}
            - {{ printf "--tunnel-host=%s" . | quote }}
            {{- end }}
            {{- if .Values.tunnels.tokenSecret }}
            - --token-file=/etc/fairlead/users/tokens.csv
            {{- end }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            {{- range .Values.extraEnv }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: http, containerPort: 8080}
            - {name: https, containerPort: 8443}
            - {name: admin, containerPort: 9901}
            {{- if .Values.tunnels.enabled }}
            - {name: peers, containerPort: 9443}
            {{- end }}
            {{- range $extraPorts }}
            - {name: {{ quote .name }}, containerPort: {{ int .port }}}
            {{- end }}
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 2
          # A restart cuts every stream, so it takes a minute of silence.
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{ toJson .Values.resources }}
          {{- $mounts := .Values.extraVolumeMounts }}
          {{- $volumes := .Values.extraVolumes }}
          {{- if .Values.tunnels.enabled }}
          {{- range $volume, $secret := dict "peers" (.Values.tunnels.peerSecret | default (printf "%s-peers" $name)) "users" .Values.tunnels.tokenSecret }}
          {{- if $secret }}
          {{- $mounts = append $mounts (dict "name" $volume "mountPath" (printf "/etc/fairlead/%s" $volume) "readOnly" true) }}
          {{- $volumes = append $volumes (dict "name" $volume "secret" (dict "secretName" $secret)) }}
          {{- end }}
          {{- end }}
          {{- end }}
          {{- with $mounts }}
          volumeMounts: {{- toYaml . | nindent 12 }}
          {{- end }}
      {{- with $volumes }}
      volumes: {{- toYaml . | nindent 8 }}
      {{- end }}
