{{- $image := required "Set image, with its tag. None is published: build deploy/Dockerfile and push it to a registry that your cluster can read" .Values.image }}
{{- $secret := required "Set existingSecret to a Secret with DEPUTY_DATABASE__URL, DEPUTY_SERVER__ENCRYPTION_KEY and DEPUTY_SERVER__ADMIN_TOKEN. docs/deploy.md shows how to make it" .Values.existingSecret }}
{{- range $role := list "web" "worker" }}
{{- $own := index $.Values $role }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "deputy.name" $ }}-{{ $role }}
  labels:
    {{- include "deputy.labels" $ | nindent 4 }}
    app.kubernetes.io/component: {{ $role }}
spec:
  replicas: {{ $own.replicas }}
  selector:
    matchLabels:
      {{- include "deputy.selector" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $role }}
  template:
    metadata:
      labels:
        {{- include "deputy.labels" $ | nindent 8 }}
        app.kubernetes.io/component: {{ $role }}
      annotations:
        {{- /* The file is read at start, so a change must replace the pods. */}}
        checksum/settings: {{ $.Values.settings | toString | sha256sum | quote }}
        {{- with $.Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      {{- /* Lets the pause container reap what git leaves behind when a fetch is cancelled. */}}
      shareProcessNamespace: true
      terminationGracePeriodSeconds: {{ $.Values.terminationGracePeriodSeconds }}
      securityContext:
        {{- toYaml $.Values.podSecurityContext | nindent 8 }}
      {{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" }}
      {{- with index $.Values $key }}
      {{ $key }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      containers:
        - name: deputy
          image: {{ $image | quote }}
          args: [serve, --role, {{ $role }}]
          envFrom:
            - secretRef:
                name: {{ $secret | quote }}
          env:
            - { name: DEPUTY_CONFIG, value: /etc/deputy/deputy.toml }
            - { name: DEPUTY_SERVER__LISTEN, value: "0.0.0.0:8080" }
            - { name: DEPUTY_SERVER__WORKER_LISTEN, value: "0.0.0.0:8080" }
            - { name: DEPUTY_SERVER__DATA_DIR, value: /data }
            {{- /* Named, so that a pod without one does not start, rather than make up its own. */}}
            {{- range list "DEPUTY_DATABASE__URL" "DEPUTY_SERVER__ENCRYPTION_KEY" "DEPUTY_SERVER__ADMIN_TOKEN" }}
            - name: {{ . }}
              valueFrom:
                secretKeyRef: { name: {{ $secret | quote }}, key: {{ . }} }
            {{- end }}
          ports:
            - { name: http, containerPort: 8080 }
          {{- /* Migrations run before the port opens. */}}
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            timeoutSeconds: 5
          {{- if eq $role "web" }}
          {{- /* Webhooks still arrive until the Service has forgotten this pod. */}}
          lifecycle:
            preStop:
              exec: { command: [sleep, "5"] }
          {{- end }}
          resources:
            {{- toYaml $own.resources | nindent 12 }}
          securityContext:
            {{- toYaml $.Values.securityContext | nindent 12 }}
          volumeMounts:
            - { name: settings, mountPath: /etc/deputy, readOnly: true }
            - { name: data, mountPath: /data }
            - { name: tmp, mountPath: /tmp }
            {{- with $.Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: settings
          configMap: { name: {{ include "deputy.name" $ }} }
        - name: data
          emptyDir: { sizeLimit: {{ $.Values.storage.data }} }
        - name: tmp
          emptyDir: { sizeLimit: {{ $.Values.storage.tmp }} }
        {{- with $.Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
