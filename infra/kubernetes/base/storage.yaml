# All its data is in PostgreSQL and the object store.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: storage
  labels: {runs: wastelens}
spec:
  selector:
    matchLabels: {app: storage}
  template:
    metadata:
      labels: {app: storage}
    spec:
      containers:
        - name: wastelens
          image: wastelens
          args: [serve, --only, storage]
          env:
            - name: WASTELENS_DATABASE_URL
              valueFrom: {secretKeyRef: {name: wastelens, key: database-url}}
            - name: WASTELENS_S3_URL
              valueFrom: {secretKeyRef: {name: wastelens, key: s3-url}}
            - name: WASTELENS_S3_ACCESS_KEY
              valueFrom: {secretKeyRef: {name: wastelens, key: s3-access-key}}
            - name: WASTELENS_S3_SECRET_KEY
              valueFrom: {secretKeyRef: {name: wastelens, key: s3-secret-key}}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {cpu: "2", memory: 2Gi}
          readinessProbe: {grpc: {port: 50051}, periodSeconds: 5, timeoutSeconds: 3}
          livenessProbe: {grpc: {port: 50051, service: liveness}, timeoutSeconds: 5}
          startupProbe: {grpc: {port: 50051, service: liveness}, periodSeconds: 2, failureThreshold: 60}
      volumes: [{name: data, emptyDir: {}}]
---
apiVersion: v1
kind: Service
metadata: {name: storage}
spec:
  clusterIP: None
  selector: {app: storage}
  ports: [{name: grpc, port: 50051}, {name: http, port: 8080}]
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: storage}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: storage}
  minReplicas: 2
  maxReplicas: 6
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}
