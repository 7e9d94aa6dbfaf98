{{- $ports := list (merge (dict "name" "http") .Values.service.http) (merge (dict "name" "https") .Values.service.https) }}
{{- $ports = concat $ports (include "fairlead.extraPorts" . | fromJsonArray) }}
{{- include "fairlead.service" (list . "gateway" (include "fairlead.serviceName" .) .Values.service $ports) }}
