{{/* Leaves room for "-worker" within a name's 63 characters. */}}
{{- define "deputy.name" -}}
{{- $name := contains "deputy" .Release.Name | ternary .Release.Name (printf "%s-deputy" .Release.Name) -}}
{{- $name | trunc 56 | trimSuffix "-" -}}
{{- end }}

{{- define "deputy.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "deputy.labels" -}}
{{ include "deputy.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
{{- end }}
