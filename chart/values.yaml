# Build the image from the Dockerfile, and push it where the cluster can pull it.
image: ""

replicas: 2

# The address at which clients reach the service, such as that of an ingress. The scheme https means that the ingress ends TLS.
# It must pass the Host header on unchanged, and allow 120 s for an answer.
advertised:
  scheme: http
  host: ""
  port: 9000

# Each cluster's and each user's settings, by name, as docs/settings.md has them. Several replicas need an `index.topic`.
# These go into a ConfigMap, so write each secret as ${file:/etc/sakia/secrets/KEY}.
clusters: {}
#  kafka:
#    bootstrap.servers: broker-1:9092
#    index.topic: sakia-index
#    topics:
#      "clicks*": {object.offsets: 20000}
users: {}
#  analytics:
#    access.key: analytics
#    secret.key: ${file:/etc/sakia/secrets/analytics}

# The name of a Secret of your own, whose keys become files in /etc/sakia/secrets.
secret: ""

# Other settings for the top of the file. Keep `cache.bytes` below the volume's size, and `memory.bytes` at half the limit.
settings:
  cache.bytes: 40GiB
  memory.bytes: 1GiB

volume:
  size: 50Gi
  storageClass: ""

resources:
  requests: {cpu: 2, memory: 2Gi}
  limits: {memory: 2Gi}

service:
  type: ClusterIP
