{{- if .Values.ingressClass.create }}
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
{{ include "fairlead.metadata" (list . "gateway" .Values.ingressClass.name "") }}
  {{- if .Values.ingressClass.default }}
  annotations: {ingressclass.kubernetes.io/is-default-class: "true"}
  {{- end }}
spec:
  controller: {{ include "fairlead.ingressController" . }}
{{- end }}
{{- if and .Values.gatewayApi.enabled .Values.gatewayApi.createClass }}
---
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
{{ include "fairlead.metadata" (list . "gateway" .Values.gatewayApi.className "") }}
spec:
  controllerName: {{ include "fairlead.gatewayController" . }}
{{- end }}
