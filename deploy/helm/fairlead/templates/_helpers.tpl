{{- define "fairlead.name" -}}
{{ ternary .Release.Name (printf "%s-fairlead" .Release.Name) (contains "fairlead" .Release.Name) | trunc 49 | trimSuffix "-" }}
{{- end }}

{{/* For what lies outside the release's namespace, where another release may have the same name. */}}
{{- define "fairlead.globalName" -}}
{{ include "fairlead.name" . }}:{{ .Release.Namespace }}
{{- end }}

{{- define "fairlead.serviceName" -}}
{{ .Values.service.name | default (include "fairlead.name" .) }}
{{- end }}

{{- define "fairlead.configMapName" -}}
{{ .Values.configMapName | default (include "fairlead.name" .) }}
{{- end }}

{{- define "fairlead.ingressController" -}}
{{ with .Values.ingressClass }}{{ .controller | default (printf "fairlead.dev/%s" (ternary "ingress-controller" .name (eq .name "fairlead"))) }}{{ end }}
{{- end }}

{{- define "fairlead.gatewayController" -}}
{{ with .Values.gatewayApi }}{{ .controller | default (printf "fairlead.dev/%s" (ternary "gateway-controller" .className (eq .className "fairlead"))) }}{{ end }}
{{- end }}

{{/* Takes (list $ COMPONENT). The keys are ingress-nginx's too, so that taking over its Service replaces them all. */}}
{{- define "fairlead.selector" -}}
app.kubernetes.io/name: fairlead
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "fairlead.labels" -}}
{{ include "fairlead.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{/* Takes (list $ COMPONENT NAME), and then a namespace if it is not the release's: "" for none. */}}
{{- define "fairlead.metadata" -}}
metadata:
  name: {{ index . 2 | quote }}
  {{- with ternary (last .) (first .).Release.Namespace (eq (len .) 4) }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "fairlead.labels" (slice . 0 2) | nindent 4 }}
{{- end }}

{{/* A role and its binding. Takes (list $ COMPONENT NAME NAMESPACE ACCOUNT RULES); with no namespace, for the cluster. */}}
{{- define "fairlead.grant" }}
{{- $kind := ternary "ClusterRole" "Role" (empty (index . 3)) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
{{ include "fairlead.metadata" (slice . 0 4) }}
rules: {{- index . 5 | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ include "fairlead.metadata" (slice . 0 4) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ index . 2 | quote }}}
subjects:
  - {kind: ServiceAccount, name: {{ index . 4 | quote }}, namespace: {{ (first .).Release.Namespace | quote }}}
{{- end }}

{{/* The ports that the gateway opens under their own numbers, as JSON. */}}
{{- define "fairlead.extraPorts" -}}
{{- $ports := .Values.service.extraPorts }}
{{- range $port, $_ := .Values.tcp }}
{{- $ports = append $ports (dict "name" (printf "tcp-%s" $port) "port" (atoi $port)) }}
{{- end }}
{{- range $ports }}
{{- if has (int .port) (list 8080 8443 9443 9901) }}
{{- fail (printf "port %d is one of the pod's own (8080, 8443, 9443 and 9901); choose another in tcp or service.extraPorts" (int .port)) }}
{{- end }}
{{- end }}
{{- toJson $ports }}
{{- end }}

{{/* What the gateway's pods and the jump host's have in common. Takes (list $ COMPONENT SECURITY_CONTEXT). */}}
{{- define "fairlead.pod" -}}
{{- $values := (first .).Values -}}
{{- $selector := dict "matchLabels" (include "fairlead.selector" (slice . 0 2) | fromYaml) -}}
terminationGracePeriodSeconds: {{ int $values.shutdown.graceSeconds }}
# Their variables would begin with FAIRLEAD_, as flags do.
enableServiceLinks: false
securityContext: {{ mergeOverwrite (dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault")) (last .) $values.podSecurityContext | toJson }}
{{- with $values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $key := list "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- with get $values $key }}
{{ $key }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- with $values.topologySpreadConstraints }}
topologySpreadConstraints:
  {{- range . }}
  - {{ set (deepCopy .) "labelSelector" (.labelSelector | default $selector) | toJson }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "fairlead.container" -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* Takes the seconds of grace. It ends early enough for the last streams to be told why, before the kubelet kills the pod. */}}
{{- define "fairlead.drainTimeout" -}}
--drain-timeout={{ sub (int .) 3 }}s
{{- end }}

{{/* Takes (list $ COMPONENT NAME VALUES PORTS). */}}
{{- define "fairlead.service" -}}
{{- $values := index . 3 -}}
apiVersion: v1
kind: Service
{{ include "fairlead.metadata" (slice . 0 3) }}
  {{- with $values.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ $values.type }}
  selector: {{- include "fairlead.selector" (slice . 0 2) | nindent 4 }}
  ports:
    {{- range last . }}
    {{- if .port }}
    - {{ merge (deepCopy .) (dict "targetPort" .name "protocol" "TCP") | toJson }}
    {{- end }}
    {{- end }}
  {{- with $values.spec }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}
