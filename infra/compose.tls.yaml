# Opens both ports to the network, with TLS from tls.crt and tls.key in the folder TLS_DIR.
services:
  balancer:
    ports: !override ["50051:50051", "443:8443"]
    volumes:
      - ./nginx/tls.conf:/etc/nginx/conf.d/default.conf:ro
      - ${TLS_DIR:?set it in infra/.env}:/etc/nginx/tls:ro
  gateway:
    environment:
      WASTELENS_BEHIND_PROXY: "true"
