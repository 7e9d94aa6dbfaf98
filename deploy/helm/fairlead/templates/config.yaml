{{- $name := include "fairlead.configMapName" . }}
{{- $found := lookup "v1" "ConfigMap" .Release.Namespace $name }}
{{- /* Another's ConfigMap may hold access rules, which taking it over would drop. */}}
{{- $owner := pick (dig "metadata" "labels" dict $found) "app.kubernetes.io/name" "app.kubernetes.io/instance" "app.kubernetes.io/component" }}
{{- /* `helm template` finds nothing, whatever there is. */}}
{{- $blind := and .Values.configMapName (not .Values.config) (not $found) (not (lookup "v1" "Namespace" "" "default")) }}
{{- if and (not $blind) (or (not $found) (deepEqual $owner (include "fairlead.selector" (list . "gateway") | fromYaml))) }}
---
apiVersion: v1
kind: ConfigMap
{{ include "fairlead.metadata" (list . "gateway" $name) }}
{{- with .Values.config }}
data:
  {{- range $key, $value := . }}
  {{ quote $key }}: {{ ternary $value (toJson $value) (kindIs "string" $value) | quote }}
  {{- end }}
{{- end }}
{{- else if .Values.config }}
{{- fail (printf "the ConfigMap %s is not this release's, so `config` would have no effect; edit that ConfigMap, or change configMapName" $name) }}
{{- end }}
{{- with .Values.tcp }}
---
apiVersion: v1
kind: ConfigMap
{{ include "fairlead.metadata" (list $ "gateway" (printf "%s-tcp" (include "fairlead.name" $))) }}
data: {{ toJson . }}
{{- end }}
