{{- if and .Values.tunnels.enabled (not .Values.tunnels.peerSecret) }}
{{- $name := printf "%s-peers" (include "fairlead.name" .) }}
{{- /* New replicas need the old ones' pair, to pass resumes on to them. */}}
{{- $data := (lookup "v1" "Secret" .Release.Namespace $name).data }}
{{- if not $data }}
{{- $pair := genSelfSignedCert "peers" nil nil 36500 }}
{{- $data = dict "tls.crt" (b64enc $pair.Cert) "tls.key" (b64enc $pair.Key) }}
{{- end -}}
apiVersion: v1
kind: Secret
{{ include "fairlead.metadata" (list . "gateway" $name) }}
type: kubernetes.io/tls
data: {{ toJson $data }}
{{- end }}
