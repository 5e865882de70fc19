apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "deputy.name" . }}
  labels:
    {{- include "deputy.labels" . | nindent 4 }}
data:
  {{- if not (kindIs "string" .Values.settings) }}
  {{- fail "Set settings to TOML text, as with --set-file settings=deputy.toml" }}
  {{- end }}
  deputy.toml: {{ .Values.settings | quote }}
