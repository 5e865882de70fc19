apiVersion: v1
kind: Service
metadata:
  name: {{ include "deputy.name" . }}
  labels:
    {{- include "deputy.labels" . | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "deputy.selector" . | nindent 4 }}
    app.kubernetes.io/component: web
  ports:
    - { name: http, port: {{ .Values.service.port }}, targetPort: http }
