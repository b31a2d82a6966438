apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
configMapGenerator:
  - name: balancer-routes
    files: [nginx.conf, balancer.conf, gateway.conf]
  - name: balancer-servers
    files: [kubernetes.conf, tls.conf]
