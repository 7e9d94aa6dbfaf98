{{- define "fairlead.clusterRules" }}
- {apiGroups: [networking.k8s.io], resources: [ingressclasses], verbs: [list, watch]}
{{- if .Values.gatewayApi.enabled }}
- {apiGroups: [gateway.networking.k8s.io], resources: [gatewayclasses], verbs: [list, watch]}
- {apiGroups: [gateway.networking.k8s.io], resources: [gatewayclasses/status], verbs: [patch]}
- {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
{{- end }}
{{- if .Values.tunnels.enabled }}
- {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
- {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
{{- end }}
{{- end }}

{{- define "fairlead.watchedRules" }}
- {apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [list, watch]}
- {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
- {apiGroups: [""], resources: [services], verbs: [list, watch]}
- {apiGroups: [""], resources: [secrets, configmaps], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [events], verbs: [create]}
{{- if or .Values.publishService .Values.publishAddresses }}
- {apiGroups: [networking.k8s.io], resources: [ingresses/status], verbs: [patch]}
{{- end }}
{{- if .Values.gatewayApi.enabled }}
- apiGroups: [gateway.networking.k8s.io]
  resources: [gateways, httproutes, grpcroutes, tlsroutes, tcproutes, referencegrants, backendtlspolicies]
  verbs: [list, watch]
- apiGroups: [gateway.networking.k8s.io]
  resources: [gateways/status, httproutes/status, grpcroutes/status, tlsroutes/status, tcproutes/status, backendtlspolicies/status]
  verbs: [patch]
{{- end }}
{{- if .Values.tunnels.enabled }}
- {apiGroups: [""], resources: [pods], verbs: [get, list]}
- {apiGroups: [""], resources: [pods/portforward], verbs: [get, create]}
- {apiGroups: [""], resources: [services], verbs: [get]}
- {apiGroups: [apps], resources: [deployments], verbs: [get]}
{{- end }}
{{- end }}

{{- define "fairlead.ownRules" }}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ include "fairlead.name" . }}], verbs: [get, update]}
# Argo CD does not apply Leases.
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
{{- if and .Values.watchNamespaces (not (has .Release.Namespace .Values.watchNamespaces)) }}
- {apiGroups: [""], resources: [services], verbs: [list, watch]}
- {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
- {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch]}
{{- with .Values.defaultCertificate }}
- {apiGroups: [""], resources: [secrets], resourceNames: [{{ quote . }}], verbs: [get, list, watch]}
{{- end }}
{{- end }}
{{- end }}

{{- $name := include "fairlead.name" . }}
{{- $global := include "fairlead.globalName" . }}
{{- $watched := include "fairlead.watchedRules" . -}}
apiVersion: v1
kind: ServiceAccount
{{ include "fairlead.metadata" (list . "gateway" $name) }}
{{- include "fairlead.grant" (list . "gateway" $name .Release.Namespace $name (include "fairlead.ownRules" .)) }}
{{- include "fairlead.grant" (list . "gateway" $global "" $name (print (include "fairlead.clusterRules" .) (ternary $watched "" (empty .Values.watchNamespaces)))) }}
{{- range .Values.watchNamespaces }}
{{- include "fairlead.grant" (list $ "gateway" $global . $name $watched) }}
{{- end }}
