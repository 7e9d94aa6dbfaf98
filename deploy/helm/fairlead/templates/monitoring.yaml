{{- if .Values.serviceMonitor.enabled }}
{{- $name := printf "%s-metrics" (include "fairlead.name" .) -}}
# Apart from the gateway's Service, so that no load balancer publishes the admin port.
apiVersion: v1
kind: Service
{{ include "fairlead.metadata" (list . "metrics" $name) }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true # a draining replica still carries streams
  selector: {{- include "fairlead.selector" (list . "gateway") | nindent 4 }}
  ports:
    - {name: admin, port: 9901, targetPort: admin}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{ merge (include "fairlead.labels" (list . "metrics") | fromYaml) .Values.serviceMonitor.labels | toJson }}
spec:
  selector:
    matchLabels: {{- include "fairlead.selector" (list . "metrics") | nindent 6 }}
  endpoints:
    - {port: admin, path: /metrics, interval: {{ .Values.serviceMonitor.interval }}}
{{- end }}
