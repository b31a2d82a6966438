# Triton takes no keys, and the services use no TLS among themselves.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: only-from-inside}
spec:
  podSelector: {}
  ingress:
    - from: [{podSelector: {}}]
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
      ports: [{port: 8080}, {port: 8002}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: balancer-from-anywhere}
spec:
  podSelector:
    matchLabels: {app: balancer}
  ingress:
    - ports: [{port: 50051}, {port: 8443}]
