# It keeps nothing: reports go to their callers.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: evaluation
  labels: {runs: wastelens}
spec:
  selector:
    matchLabels: {app: evaluation}
  template:
    metadata:
      labels: {app: evaluation}
    spec:
      containers:
        - name: wastelens
          image: wastelens-training  # for scoring a GAN
          args: [serve, --only, evaluation]
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {cpu: "2", memory: 4Gi}
          readinessProbe: {grpc: {port: 50051}, periodSeconds: 5, timeoutSeconds: 3}
          livenessProbe: {grpc: {port: 50051, service: liveness}, timeoutSeconds: 5}
          startupProbe: {grpc: {port: 50051, service: liveness}, periodSeconds: 2, failureThreshold: 60}
      volumes: [{name: data, emptyDir: {}}]
---
apiVersion: v1
kind: Service
metadata: {name: evaluation}
spec:
  clusterIP: None
  selector: {app: evaluation}
  ports: [{name: grpc, port: 50051}, {name: http, port: 8080}]
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: evaluation}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: evaluation}
  minReplicas: 1
  maxReplicas: 4
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}
