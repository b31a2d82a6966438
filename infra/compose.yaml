# See docs/deploying.md. Ports open on this machine's loopback alone; compose.tls.yaml opens them
# to the network.
name: wastelens

x-settings: &settings
  WASTELENS_SERVICE_KEY: ${WASTELENS_SERVICE_KEY:?set it in infra/.env}
  WASTELENS_PRIVATE_NETWORK: "true"
  WASTELENS_HTTP_PORT: "8080"
  WASTELENS_DETECTION_ADDRESS: detection:50051
  WASTELENS_CLASSIFICATION_ADDRESS: classification:50051
  WASTELENS_STORAGE_ADDRESS: storage:50051
  WASTELENS_ANALYTICS_ADDRESS: analytics:50051
  WASTELENS_EVALUATION_ADDRESS: evaluation:50051
  WASTELENS_TRAINING_ADDRESS: training:50051
  WASTELENS_AUGMENTATION_ADDRESS: augmentation:50051

x-database: &database
  WASTELENS_DATABASE_URL: postgresql://wastelens:${POSTGRES_PASSWORD:?set it in infra/.env}@postgresql/wastelens

x-triton: &triton
  WASTELENS_TRITON_ADDRESS: triton:8001

x-service: &service
  image: wastelens
  build: {context: .., dockerfile: infra/Dockerfile, target: serving}
  restart: unless-stopped
  stop_grace_period: 1m
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  environment: *settings
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8080/livez')"]

x-detection: &detection
  <<: *service
  command: [serve, --only, detection]
  environment:
    <<: [*settings, *triton]
  networks:
    default: {aliases: [detection]}

x-worker: &worker
  <<: *service
  image: wastelens-training
  build: {context: .., dockerfile: infra/Dockerfile, target: training}
  environment:
    <<: [*settings, *database]

services:
  # Two services, since scaled copies of one would share a volume and so an outbox.
  detection-1:
    <<: *detection
    volumes: [detection-1:/data]
  detection-2:
    <<: *detection
    volumes: [detection-2:/data]

  classification:
    <<: *service
    command: [serve, --only, classification]
    environment:
      <<: [*settings, *triton]
    volumes: [classification:/data]

  storage:
    <<: *service
    command: [serve, --only, storage]
    environment:
      <<: [*settings, *database]
      WASTELENS_S3_URL: http://minio:9000
      WASTELENS_S3_ACCESS_KEY: wastelens
      WASTELENS_S3_SECRET_KEY: ${MINIO_PASSWORD:?set it in infra/.env}
    volumes: [storage:/data]

  analytics:
    <<: *service
    command: [serve, --only, analytics]
    environment:
      <<: [*settings, *database]
      WASTELENS_WEBHOOK_URL: ${WASTELENS_WEBHOOK_URL:-}
      WASTELENS_WEBHOOK_SECRET: ${WASTELENS_WEBHOOK_SECRET:-}
      WASTELENS_MQTT_URL: ${WASTELENS_MQTT_URL:-}
    volumes: [analytics:/data]

  # Scoring a GAN takes the training image.
  evaluation:
    <<: *worker
    environment: *settings
    command: [serve, --only, evaluation]
    volumes: [evaluation:/data]

  training:
    <<: *worker
    command: [serve, --only, training]
    volumes: [training:/data]

  augmentation:
    <<: *worker
    command: [serve, --only, augmentation]
    volumes: [augmentation:/data]

  gateway:
    <<: *service
    command: [serve, --only, gateway]
    volumes: [gateway:/data]

  balancer:
    image: nginxinc/nginx-unprivileged:1.28-alpine
    restart: unless-stopped
    ports: ["127.0.0.1:50051:50051", "127.0.0.1:8080:8080"]
    volumes:
      - ./nginx/nginx.conf:/etc/nginx/nginx.conf:ro
      - ./nginx:/etc/nginx/wastelens:ro
      - ./nginx/compose.conf:/etc/nginx/conf.d/0-upstreams.conf:ro
      - ./nginx/plain.conf:/etc/nginx/conf.d/default.conf:ro

  triton:
    image: nvcr.io/nvidia/tritonserver:24.10-py3
    restart: unless-stopped
    # It starts empty: each replica loads the networks that it needs.
    command: [tritonserver, --model-repository=/models, --model-control-mode=explicit]
    tmpfs: [/models]

  postgresql:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: wastelens
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: [postgresql:/var/lib/postgresql/data]

  minio:
    image: ${MINIO_IMAGE:-quay.io/minio/minio:RELEASE.2025-01-20T14-49-07Z}
    restart: unless-stopped
    command: [server, /data]
    environment:
      MINIO_ROOT_USER: wastelens
      MINIO_ROOT_PASSWORD: ${MINIO_PASSWORD}
      MINIO_BROWSER: "off"
    volumes: [minio:/data]

volumes:
  detection-1:
  detection-2:
  classification:
  storage:
  analytics:
  evaluation:
  training:
  augmentation:
  gateway:
  postgresql:
  minio:
