# The only way in from outside. It ends TLS, with the secret wastelens-tls.
apiVersion: apps/v1
kind: Deployment
metadata: {name: balancer}
spec:
  selector:
    matchLabels: {app: balancer}
  template:
    metadata:
      labels: {app: balancer}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 101}
      containers:
        - name: nginx
          image: nginxinc/nginx-unprivileged:1.28-alpine
          resources:
            requests: {cpu: 250m, memory: 128Mi}
            limits: {cpu: "2", memory: 1Gi}
          readinessProbe: {tcpSocket: {port: 50051}}
          livenessProbe: {tcpSocket: {port: 50051}}
          volumeMounts:
            - {name: routes, mountPath: /etc/nginx/nginx.conf, subPath: nginx.conf}
            - {name: routes, mountPath: /etc/nginx/wastelens}
            - {name: servers, mountPath: /etc/nginx/conf.d}
            - {name: tls, mountPath: /etc/nginx/tls}
      volumes:
        - {name: routes, configMap: {name: balancer-routes}}
        - {name: servers, configMap: {name: balancer-servers}}
        - {name: tls, secret: {secretName: wastelens-tls}}
---
apiVersion: v1
kind: Service
metadata: {name: balancer}
spec:
  type: LoadBalancer
  selector: {app: balancer}
  ports: [{name: grpc, port: 50051}, {name: https, port: 443, targetPort: 8443}]
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: balancer}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: balancer}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}
