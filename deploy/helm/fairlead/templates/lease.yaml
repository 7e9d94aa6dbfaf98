{{- /* The gateway would make it by itself, but then it would outlast the release. */ -}}
apiVersion: coordination.k8s.io/v1
kind: Lease
{{ include "fairlead.metadata" (list . "gateway" (include "fairlead.name" .)) }}
