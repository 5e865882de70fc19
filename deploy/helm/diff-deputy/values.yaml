# Required, with its tag. None is published: build deploy/Dockerfile and push it to your registry.
image: ""
imagePullSecrets: []

# Required. Each key of this Secret becomes an environment variable. It must have DEPUTY_DATABASE__URL,
# DEPUTY_SERVER__ENCRYPTION_KEY and DEPUTY_SERVER__ADMIN_TOKEN, and may have others, such as
# DEPUTY_CACHE__REDIS_URL and ANTHROPIC_API_KEY.
existingSecret: ""

# The text of the settings file, as in config/deputy.example.toml. It goes into a ConfigMap, so keep
# secrets out of it. The addresses to listen on and `server.data_dir` are fixed.
settings: ""

web:
  replicas: 1
  resources:
    requests: { cpu: 100m, memory: 256Mi }
    limits: { memory: 1Gi }

worker:
  replicas: 1
  resources:
    requests: { cpu: "1", memory: 1Gi }
    limits: { memory: 4Gi }

service:
  type: ClusterIP
  port: 80

ingress:
  enabled: false
  host: ""
  className: ""
  # The Secret with the host's certificate.
  tlsSecret: ""
  annotations: {}

# For each pod. Kubernetes evicts one that writes more.
storage:
  # The cache and the embeddings model.
  data: 5Gi
  # Clones.
  tmp: 20Gi

# Work in hand gets 20 seconds.
terminationGracePeriodSeconds: 30

# These two meet the "restricted" Pod Security Standard, under which [sandbox] cannot run.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile: { type: RuntimeDefault }
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }

# For a private CA, secrets as files, or reference text at /data/docs.
extraVolumes: []
extraVolumeMounts: []

podAnnotations: {}
nodeSelector: {}
tolerations: []
