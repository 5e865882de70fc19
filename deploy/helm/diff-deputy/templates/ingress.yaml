{{- with .Values.ingress }}
{{- if .enabled }}
{{- $host := required "Set ingress.host to the name at which the forges reach this server" .host }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ include "deputy.name" $ }}
  labels:
    {{- include "deputy.labels" $ | nindent 4 }}
  {{- with .annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with .tlsSecret }}
  tls:
    - hosts: [{{ quote $host }}]
      secretName: {{ quote . }}
  {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {{ include "deputy.name" $ }}
                port: { name: http }
{{- end }}
{{- end }}
